"""The variance of the score under a survey's design: clusters drawn with replacement in strata.

Without clusters each row is its own. A stratum of one cluster is compared with the mean of all,
which is zero; that overstates its variance a little, and never leaves it out.
Units none of whose rows were fitted have a score of zero, and still count in their strata.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from ssanova.algebra import System
from ssanova.arrays import BoolArray, FloatArray, IntArray
from ssanova.design.clusters import STRATUM, Clusters, cluster_keys
from ssanova.errors import DataError
from ssanova.families import Derivatives
from ssanova.inference.uncertainty.empty_cells import fill_empty_cells
from ssanova.inference.uncertainty.leverage import allowing_for_leverage
from ssanova.inference.uncertainty.widening import interval_precision
from ssanova.likelihood.estimate import Estimate, Sandwich
from ssanova.losses import Loss, RowBlock, Sums

# A cluster within one block of rows is used at once. The totals of the others are held, and if
# they have more cells than this they are shared among several passes.
MOST_HELD_CELLS = 2**23
_GATHERED_CELLS, _MOST_PIECES = 2**21, 256


@dataclass(frozen=True)
class _SumsByKey:
    """Sums by key. Adding only gathers them, until merging equal keys is worth its cost."""

    pieces: tuple[tuple[IntArray, FloatArray], ...]

    def __add__(self, other: "_SumsByKey") -> "_SumsByKey":
        joined = _SumsByKey(self.pieces + other.pieces)
        sizes = [sums.size for _, sums in joined.pieces]
        is_worth = sum(sizes) > max(2 * max(sizes), _GATHERED_CELLS) or len(sizes) > _MOST_PIECES
        return _SumsByKey((joined.merged(),)) if is_worth else joined

    def merged(self) -> tuple[IntArray, FloatArray]:
        keys, sums = zip(*self.pieces, strict=True)
        return _sum_by(np.concatenate(keys), np.concatenate(sums))


def design_sandwich(
    objective: Loss,
    estimate: Estimate,
    has_clusters: bool,
    is_survey: bool,
    stratum_sizes: FloatArray | None,
    clusters: Clusters | None,
) -> Sandwich:
    """The meat is Σ_h n_h/(n_h − 1) Σ_c (u_hc − ū_h)(u_hc − ū_h)', u being clusters' scores.

    `stratum_sizes` are the n_h by code, where the design has more rows than were fitted.
    Only without weights or strata does it allow for leverage, since surveys follow a convention.
    """
    census = objective.total(estimate.coefficients, partial(_census, has_clusters))
    keys, tallies = census.merged()
    strata, fitted = _sum_by(keys // STRATUM, np.ones_like(tallies) if has_clusters else tallies)
    n_units = float(fitted.sum())
    # If every stratum has one unit, the units can only be compared with each other.
    df = n_units - len(strata) or n_units - 1
    if df <= 0:
        raise DataError(
            "the rows fitted are all in one cluster, and intervals need at least two; "
            "leave cluster out"
        )
    sizes = fitted[:, 0] if stratum_sizes is None else stratum_sizes[strata]
    is_lonely = sizes <= 1
    inflation = np.ones(strata[-1] + 1)
    inflation[strata[~is_lonely]] = sizes[~is_lonely] / (sizes[~is_lonely] - 1)

    width, follow = estimate.layout.n_dense, estimate.hessian.cross
    if estimate.layout.n_grouped:
        follow = System(estimate.marginal_expansion[0], interval_precision(estimate)).follow
    divided = keys[tallies[:, 0] > 1] if has_clusters else keys[:0]

    def close(keys: IntArray, scores: FloatArray, copies: FloatArray) -> Sums:
        """What whole clusters add to the meat, and to their strata's totals."""
        scaled = scores * np.sqrt(copies * inflation[keys // STRATUM])[:, None]
        return Sums((scaled.T @ scaled, _SumsByKey((_sum_by(keys // STRATUM, scores, copies),))))

    def gather(held: IntArray, is_first: bool, rows: RowBlock, derivatives: Derivatives) -> Sums:
        table = rows.units
        scores = rows.unit_scores(derivatives.residual * rows.table.weights).reduced(follow)
        keys, scores = cluster_keys(table), np.ascontiguousarray(scores)
        if not has_clusters:
            return Sums(
                (close(keys, scores, table.counts), _SumsByKey(((keys[:0], scores[:0].copy()),)))
            )
        keys, scores = _sum_by(keys, scores, table.counts)
        whole, kept = ~_is_among(keys, divided) & is_first, _is_among(keys, held)
        closed = close(keys[whole], scores[whole], np.ones(np.count_nonzero(whole)))
        return Sums((closed, _SumsByKey(((keys[kept], scores[kept]),))))

    n_passes, total = max(math.ceil(len(divided) * width / MOST_HELD_CELLS), 1), None
    for number, batch in enumerate(np.array_split(divided, n_passes)):
        closed, held = objective.total(
            estimate.coefficients, partial(gather, batch, number == 0)
        ).items
        closed += close(batch, held.merged()[1], np.ones(len(batch)))
        total = closed if total is None else total + closed
    assert total is not None
    squares, by_stratum = total.items
    centres = by_stratum.merged()[1][~is_lonely] / np.sqrt(sizes[~is_lonely, None] - 1)
    found = Sandwich(squares - centres.T @ centres, df, n_units, len(strata))
    if not is_survey:
        found = allowing_for_leverage(found, objective, estimate, clusters)
    return replace(found, meat=fill_empty_cells(found.meat, estimate, df))


def _census(has_clusters: bool, rows: RowBlock, _: Derivatives) -> _SumsByKey:
    """How many blocks each cluster is in; without clusters, how many rows each stratum has."""
    keys, counts = _sum_by(cluster_keys(rows.units), rows.units.counts[:, None])
    return _SumsByKey(((keys, np.ones_like(counts) if has_clusters else counts),))


def _sum_by(
    keys: IntArray, addends: FloatArray, factors: FloatArray | None = None
) -> tuple[IntArray, FloatArray]:
    if not len(keys):
        return keys, addends
    distinct, places = np.unique(keys, return_inverse=True)
    entries = np.ones(len(keys)) if factors is None else np.ascontiguousarray(factors)
    summing = csc_array((entries, places, np.arange(len(keys) + 1)), (len(distinct), len(keys)))
    return distinct, np.asarray(summing @ addends)


def _is_among(keys: IntArray, ordered: IntArray) -> BoolArray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)
