"""Errors that hold where series differ more than `ar1()` allows. The estimates stay as they are.

Series often have levels of their own, whose variance is always allowed for. If their summed scores
seem to vary by more still, as under slopes of their own, that variance is used, as in a GEE.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtrc

from ssanova.algebra import System
from ssanova.algebra.design_matrix import block_rows
from ssanova.arrays import FloatArray
from ssanova.likelihood.estimate import Estimate, Sandwich, SeriesLevels
from ssanova.likelihood.overdispersion import HARMLESS
from ssanova.losses import Loss, Sums
from ssanova.serial.timeline import Timeline

# Of the tests of the constants, of unpenalized coefficients and of curves. At 5% for the second, a
# dozen series' own slopes were so often missed that an absent trend was significant in 10% of runs.
_TEST_SIZES = np.array([0.05, 0.25, 0.1])
_LEADING = 4  # features of each curve are tested
_LEAST_DF = 1.5
_HARMLESS_SHARE = 0.05  # of the rows, as degrees of freedom of their groups
_FAINT = 1e-10  # of the information's diagonal


class _BySeries(NamedTuple):
    """Sums over the series. Of each, u is the score, m the information's columns for the constants,
    and s the size of its information about them; the constants are in units in which s averages 1.
    """

    scores: FloatArray  # u
    squares: FloatArray  # uu'
    moments: FloatArray  # the information in some directions, and its square
    levels: FloatArray  # mm'
    even_levels: FloatArray  # mm'/s
    misfit: float  # the constants' squared scores, over s


def with_differing_series(loss: Loss, estimate: Estimate, timeline: Timeline) -> Estimate:
    """Unchanged if any groups are not the series. `loss` is of innovations."""
    n_series, layout = timeline.n_series, estimate.layout
    if n_series - 1 < _LEAST_DF or any(tier.n_groups != n_series for tier in layout.tiers):
        return estimate
    system = System(estimate.marginal_expansion[0], estimate.precision)
    information, inverse, k = system.information, system.dense_inverse, layout.n_functions
    constants = np.eye(layout.n_dense)[:, layout.places[:, 0]]
    leading = [np.r_[each.columns][:_LEADING] for each in layout.dense_design.penalized]
    curves = layout.places[:, np.concatenate([np.empty(0, np.intp), *leading])].ravel()
    kinds = [constants, inverse[:, ~layout.is_penalized], inverse[:, curves]]
    directions, n_tests = np.hstack(kinds), np.array([each.shape[1] for each in kinds])
    directions /= np.abs(directions).max(axis=0)  # those of a curve that is off would underflow
    sums = _summed(loss, estimate, timeline, system, directions)
    # The leverages of the series' levels add up to the freedom that the fit took from them.
    if (df := n_series - max(np.vdot(inverse, sums.even_levels) / k, 1)) < _LEAST_DF:
        return estimate

    levels = None if estimate.groups else _levels(sums, inverse, estimate, n_series, df)
    model = information + levels.variance if levels else information
    model = estimate.dispersion * (model + np.diag(_FAINT * model.diagonal() + 1e-100))
    meat = (sums.squares - np.outer(sums.scores, sums.scores) / n_series) * (n_series / df)
    found, expected = (np.sum(each @ directions * directions, axis=0) for each in (meat, model))
    ratios = found / expected.clip(1e-300)
    # Few series may carry a coefficient, so each has Satterthwaite's degrees of freedom.
    degrees = (sums.moments[0] ** 2 / sums.moments[1].clip(1e-300) * df / n_series).clip(1)
    bounds = np.repeat(_TEST_SIZES / n_tests.clip(1), n_tests)
    is_clear = (ratios > HARMLESS) & (chdtrc(degrees, degrees * ratios) < bounds)
    # The effects of short series absorb much of the counts' excess, which the dispersion lacks.
    is_absorbed = estimate.edf[layout.n_dense :].sum() > _HARMLESS_SHARE * estimate.n
    if not (is_clear.any() or (is_absorbed and estimate.family.can_separate)):
        assert estimate.serial
        return replace(estimate, serial=replace(estimate.serial, levels=levels))
    # The scores say nothing of what a single series decides, so the model's variance is a floor.
    sizes = np.sqrt(model.diagonal())
    excess, axes = eigh(*(each / np.outer(sizes, sizes) for each in (meat, model)))
    loadings = model @ (axes / sizes[:, None])
    meat = loadings * excess.clip(1) @ loadings.T
    if estimate.groups:  # a posterior adds their prior's part
        meat -= estimate.dispersion * system.reduced_blocks(estimate.groups.precisions)
    return replace(estimate, sandwich=Sandwich(meat, float(df), n_series, n_strata=0))


def _levels(
    sums: _BySeries, inverse: FloatArray, estimate: Estimate, n_series: int, df: float
) -> SeriesLevels | None:
    """By the method of moments. None if the levels vary no more than the noise lets them."""
    k, fitted = estimate.layout.n_functions, inverse @ sums.levels
    of_noise = k * df
    of_levels = k * n_series - 2 * fitted.trace() + np.vdot(sums.even_levels @ inverse, fitted)
    excess = sums.misfit / max(estimate.dispersion, 1e-300) - of_noise
    if min(excess, of_levels) <= 0:
        return None
    error = (1 + of_noise / excess) * (2 / of_noise) ** 0.5
    return SeriesLevels(excess / of_levels * sums.levels, float(error))


def _summed(
    loss: Loss, estimate: Estimate, timeline: Timeline, system: System, directions: FloatArray
) -> _BySeries:
    constants = estimate.layout.places[:, 0]
    typical = system.information[np.ix_(constants, constants)] / timeline.n_series
    units = np.linalg.inv(np.linalg.cholesky(typical))

    def of(scores: FloatArray, levels: FloatArray, shares: FloatArray) -> Sums:
        levels = units @ levels.reshape(len(levels), len(constants), len(scores.T))
        sizes = np.einsum("sab,ab->s", levels[:, :, constants], units) / len(constants)
        evened = levels / sizes[:, None, None]
        return Sums(
            _BySeries(
                scores.sum(axis=0),
                scores.T @ scores,
                np.array([shares.sum(axis=0), np.square(shares).sum(axis=0)]),
                np.tensordot(levels, levels, ((0, 1), (0, 1))),
                np.tensordot(evened, levels, ((0, 1), (0, 1))),
                float(np.square(scores[:, constants] @ units.T).sum(axis=1) @ (1 / sizes)),
            )
        )

    parts = _by_series(loss, estimate, timeline, system.follow, directions)
    return _BySeries(*reduce(add, (of(*each) for each in parts)).items)


def _by_series(
    loss: Loss, estimate: Estimate, timeline: Timeline, follow: FloatArray, directions: FloatArray
) -> Iterator[list[FloatArray]]:
    """Whole series' scores, and their information: its constants' columns, and in `directions`."""
    tables = loss.data.source.reduce(lambda table: table.split(block_rows(loss.layout)))
    k, size = estimate.layout.n_functions, estimate.layout.n_dense
    ends = [size, (k + 1) * size]
    carried = np.empty((0, ends[1] + directions.shape[1]))
    for table in tables:
        (block,) = loss.cut(table)
        at = loss.family.derivatives(block.predict(estimate.by_function), table)
        weights = np.array([[at.weight(a, b) for a in range(k)] for b in range(k)])
        slopes = [
            *weights * table.roles["factors"].sum(axis=1),
            np.einsum("aar->ar", weights) ** 0.5,
        ]
        scores = block.unit_scores(at.residual).dense  # with groups at their modes, it is marginal
        *levels, spreads = (block.unit_scores(each).reduced(follow) for each in slopes)
        rows = np.vstack([carried, np.hstack([scores, *levels, (spreads @ directions) ** 2])])
        is_start = np.isinf(timeline.gaps[table.roles["place"].astype(np.intp)])
        starts = np.flatnonzero(np.append(np.ones(len(carried), bool), is_start))
        whole, carried = np.split(np.add.reduceat(rows, starts), [-1])
        yield np.hsplit(whole, ends)
    yield np.hsplit(carried, ends)
