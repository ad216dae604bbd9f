"""Ratios and differences of any estimand between two sets of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.algebra.design_matrix import in_blocks
from ssanova.arrays import BoolArray, FloatArray, IntArray
from ssanova.errors import DataError
from ssanova.families import IDENTITY, LOG
from ssanova.frames import NewRows
from ssanova.frames.inputs import Header, as_frame
from ssanova.inference.estimand import Estimand
from ssanova.inference.intervals import LIMITS, estimates_and_errors, limits, linearise, long_frame
from ssanova.inference.linearised import Dependence, Linearised, blocks_of, from_link
from ssanova.inference.posterior import Posterior
from ssanova.table import Table

_AVERAGED_ROWS = 8192


@dataclass(frozen=True)
class _Scale:
    """Every contrast is a difference after a transformation."""

    estimand: Estimand
    name: str
    reference: int | None = None  # the place of the quantity that odds are against

    @property
    def labels(self) -> list[Any]:
        return [label for i, label in enumerate(self.estimand.labels) if i != self.reference]

    def transform(self, linked: Linearised) -> Linearised:
        link, reference = self.estimand.link, self.reference
        if self.name == "difference":
            return linked.means(link)
        if link == IDENTITY and (linked.value <= 0).any():
            raise DataError(
                f"a ratio needs positive means, but one is {linked.value.min():.4g}; "
                "use scale='difference'"
            )
        if self.name != "odds_ratio":
            return linked.log_means(link)
        if reference is None:
            return linked
        identity = np.eye(len(self.estimand.labels))
        return linked.log_means(link).mixed(np.delete(identity - identity[reference], reference, 0))


def contrast(
    estimand: Estimand,
    a: Any,
    b: Any,
    scale: str | None = None,
    level: float = 0.95,
    *,
    average: bool = False,
    weights: Any = None,
) -> pd.DataFrame:
    """Compare rows `a` with rows `b`: a over b, or a minus b.

    Parameters
    ----------
    a, b : DataFrame or dict
        Paired by position. A single row is compared with every row of the other.
    scale : str, optional
        For probabilities, "odds_ratio" (the default; of p_j/p_reference), "risk_ratio" or
        "difference". For means, "ratio" or "difference", by default as the link suggests.
    level : float
    average : bool
        Compare the mean probability or response of `a` with that of `b`: a standardised effect.
        They may then have different numbers of rows.
    weights : column or array, optional
        Of the rows in that average. Each side uses its own column, if it has it.

    Returns
    -------
    DataFrame
        `row` (unless averaged), `class`, `estimate`, `lower`, `upper`, `p_value`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
    >>> ratio = fit.contrast(people.assign(gly=14), people.assign(gly=10), average=True)
    >>> bool(ratio["lower"].item() > 1)
    True
    """
    if weights is not None and not average:
        raise DataError("weights are those of an average; pass average=True too")
    sides = [estimand.read(a), estimand.read(b)]
    if weights is not None:
        # A side of several rows that has the column is weighted by its own; else the longer is.
        sizes = [len(side.index) for side in sides]
        has_own = [
            isinstance(weights, str) and size > 1 and weights in Header(as_frame(new)).names
            for new, size in zip((a, b), sizes, strict=True)
        ]
        has_own[sizes.index(max(sizes))] |= not any(has_own)
        for place in np.flatnonzero(has_own):
            sides[place] = estimand.predictors.read_with((a, b)[place], weights=weights)
    return contrast_frame(estimand, sides[0], sides[1], scale, level, average)


def contrast_frame(
    estimand: Estimand,
    a: NewRows,
    b: NewRows,
    scale: str | None,
    level: float,
    average: bool = False,
) -> pd.DataFrame:
    """`a` against `b`: `row`, `class`, `estimate`, `lower`, `upper`, `p_value`.

    With `average` it compares their mean estimands, and there is no `row`.
    """
    posterior, allowed = estimand.posterior, estimand.contrasts
    if scale is not None and scale not in allowed:
        raise DataError(f"scale must be one of {', '.join(map(repr, allowed))}, not {scale!r}")
    scale = scale or estimand.usual_contrast
    estimand, reference = estimand.with_reference() if scale == "odds_ratio" else (estimand, None)
    chosen = _Scale(estimand, scale, reference)
    if average:
        (first, of_first), (second, of_second) = (
            _averaged(posterior, chosen, *side) for side in _populations(a, b)
        )
        estimate: FloatArray = first - second
        errors = posterior.of_jacobian(of_first - of_second)
        index: pd.Index[Any] = pd.RangeIndex(1)
        complete = np.ones(1, dtype=bool)
    else:
        index, complete, in_a, in_b = _paired(a, b)

        def difference(block: slice) -> Linearised:
            first, second = linearise(estimand, a, in_a[block]), linearise(estimand, b, in_b[block])
            return chosen.transform(first) - chosen.transform(second)

        estimate, errors = estimates_and_errors(posterior, difference, len(in_a))
    back = IDENTITY if chosen.name == "difference" else LOG
    numbers = np.full((4, len(estimate), len(index)), np.nan)
    numbers[:3, :, complete] = from_link(back, limits(estimate, errors.margin(level)))
    numbers[3][:, complete] = errors.p_value(estimate)
    frame = long_frame(index, chosen.labels, dict(zip((*LIMITS, "p_value"), numbers, strict=True)))
    return frame.drop(columns="row") if average else frame


def _can_pair(a: NewRows, b: NewRows) -> bool:
    return len(a.index) == len(b.index) or 1 in (len(a.index), len(b.index))


def _populations(a: NewRows, b: NewRows) -> list[tuple[NewRows, IntArray, FloatArray]]:
    """Each side, the places of the rows to average, and their shares.

    Sides that can be paired lose the same incomplete rows, and one may borrow the other's weights.
    """
    is_paired = _can_pair(a, b)
    places = _paired(a, b)[2:] if is_paired else [np.arange(len(side.offset)) for side in (a, b)]
    sides = list(zip((a, b), places, strict=True))
    given = [side.roles["weights"][own] for side, own in sides if "weights" in side.roles]
    if len(given) == 1 and not is_paired:
        raise DataError("a and b have different rows, so weights must name a column of both")
    weights = (given * 2)[:2] or [np.ones(len(own)) for own in places]
    if not all(own.sum() > 0 for own in weights):
        raise DataError("there is no complete row of positive weight to average over")
    return [(*side, own / own.sum()) for side, own in zip(sides, weights, strict=True)]


def _paired(a: NewRows, b: NewRows) -> tuple["pd.Index[Any]", BoolArray, IntArray, IntArray]:
    """The pairs' index, which of them are complete, and those pairs' places in `a` and `b`."""
    if not _can_pair(a, b):
        raise DataError(
            f"a has {len(a.index):,} rows and b has {len(b.index):,}; rows are compared in pairs, "
            "so give as many of each or a single row on one side, or pass average=True"
        )
    complete = a.complete & b.complete
    in_a, in_b = (
        np.broadcast_to(np.cumsum(rows.complete) - 1, complete.shape)[complete] for rows in (a, b)
    )
    return (a if len(a.index) == len(complete) else b).index, complete, in_a, in_b


def _averaged(
    posterior: Posterior, scale: _Scale, rows: NewRows, places: IntArray, shares: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The transformed mean over rows, (quantities, 1), and its whole Jacobian."""
    estimand, layout = scale.estimand, posterior.layout
    size = len(estimand.labels)
    total, jacobian = np.zeros(size), np.zeros((size * layout.n_functions, layout.design.n_columns))
    for block in blocks_of(len(places), _AVERAGED_ROWS):
        mean, own = linearise(estimand, rows, places[block]).means(estimand.link), shares[block]
        total += mean.value @ own
        for part in mean.parts:
            slopes = (part.slopes * own).reshape(len(jacobian), -1)
            for table, matrix in in_blocks(layout, Table(part.values, own, own, own, own)):
                jacobian += matrix.project(slopes[:, : len(table)])
                slopes = slopes[:, len(table) :]
    of_means = Linearised(total[:, None], (Dependence(np.eye(size)[:, :, None], {}),))
    result = scale.transform(of_means.linked(estimand.link))
    by_mean = jacobian.reshape(size, layout.n_functions, -1)
    return result.value, np.tensordot(result.parts[0].slopes[:, :, 0], by_mean, 1)
