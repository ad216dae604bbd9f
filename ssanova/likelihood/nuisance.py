"""What a likelihood fit estimates beside its terms: the constant fit, and further parameters."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.families import Derivatives, Family
from ssanova.likelihood.newton import Optimum, newton
from ssanova.losses import Expansion, Loss, RowBlock

# In the logarithm of a family's further parameter.
_TOLERANCE = 0.01
_GAP, _LONGEST_STEP = 0.05, 2.0
_LEAST_GAIN = 1e-4  # in log-likelihood


def constant_fit(loss: Loss) -> Expansion:
    """The loss about the best constant."""
    loss, family = loss.bare, loss.family
    zero = np.zeros(family.n_functions)
    observed, size, offset = loss.constant_sums()
    with suppress(FloatingPointError), np.errstate(all="ignore"):
        level = family.linked(observed / size)
        if np.isneginf(level).any() and np.isfinite(size):
            raise DataError(
                f"the response is 0 in every row, so there is no {family.name} mean to fit"
            )
        optimum = newton(loss, zero, level - offset / size, 1e-6)
        if optimum.converged and np.isfinite(optimum.expansion.loss):
            return optimum.expansion.at(optimum.coefficients)
    raise DataError(
        f"the response or the offset spans too many orders of magnitude for a {family.name} model; "
        "rescale the response, and give an offset on the link's scale, as in offset(log(years))"
    )


def dispersion(loss: Loss, optimum: Optimum, edf: float) -> float:
    """Pearson's estimate."""
    if loss.dispersion or not loss.family.has_dispersion:
        return loss.dispersion or 1.0
    total = pearson_total(loss, optimum.expansion.at(optimum.coefficients))
    return max(total, 1e-300) / max(loss.data.n - edf, 1.0)


def pearson_total(loss: Loss, expansion: Expansion) -> float:
    """The sum of squared Pearson residuals, which for a Gaussian response needs no pass."""

    def pearson(rows: RowBlock, derivatives: Derivatives) -> float:
        return float(rows.table.mass @ (derivatives.residual[0] ** 2 / derivatives.weight(0, 0)))

    if loss.family.is_quadratic:
        return 2 * expansion.loss
    return loss.total(expansion.coefficients, pearson)


def are_near(family: Family, other: Family) -> bool:
    """In their further parameters."""
    ratios = (getattr(family, name) / getattr(other, name) for name in other.estimated)
    return all(abs(math.log(ratio)) <= 2 * _TOLERANCE for ratio in ratios)


def best_parameters(loss: Loss, coefficients: FloatArray, edf: float) -> Family:
    """The likeliest family at these functions, adjusted for their degrees of freedom."""
    family = loss.family
    for name in family.estimated:
        family = replace(family, **{name: _best_value(loss, family, name, coefficients, edf)})
    return family


def _best_value(loss: Loss, family: Family, name: str, coefficients: FloatArray, edf: float) -> Any:
    by_function, (lowest, highest) = loss.layout.by_function(coefficients), family.estimated[name]

    def adjusted_losses(logarithms: FloatArray) -> FloatArray:
        trials = [replace(family, **{name: value}) for value in np.exp(logarithms).tolist()]

        def sums(rows: RowBlock, _: Derivatives) -> FloatArray:
            table = rows.table
            f = rows.predict(by_function) + family.shift(table.offset)
            both = [(t.derivatives(f, table), t.normaliser(table)) for t in trials]
            addends = np.array([[d.loss + rest, d.weight(0, 0)] for d, rest in both])
            return np.asarray(addends @ table.mass)

        summed, information = loss.total(coefficients, sums).T
        return np.asarray(summed + edf / 2 * np.log(information))

    start, ends = math.log(getattr(family, name)), (math.log(lowest), math.log(highest))
    return math.exp(lowest_by_differences(adjusted_losses, start, ends))


def lowest_by_differences(
    losses: Callable[[FloatArray], FloatArray], here: float, ends: tuple[float, float]
) -> float:
    """Newton's method in one parameter. Three values are asked for at once, to share a pass."""
    longest, previous = _LONGEST_STEP, 0.0
    while True:
        below, at, above = losses(here + _GAP * np.arange(-1, 2)).tolist()
        slope, bend = (above - below) / (2 * _GAP), (above - 2 * at + below) / _GAP**2
        if slope * previous > 0:  # the last step passed the minimum
            longest = abs(previous) / 2
        step = -slope / max(bend, abs(slope) / longest, 1e-300)
        if -slope * step < _LEAST_GAIN:
            break
        previous = min(max(here + step, ends[0]), ends[1]) - here
        here += previous
        if not abs(previous) >= _TOLERANCE:
            break
    return here
