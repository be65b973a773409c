"""The terms of the models: a region's properties, their interactions with `by`, and the controls for saliency."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from saliency_torch.studies.regions.by import By

INTERCEPT = "intercept"
SALIENCY = "saliency"
LOG_AREA = "log_area"
ECCENTRICITY = "eccentricity"

_ROUNDING = 1e-9
"""As a share of a column's sum of squares."""


def standardise(values: pd.Series) -> pd.Series:
    """With a mean of 0 and a standard deviation of 1, as R's `scale` gives it."""
    return (values - values.mean()) / values.std()


def remainder(values: pd.Series, others: pd.DataFrame) -> pd.Series:
    """What least squares on the other columns leaves of the values."""
    coefficients, *_ = np.linalg.lstsq(others.to_numpy(), values.to_numpy())
    return values - others.to_numpy() @ coefficients


def _is_rounding(rest: pd.Series, values: pd.Series) -> bool:
    return np.square(rest).sum() <= _ROUNDING * np.square(values).sum()


def interaction(slope: str, column: str) -> str:
    """The term that says how a slope changes with a column of `By.columns`.

    >>> interaction("saliency", "age"), interaction("intercept", "age")
    ('saliency:age', 'age')
    """
    return column if slope == INTERCEPT else f"{slope}:{column}"


def _crossed(slopes: pd.DataFrame, by_columns: pd.DataFrame) -> pd.DataFrame:
    """The slopes' columns, and each one's product with each column of `by`."""
    products = {interaction(slope, name): slopes[slope] * by_columns[name] for slope in slopes for name in by_columns}
    return pd.concat([slopes, pd.DataFrame(products, slopes.index)], axis=1)


@dataclass(frozen=True)
class Terms:
    """The columns of the models, for every row of the table.

    Attributes:
        slopes: a constant, and those of saliency, log area and eccentricity that can be told apart.
        by_columns: as `By.columns` gives them; none without `by`.
        controls: what else about a region's size and place could pass for an effect of saliency.
        spreads: each slope's standard deviation before it was standardised.
        constant, redundant: the slopes that were left out, since they do not vary or follow from the others.
    """

    slopes: pd.DataFrame
    by_columns: pd.DataFrame
    controls: pd.DataFrame
    spreads: dict[str, float]
    constant: list[str]
    redundant: list[str]

    def standard(self, rows: pd.Index) -> pd.DataFrame:
        """The terms of the model that lme4 is given, for some rows."""
        return _crossed(self.slopes.loc[rows], self.by_columns.loc[rows])

    def without_saliency(self, rows: pd.Index) -> pd.DataFrame:
        """The standard terms but saliency's, and then what each control adds to the columns before it."""
        by_columns = self.by_columns.loc[rows]
        terms = _crossed(self.slopes.loc[rows].drop(columns=SALIENCY, errors="ignore"), by_columns)
        for name, control in _crossed(self.controls.loc[rows], by_columns).items():
            rest = remainder(control, terms)
            if not _is_rounding(rest, control):
                terms[name] = standardise(rest)
        return terms

    def of_saliency(self, rows: pd.Index) -> pd.DataFrame:
        """Saliency and its interactions."""
        return _crossed(self.slopes.loc[rows, [SALIENCY]], self.by_columns.loc[rows])


def make_terms(rows: pd.DataFrame, by: By | None) -> Terms:
    """The terms for the rows of `tabulate_looking`, each standardised over all of them."""
    measured = {LOG_AREA: np.log(rows.area), ECCENTRICITY: rows.eccentricity, SALIENCY: rows.saliency}
    slopes = pd.DataFrame({INTERCEPT: 1.0}, rows.index)
    constant = []
    redundant = []
    for name, values in measured.items():
        if _is_rounding(values - values.mean(), values):
            constant.append(name)
        elif _is_rounding(remainder(values, slopes), values):
            redundant.append(name)
        else:
            slopes[name] = standardise(values)

    controls = {
        "typical_saliency": rows.typical_saliency,
        "log_free_area": np.log(rows.free_area.where(rows.free_area > 0)),
        **{f"{name}_squared": slopes[name] ** 2 for name in (LOG_AREA, ECCENTRICITY) if name in slopes},
    }
    return Terms(
        slopes=slopes[[name for name in (INTERCEPT, SALIENCY, LOG_AREA, ECCENTRICITY) if name in slopes]],
        by_columns=pd.DataFrame(index=rows.index) if by is None else by.columns(rows),
        controls=pd.DataFrame(controls),
        spreads={name: values.std() for name, values in measured.items()},
        constant=constant,
        redundant=redundant,
    )
