"""One box as several tools save it, and the measures of what was read."""

import json

import numpy as np

from saliency_torch.objects import Regions

CORNERS = [[10, 20], [40, 20], [40, 30], [10, 30]]
MASK = np.zeros((60, 80), np.uint8)
MASK[20:30, 10:40] = 1
POINTS = "".join(f"<pt><x>\n{x}\n</x><y>{y}</y></pt>" for x, y in CORNERS)
XML = (
    f"<annotation><filename>old_name.jpg</filename><object><name> thé </name><polygon>{POINTS}</polygon></object>"
    f"<object><name>gone</name><deleted>1</deleted><polygon>{POINTS}</polygon></object></annotation>"
)


def labelme(**shape):
    return json.dumps({"imagePath": "..\\pictures\\007.jpg", "shapes": [{"label": "thé", **shape}]})


def coco(segmentation, width=80, **more):
    return json.dumps({
        "images": [{"id": 5, "file_name": "007.jpg", "height": 60, "width": width}],
        "categories": [{"id": 2, "name": "thé"}],
        "annotations": [
            {"image_id": 5, "category_id": 2, "segmentation": segmentation, "bbox": [10, 20, 30, 10], **more}
        ],
    })  # fmt: skip


def boxes_of(outlines, size=(60, 80)):
    """Each outline's label, area, left, top, right and bottom."""
    found = Regions([[outline.shape for outline in outlines]], size)
    parts = zip(outlines, found.areas[0].tolist(), found.boxes[0].tolist(), strict=True)
    return [(outline.label, area, *box) for outline, area, box in parts]


def regions_of(dataset, name):
    size = next(stimulus.size for stimulus in dataset.stimuli if stimulus.name == name)
    return Regions([[outline.shape for outline in dataset.outlines[name]]], size)
