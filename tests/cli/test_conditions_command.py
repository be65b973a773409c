import pandas as pd
import pytest

CONDITIONS = ["experiment=conditions", "model=contrast", "data.images=6", "data.people=4", "progress=false", "out=run"]


@pytest.mark.parametrize(
    ("settings", "comparisons"),
    [
        ("experiment.split=1e3 experiment.measures=nss", ["onset below 1000 vs onset from 1000"]),
        ("experiment.split=[1500.5] experiment.measures=[nss,spread]", ["onset below 1500.5 vs onset from 1500.5"] * 2),
    ],
)
def test_early_and_late_looking_are_compared(command, settings, comparisons):
    printed = command(*CONDITIONS, "experiment.by=onset", "experiment.labels=0", *settings.split())
    assert "It varies within trials" in printed
    assert pd.read_csv("run/tests.csv").comparison.tolist() == comparisons


def test_messages_name_the_settings(command):
    assert "experiment.by is needed" in command(*CONDITIONS, fails=True)
    assert "early and late with experiment.split=" in command(*CONDITIONS, "experiment.by=onset", fails=True)
