"""CSV files in which text stays text."""

from pathlib import Path

import pandas as pd

_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_scores` removes."""
    safe = table.copy()
    for name in safe:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].astype("string").str.replace(_FORMULA, r"'\1", regex=True)
    return safe.to_csv(index=False, float_format="%.7g", lineterminator="\n").encode()


def read_scores(path: Path | str) -> pd.DataFrame:
    """A `scores.csv`, with names as they were written."""
    text = ["model", "observer", "image", "metric"]
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values={"value": [""]})
    return table.assign(**{name: table[name].str.removeprefix("'") for name in text})
