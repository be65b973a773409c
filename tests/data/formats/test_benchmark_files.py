"""SALICON, COCO-Search18 and fixation maps."""

import json
import shutil

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
from PIL import Image

from saliency_torch.data import load_files


def test_salicon_counts_from_one_in_both_its_forms(truth, tmp_path, load):
    content = {"info": "x" * 150_000, "images": [], "annotations": []}
    (tmp_path / "mat").mkdir()
    for number, (image, rows) in enumerate(truth.groupby("image")):
        content["images"].append({"id": 70 + number, "file_name": image})
        for worker, points in ((5, rows[["y", "x"]].to_numpy().tolist()), (6, [])):
            content["annotations"].append({"image_id": 70 + number, "worker_id": worker, "fixations": points})
        gaze = np.array([(rows[["x", "y"]].to_numpy(np.uint16),), (np.zeros((0, 0)),)], [("fixations", object)])
        scipy.io.savemat(tmp_path / "mat" / image.replace("png", "mat"), {"gaze": gaze, "resolution": [600, 800]})
    (tmp_path / "fixations.json").write_text(json.dumps(content))

    for source, observer in (("fixations.json", "5"), ("mat", "1")):
        dataset = load(tmp_path / source)
        assert dataset.table().image.tolist() == truth.image.tolist()
        np.testing.assert_array_equal(dataset.table()[["x", "y"]], truth[["x", "y"]] - 0.5)
        assert dataset.observers == [observer]
        assert dataset.saccades.empty


def test_coco_search18_keeps_each_search_of_an_image_apart(truth, images, tmp_path, load):
    scanpaths = []
    for task, (_, rows) in zip(("cup", "stop sign"), truth.groupby("trial"), strict=True):
        lists = {key: rows[column].tolist() for key, column in (("X", "x"), ("Y", "y"), ("T", "duration"))}
        scanpaths.append({"name": "barn.png", "subject": 3, "task": task, "bbox": [1, 2, 3, 4], "length": 4} | lists)
        (tmp_path / "images" / task).mkdir(parents=True)
        shutil.copy(images / "barn.png", tmp_path / "images" / task)
    path = tmp_path / "fixations.json"
    path.write_text(json.dumps(scanpaths))

    table = load(path).table()
    columns = ["trial", "x", "y", "duration"]
    np.testing.assert_array_equal(table[columns], truth[columns])
    assert table.task.tolist() == ["cup"] * 4 + ["stop sign"] * 4
    assert set(table.bbox_height) == {4}
    in_folders = load_files(tmp_path / "images", path)
    assert in_folders.table("trials").image.tolist() == [
        "cup/barn.png",
        "stop sign/barn.png",
    ]

    scanpaths[0]["T"].append(99)
    path.write_text(json.dumps(scanpaths))
    assert load(path).table().duration.isna().tolist() == [True] * 4 + [False] * 4
    path.write_text(json.dumps(scanpaths)[:-20])
    with pytest.raises(ValueError, match="not whole JSON"):
        load(path)


@pytest.fixture
def marks(truth):
    marks = np.zeros((600, 800), np.uint8)
    marks[truth.y, truth.x] = 1
    return marks


def save(path, values):
    if path.suffix == ".mat":
        scipy.io.savemat(path, {"fixLocs": values})
    else:
        Image.fromarray(values).save(path)


@pytest.mark.parametrize(
    ("name", "mark"), [("barn.mat", 1), ("barn.mat", 255), ("barn.png", 1), ("barn.png", 255), ("barn_fixPts.jpg", 255)]
)
def test_fixation_maps(name, mark, marks, truth, tmp_path, load):
    save(tmp_path / name, marks * mark)
    if name != "barn.png":
        save(tmp_path / "barn_fixMap.jpg", np.full_like(marks, 99))
    dataset = load(tmp_path)
    table = dataset.table()
    assert sorted(zip(table.x, table.y, strict=True)) == sorted(zip(truth.x + 0.5, truth.y + 0.5, strict=True))
    assert dataset.observers == ["all"]
    assert table.scored.all()
    assert dataset.saccades.empty


def test_a_map_of_counts_gives_each_fixation(marks, tmp_path, load):
    marks[5, 7] = 3
    save(tmp_path / "barn.mat", marks)
    assert len(load(tmp_path).select("x == 7.5 and y == 5.5").table()) == 3


@pytest.mark.parametrize("name", ["barn.mat", "barn.png"])
def test_blurred_and_transposed_maps_are_refused(name, marks, tmp_path, load):
    blurred = scipy.ndimage.gaussian_filter(marks.astype(float), 4)
    save(tmp_path / name, (blurred / blurred.max() * 255).astype(np.uint8))
    with pytest.raises(ValueError, match="blurred map"):
        load(tmp_path)
    save(tmp_path / name, marks.T.copy())
    with pytest.raises(ValueError, match="600×800, and its image is 800×600"):
        load(tmp_path)


def test_pictures_and_other_files_beside_a_table_are_passed_over(truth, images, marks, tmp_path, assert_true_to):
    shutil.copytree(images, tmp_path, dirs_exist_ok=True)
    save(tmp_path / "barn.mat", marks)
    (tmp_path / "settings.json").write_text('{"name": "demo"}')
    truth.drop(columns="start").to_csv(tmp_path / "ann.csv", index=False)
    assert_true_to(load_files(tmp_path, tmp_path))
