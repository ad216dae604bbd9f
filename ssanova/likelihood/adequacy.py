"""Which components need a higher rank: those whose last features or residuals hold signal."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design import Component, Design
from ssanova.design.build import MOST_COEFFICIENTS
from ssanova.families import Derivatives
from ssanova.families.binomial import Binomial
from ssanova.families.poisson import Poisson
from ssanova.kernels.splines import SplineBasis
from ssanova.likelihood.criteria import ALPHA
from ssanova.likelihood.newton import Optimum
from ssanova.likelihood.solving import TunedFit
from ssanova.losses import Loss, RowBlock
from ssanova.losses.loss import Cut
from ssanova.table import Table

# 400 features draw 100 cycles well; a Hessian of 900 takes a second for each 30,000 rows.
MOST_MAIN_RANK = 400
MOST_PRODUCT_RANK = 900
# The last third of the features must beat their χ² expectation by this many deviations.
_TAIL_EVIDENCE = 3.5
# Or, in a product, go almost unshrunk: a ridge's signal lies in a few products, outside that third.
_TAIL_EDF = 0.8
_GROWN_PRODUCT_RANK = 36
# Residuals are compared in many groupings of many variables, so they must show more.
_RESIDUAL_EVIDENCE = 5.0
_FINE_BINS = 2048
_LEAST_GROUP_ROWS = 8
# Resampling doubles a bin's variance. At a discrete variable's values, far more is signal.
_MOST_INFLATION, _LEAST_ROWS_A_VALUE = 4.0, 20
_FEW_ROWS = 3
_OVERDISPERSED = 1.2  # times the variance that the family expects


@dataclass(frozen=True)
class Shortfall:
    component: Component
    rank: int  # the next to try; the present one if that is the cap
    is_hidden: bool  # the present features see none of the signal, so λ must start afresh


def shortfalls(solution: TunedFit, reads_rows: bool) -> list[Shortfall]:
    objective, optimum = solution.loss, solution.optimum
    dispersion, edf = solution.dispersion, objective.layout.by_function(solution.edf)
    design = objective.design
    growable = [c for c in design.penalized if not c.is_whole]
    hidden = _hidden_ranks(objective, optimum, dispersion, growable) if reads_rows else {}
    room = MOST_COEFFICIENTS // objective.family.n_functions - design.n_columns
    found = []
    for component in growable:
        is_surface = component.n_smooth > 1 or _spline(design, component) is None
        rank = hidden.get(component.start, 0)
        growth = 3 if component.n_smooth > 1 else 2
        tail = _tail(component, growth)
        is_used = growth > 2 and edf[:, tail].mean(axis=1).max() > _TAIL_EDF
        if (
            is_used
            or _evidence(objective.layout.places[:, tail], optimum, dispersion) > _TAIL_EVIDENCE
        ):
            rank = max(rank, component.rank * growth)
        if rank:
            rank = min(rank, MOST_PRODUCT_RANK if is_surface else MOST_MAIN_RANK)
            added = len(component.eigenvalues) * (rank / component.rank - 1)
            # Half the room is kept back: ties and whole levels add a few features more.
            rank, room = (
                (rank, room - int(2 * added)) if 2 * added < room else (component.rank, room)
            )
            found.append(Shortfall(component, rank, component.start in hidden))
    return found


def is_spurious(before: TunedFit, after: TunedFit) -> bool:
    """Whether higher ranks bettered the criterion only by fitting noise that it does not expect."""
    family = before.setting.family
    if family.has_dispersion:
        return _chases_outliers(before, after)
    return isinstance(family, Poisson | Binomial) and _chases_overdispersion(before, after)


def _chases_overdispersion(before: TunedFit, after: TunedFit) -> bool:
    """Whether the gain is lost once it is scaled by the counts' own variance."""

    def variances(rows: RowBlock, derivatives: Derivatives) -> FloatArray:
        return np.array([derivatives.residual[0] ** 2, derivatives.weight(0, 0)]) @ rows.table.mass

    observed, expected = after.loss.total(after.optimum.coefficients, variances)
    old, new = (s.optimum.expansion.at(s.optimum.coefficients).loss for s in (before, after))
    cost = ALPHA * (after.edf.sum() - before.edf.sum())
    return bool(observed > _OVERDISPERSED * expected and (old - new) * expected < cost * observed)


def _chases_outliers(before: TunedFit, after: TunedFit) -> bool:
    """Whether a few rows make all the gain, as GCV allows at the data's edge."""
    family, data = before.setting.family, before.loss.data

    old, new = (
        (s.loss.cut, s.loss.layout.by_function(s.optimum.coefficients)) for s in (before, after)
    )

    def losses(cut: Cut, coefficients: FloatArray, table: Table) -> FloatArray:
        f = np.hstack([rows.predict(coefficients) for rows in cut(table)])
        return family.derivatives(f + table.offset, table).loss

    def moments(table: Table) -> FloatArray:
        gains = (losses(*old, table) - losses(*new, table)) * table.weights / dispersion
        return np.array([table.counts @ gains, table.counts @ gains**2])

    dispersion = before.dispersion
    total, squares = data.source.reduce(moments)
    return bool(total < np.sqrt(_FEW_ROWS * squares))


def _tail(component: Component, growth: int) -> IntArray:
    """The last third of the columns or, in a product that has grown, all that it last gained."""
    size = len(component.eigenvalues)
    has_grown = growth > 2 and component.rank >= _GROWN_PRODUCT_RANK
    count = size - size // growth if has_grown else min(size, max(2, size // 3))
    return np.arange(component.columns.stop - count, component.columns.stop)


def _evidence(places: IntArray, optimum: Optimum, dispersion: float) -> float:
    """The Wald statistic of those columns, as a z-score, in the logit where it is largest."""
    statistics = []
    for own in places:
        covariance, coefficients = optimum.system.inverse_columns(own), optimum.coefficients[own]
        statistics.append(coefficients @ np.linalg.solve(covariance[own], coefficients))
    return _z_score(max(statistics) / dispersion, places.shape[1])


def _hidden_ranks(
    objective: Loss, optimum: Optimum, dispersion: float, growable: list[Component]
) -> dict[int, int]:
    """By first column, the rank at which a main effect's residuals show most pattern, if any."""
    design = objective.design
    splines = [(c, found) for c in growable if (found := _spline(design, c))]

    def binned(rows: RowBlock, derivatives: Derivatives) -> FloatArray:
        table = rows.table
        scores, scale = derivatives.residual * table.mass, table.mass * table.weights * dispersion
        variances = [derivatives.weight(j, j) * scale for j in range(len(scores))]
        squares = scores**2 / table.counts
        summed = [np.ascontiguousarray(table.counts), *scores, *variances, *squares]
        sums = np.empty((len(splines), len(summed), _FINE_BINS))
        for own, (_, (name, basis)) in zip(sums, splines, strict=True):
            # The knots share the bins equally, so that a long tail does not take them all.
            piece, local = basis.locate(basis.to_unit(table.values[name]))
            piece -= 1
            local /= np.diff(basis.knots).take(piece, mode="clip")
            bins = ((piece + local) * ((_FINE_BINS - 0.618) / (len(basis.knots) - 1))).astype(
                np.intp
            )
            for total, addends in zip(own, summed, strict=True):
                total[:] = np.bincount(bins, addends, _FINE_BINS)
        return sums

    if not splines:
        return {}
    ranks = {}
    for (component, _), sums in zip(
        splines, objective.total(optimum.coefficients, binned), strict=True
    ):
        evidence, n_groups = _best_grouping(sums, component.rank)
        if evidence > _RESIDUAL_EVIDENCE:
            ranks[component.start] = n_groups
    return ranks


def _best_grouping(sums: FloatArray, rank: int) -> tuple[float, int]:
    """Cut the rows into 2, 4, 8... times `rank` equal groups, and test their residuals' means."""
    sums = np.concatenate([sums, sums[1 : 1 + len(sums) // 3] ** 2])[:, sums[0] > 0]
    before = np.cumsum(sums[0]) - sums[0]
    n, best, n_groups = sums[0].sum(), (0.0, rank), 2 * rank
    is_discrete = len(before) <= min(MOST_MAIN_RANK, n / _LEAST_ROWS_A_VALUE)
    while n_groups <= min(2 * MOST_MAIN_RANK, n / _LEAST_GROUP_ROWS):
        group = (before * (n_groups / n) + 1e-6).astype(np.intp)
        starts = np.flatnonzero(np.diff(group, prepend=-1))
        grouped = np.add.reduceat(sums[1:], starts, axis=1)
        scores, expected, of_rows, of_bins = np.split(grouped, 4)
        # The model's variance misses overdispersion and resampled rows, which the fine bins' own
        # squares show; those squares vanish where a rare class is absent.
        seen = np.minimum(of_bins, _MOST_INFLATION * of_rows) if is_discrete else of_bins
        variances = np.maximum(expected, seen)
        statistic = np.sum(scores**2 / np.maximum(variances, 1e-300), axis=1).max()
        # Heaped values leave fewer groups than were asked for.
        best = max(best, (_z_score(statistic, len(starts)), max(len(starts), 2 * rank)))
        n_groups *= 2
    return best


def _spline(design: Design, component: Component) -> tuple[str, SplineBasis] | None:
    """The variable and basis of a main effect of one number."""
    first, *others = (design.marginals[place] for place in component.marginals)
    is_main = isinstance(first.basis, SplineBasis) and not others
    return (first.names[0], first.basis) if is_main else None  # type: ignore[return-value]


def _z_score(statistic: float, degrees: int) -> float:
    """Wilson and Hilferty's normal approximation to χ²."""
    variance = 2 / (9 * max(degrees, 1))
    return float((np.cbrt(statistic / max(degrees, 1)) - 1 + variance) / np.sqrt(variance))
