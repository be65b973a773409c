import json
import subprocess
import sys
from pathlib import Path


def test_the_harness_writes_its_results_and_checks_the_answers(tmp_path):
    cases = ["SteerablePyramid", "Torralba", "Liu"]
    settings = [f"out={tmp_path}", "size=[120,160]", "seconds=0", "device=cpu", f"only=[{','.join(cases)},metrics]"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", *settings], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    results = {case["name"]: case for case in json.loads((tmp_path / "results.json").read_text())["cases"]}
    assert list(results) == [*cases, "metrics", "nss", "auc", "sauc", "ig", "cc", "sim", "kl"]
    assert all(results[name]["agreement"]["agrees"] for name in cases)
    assert all(name in (tmp_path / "results.md").read_text(encoding="utf-8") for name in results)
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")


def test_missing_peers_are_passed_over(tmp_path):
    program = "import runpy, sys; sys.modules.update(plenoptic=None, cv2=None)\n"
    program += "runpy.run_module('benchmarks', {}, '__main__', True)"
    settings = [f"out={tmp_path}", "size=[120,160]", "seconds=0", "device=cpu", "only=[SteerablePyramid,Liu]"]
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *settings], cwd=Path(__file__).parents[1], text=True
    )
    assert "Passed over plenoptic's pyramid" in printed
    assert [case["peers"] for case in json.loads((tmp_path / "results.json").read_text())["cases"]] == [{}, {}]
