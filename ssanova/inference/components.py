"""Each term's part of each function, as a long frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames import NewRows, Schema
from ssanova.inference.grids import variable_columns

CONSTANT = "(intercept)"
OFFSET = "(offset)"
COLUMNS = ("class", "term", "estimate", "se", "lower", "upper")


@dataclass(frozen=True)
class Effect:
    """A term's values at some points, as (functions, points)."""

    estimate: FloatArray
    se: FloatArray | None = None  # None if the model has no intervals
    df: FloatArray | float = np.inf  # that the standard errors are known to


def normal_multiplier(level: float) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise DataError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}")
    return float(ndtri((1 + float(level)) / 2))


def student_multiplier(level: float, df: FloatArray | float) -> FloatArray:
    """Standard errors to each side of an interval."""
    return np.asarray(stdtrit(df, float(ndtr(normal_multiplier(level)))))


def component_frame(
    term: str,
    labels: Sequence[Any],
    effect: Effect,
    values: Mapping[str, FloatArray],
    schema: Schema,
    multiplier: float | FloatArray,
    rows: NewRows | None = None,
) -> pd.DataFrame:
    """One term, function by function. With `rows`, each gets those rows and their index."""
    se = np.full_like(effect.estimate, np.nan) if effect.se is None else effect.se
    margin = se * multiplier
    numbers = np.array([effect.estimate, se, effect.estimate - margin, effect.estimate + margin])
    if rows is not None:
        numbers = rows.expand(numbers.T).T
        values = {name: rows.expand(column) for name, column in values.items()}
    n_points = numbers.shape[2]
    points = np.tile(np.arange(n_points), len(labels))
    variables = variable_columns(values, schema, COLUMNS)
    return pd.DataFrame(
        {
            "class": pd.Index(labels).repeat(n_points).to_numpy(),
            "term": term,
            **dict(zip(COLUMNS[2:], numbers.reshape(4, -1), strict=True)),
            **{name: column[points] for name, column in variables.items()},
        },
        index=None if rows is None else rows.index[points],
    )
