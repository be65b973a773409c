"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted((PROJECT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [(language, code) for language, code in blocks if language == "python" or code.startswith("saliency-torch")]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, simulated, tmp_path, monkeypatch, request):
    if page.name == "observers.md":
        request.getfixturevalue("face_weights")
    monkeypatch.chdir(tmp_path)
    Image.fromarray(skimage.data.astronaut()[::2, ::2]).save("photo.jpg")
    Path("images").mkdir()
    for stimulus in simulated.stimuli[:8]:
        Image.fromarray(stimulus.source).save(f"images/{stimulus.name}")
    rows = simulated.select("image <= 'scene_008.png'").table()
    rows[["observer", "image", "x", "y", "onset", "duration"]].to_csv("fixations.csv", index=False)
    trials = rows[["observer", "image"]].drop_duplicates()
    trials.assign(task=np.resize(["search", "search", "memorise"], len(trials))).to_csv("trials.csv", index=False)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            subprocess.run([sys.executable, "-m", "saliency_torch.cli", *shlex.split(line)[1:]], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
