import pandas as pd

CONDITIONS = ["experiment=conditions", "model=contrast", "data.images=6", "data.people=4", "progress=false", "out=run"]


def test_early_and_late_looking_are_compared(command):
    settings = [
        "experiment.by=onset",
        "experiment.split=1e3",
        "experiment.measures=[nss,spread]",
        "experiment.labels=0",
    ]
    assert "It varies within trials" in command(*CONDITIONS, *settings)
    tests = pd.read_csv("run/tests.csv")
    assert tests.metric.tolist() == ["spread", "nss"]
    assert set(tests.comparison) == {"onset below 1000 vs onset from 1000"}


def test_messages_name_the_settings(command):
    assert "experiment.by is needed" in command(*CONDITIONS, fails=True)
    assert "early and late with experiment.split=" in command(*CONDITIONS, "experiment.by=onset", fails=True)
