import numpy as np
import pytest


@pytest.fixture
def scramble():
    """Gives a copy of a data set whose fixations on the images in a mask are moved at random."""

    def scrambled(dataset, images):
        fixations = dataset.fixations
        rng = np.random.default_rng(0)
        rows = images[fixations.image]
        fixations.loc[rows, ["x", "y"]] = rng.uniform(0, 1, (rows.sum(), 2)) * dataset.stimuli[0].size[::-1]
        return dataset.replace(fixations=fixations)

    return scrambled
