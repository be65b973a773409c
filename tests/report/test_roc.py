import numpy as np
import pandas as pd

from saliency_torch.report.roc import roc_panel


def test_each_curve_is_drawn_upwards_in_the_style_of_its_key():
    curves = pd.DataFrame({"good": [0, 0.75, 1], "chance": [0, 0.25, 1]}, [0, 0.25, 1])
    panel = roc_panel(curves, "Models")
    lines = panel.element.findall("polyline")
    keys = panel.element.findall("line[@stroke-dasharray]")
    names = [text.text for text in panel.element.findall("text[@text-anchor='start']")]
    assert names == ["good", "chance"]
    assert len({line.get("stroke") for line in lines}) == 2
    for name, line, key in zip(names, lines, keys, strict=True):
        x, y = np.array([point.split(",") for point in line.get("points").split()], float).T
        np.testing.assert_allclose(x / panel.width, curves.index)
        np.testing.assert_allclose(1 - y / panel.height, curves[name])
        assert key.get("stroke") == line.get("stroke")
