import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.special
from PIL import Image

from saliency_torch.data import MapFolder, Stimulus, Workspace, simulate
from saliency_torch.studies.evaluate import evaluate

MAP = np.random.default_rng(0).random((24, 32)) ** 4 + 0.001
DENSITY = MAP / MAP.sum()


def image(name="a.jpg", size=(60, 80), value=0):
    return Stimulus(name, np.full((*size, 3), value, np.uint8))


def read(folder, stimulus=None, **settings):
    return MapFolder(folder, **settings).read(stimulus or image())[0].numpy()


@pytest.mark.parametrize(
    ("variables", "variable"),
    [
        ({"salMap": MAP, "seconds": 3.5, "name": "a", "xs": np.arange(5)}, None),
        ({"map": scipy.sparse.csc_array(MAP)}, None),
        ({"out": {"master_map": MAP, "params": {"sigma": 2}}}, None),
        ({"out": {"master_map": MAP, "other": -MAP}}, "out.master_map"),
    ],
)
@pytest.mark.parametrize("name", ["a.mat", "a.jpg.MAT"])
def test_matlab_maps(tmp_path, name, variables, variable):
    scipy.io.savemat(tmp_path / name, variables, appendmat=False, do_compression=True)
    np.testing.assert_allclose(read(tmp_path, variable=variable), MAP, rtol=1e-6)


def test_matlab_files_that_cannot_be_used(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"map": MAP, "fixations": MAP > 0.9})
    with pytest.raises(ValueError, match=r"'map', 'fixations'.*`variable=NAME`"):
        read(tmp_path)
    (tmp_path / "a.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(ValueError, match=r"format 7\.3"):
        read(tmp_path)
    for content in (b"", b"1 2 3\n4 5 6\n" * 30):
        (tmp_path / "a.mat").write_bytes(content)
        with pytest.raises(ValueError, match="not a MATLAB file"):
            read(tmp_path)
    np.save(tmp_path / "a.npy", MAP)
    np.testing.assert_allclose(read(tmp_path), MAP, rtol=1e-6)


@pytest.mark.parametrize("rounding", [np.floor, np.round, np.ceil])
def test_a_map_at_any_scale_is_accepted(tmp_path, rounding):
    rng = np.random.default_rng(0)
    for size in rng.integers(100, 400, (40, 2)):
        map_size = rounding(size * rng.uniform(0.02, 1.2)).astype(int)
        np.save(tmp_path / "a.npy", np.ones(map_size, bool))
        assert read(tmp_path, image(size=size)).shape == tuple(map_size)


@pytest.mark.parametrize(
    ("map_size", "image_size", "message"),
    [
        ((80, 60), (60, 80), "transposed"),
        ((32, 31), (620, 640), "transposed"),
        ((108, 192), (60, 80), "crop"),
        ((600, 810), (600, 800), "crop"),
        ((224, 224), (60, 80), "`stretched=True`"),
    ],
)
def test_another_aspect_ratio_is_refused_unless_the_maps_were_stretched(tmp_path, map_size, image_size, message):
    Image.fromarray(np.zeros(map_size, np.uint8)).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match=message):
        read(tmp_path, image(size=image_size))
    assert read(tmp_path, image(size=image_size), stretched=True).shape == map_size


@pytest.mark.parametrize(
    ("saved", "values"),
    [
        (np.log(DENSITY), "auto"),
        (np.log(DENSITY).astype(np.float16), "auto"),
        (np.log2(DENSITY), "auto"),
        (np.log(DENSITY * DENSITY.size), "auto"),
        (np.log(DENSITY) + 100, "log"),
        (DENSITY, "auto"),
    ],
)
def test_a_log_density_is_read_as_its_density(tmp_path, saved, values):
    np.save(tmp_path / "a.npy", saved)
    found = read(tmp_path, values=values)
    np.testing.assert_allclose(found / found.sum(), DENSITY, rtol=0.01)


def test_a_log_density_may_be_minus_infinity(tmp_path):
    np.save(tmp_path / "a.npy", np.where(MAP > 0.5, -np.log((MAP > 0.5).sum()), -np.inf))
    np.testing.assert_array_equal(read(tmp_path), MAP > 0.5)


def test_other_negative_maps_are_never_guessed_at(tmp_path):
    np.save(tmp_path / "a.npy", np.log(MAP / 2))
    with pytest.raises(ValueError, match="`values='log'`"):
        read(tmp_path)
    np.testing.assert_allclose(read(tmp_path, values="linear"), np.log(MAP / 2), rtol=1e-6)
    for centred in (MAP - MAP.mean(), (MAP - MAP.mean()) / MAP.std(), (MAP - MAP.mean()) / 1000):
        np.save(tmp_path / "a.npy", centred)
        np.testing.assert_allclose(read(tmp_path), centred, rtol=1e-6)


def test_a_log_density_scores_as_its_density(tmp_path):
    dataset = simulate(images=6, people=3)
    for name in ("density", "log"):
        (tmp_path / name).mkdir()
    for stimulus in dataset.stimuli:
        logits = stimulus.source[..., 0] / 50
        np.save(tmp_path / "density" / stimulus.name, scipy.special.softmax(logits))
        np.save(tmp_path / "log" / stimulus.name, scipy.special.log_softmax(logits))
    models = [MapFolder(tmp_path / "density"), MapFolder(tmp_path / "log")]
    scores = evaluate(dataset, models, Workspace("cpu", progress=False)).scores.set_index("model").value
    np.testing.assert_allclose(scores["log"], scores["density"], atol=2e-3)


def test_an_image_never_gets_the_map_of_its_namesake(tmp_path):
    art = image("Art/003.jpg", value=1)
    action = image("Action/003.jpg", value=2)
    (tmp_path / "Action").mkdir()
    np.save(tmp_path / "Action/003.npy", MAP)
    assert read(tmp_path, action).shape == MAP.shape
    with pytest.raises(ValueError, match=r"no map for Art/003\.jpg"):
        read(tmp_path, art)

    without_folders = MapFolder(tmp_path / "Action")
    without_folders.read(action)
    with pytest.raises(ValueError, match=r"map of Action/003\.jpg or of Art/003\.jpg"):
        without_folders.read(art)
