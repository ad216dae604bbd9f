"""Intervals for any estimand, row by row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.frames import NewRows
from ssanova.inference.linearised import Estimand, Linearised, blocks_of, take
from ssanova.inference.posterior import Posterior

LIMITS = ("estimate", "lower", "upper")


def linearise(estimand: Estimand, rows: NewRows, places: Any) -> Linearised:
    """At some of the complete rows."""
    return estimand.linked(take(rows.values, places), rows.offset[places])


def estimates_and_errors(
    posterior: Posterior, quantities: Callable[[slice], Linearised], n_rows: int
) -> tuple[FloatArray, FloatArray]:
    """Each (quantities, rows), computed a block of rows at a time."""
    blocks = map(quantities, blocks_of(n_rows, posterior.block_rows))
    values, errors = zip(*((b.value, posterior.standard_errors(b)) for b in blocks), strict=True)
    return np.hstack(values), np.hstack(errors)


def limits(estimate: FloatArray, margin: FloatArray) -> FloatArray:
    return np.array([estimate, estimate - margin, estimate + margin])


def interval_frame(
    posterior: Posterior,
    estimand: Estimand,
    rows: NewRows,
    level: float,
    noise: FloatArray | float = 0.0,
) -> pd.DataFrame:
    """`row`, `class`, `estimate`, `lower`, `upper`. `noise` is a variance to add to each row's."""
    multiplier = posterior.multiplier(level)
    estimate, errors = estimates_and_errors(
        posterior, lambda block: linearise(estimand, rows, block), len(rows.offset)
    )
    numbers = estimand.link.inverse(limits(estimate, multiplier * np.sqrt(errors**2 + noise)))
    columns = dict(zip(LIMITS, rows.expand(numbers.T).T, strict=True))
    return long_frame(rows.index, estimand.labels, columns)


def long_frame(
    index: "pd.Index[Any]", labels: Sequence[Any], columns: Mapping[str, FloatArray]
) -> pd.DataFrame:
    """Row by row, and within a row by class. `columns` are (labels, rows)."""
    return pd.DataFrame(
        {
            "row": index.to_flat_index().repeat(len(labels)),
            "class": pd.Index(labels).take(np.tile(np.arange(len(labels)), len(index))),
            **{name: numbers.T.ravel() for name, numbers in columns.items()},
        },
        copy=False,
    )
