import pandas as pd

import saliency_torch as st
from saliency_torch.data import simulate
from saliency_torch.studies.evaluate import evaluate


class Shifted(st.MultiscaleContrast):
    shift = 0

    def compute(self, images):
        return super().compute(images) - self.shift


def test_evaluate_scores_logits_as_it_does_the_map_that_starts_at_zero(workspace):
    dataset, logits = simulate(images=6, people=3, workspace=workspace), Shifted()
    logits.shift = 0.5
    plain, shifted = (evaluate(dataset, model, workspace).scores for model in (Shifted(), logits))
    assert shifted.value.notna().all()
    pd.testing.assert_frame_equal(shifted, plain, atol=1e-3)
