"""What a likelihood fit estimates beside its terms: the constant fit, dispersion and shape."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.errors import DataError
from ssanova.likelihood.families import Derivatives, Family, Multinomial, NegativeBinomial
from ssanova.likelihood.newton import Optimum, newton
from ssanova.likelihood.objective import Data, Expansion, Objective, Sums
from ssanova.likelihood.rows import Rows

# At the upper end the negative binomial is the Poisson for any count that users have.
_LOG_SHAPES = (math.log(1e-3), math.log(1e7))
SHAPE_TOLERANCE = 0.01
_SHAPE_GAP, _LONGEST_SHAPE_STEP = 0.05, 2.0  # in the shape's logarithm
_LEAST_SHAPE_GAIN = 1e-4  # in log-likelihood


def constant_fit(family: Family, data: Data) -> Expansion:
    """The loss about the best constant."""
    objective = Objective(family, Design((), ()), data, cache_bytes=0)

    def sums(rows: Rows, _: Derivatives) -> Sums:
        table = rows.table
        mass = table.mass * table.trials
        observed, offset = family.observed(table), family.shift(table.offset)
        if family.has_dispersion and not family.is_quadratic:  # every row's ratio counts alike
            observed, offset = observed * np.exp(-offset), np.zeros_like(offset)
        offset = offset if is_logistic else family.mean(offset)
        return Sums((observed @ mass, offset @ mass, mass.sum()))

    # Under a log link the largest offsets decide the constant, so exposures are what is averaged.
    is_logistic, zero = isinstance(family, Multinomial), np.zeros((family.n_logits, 1))
    observed, offset, mass = objective.total(zero, sums).items
    with suppress(FloatingPointError), np.errstate(all="ignore"):
        level = family.link(observed / mass)
        if np.isneginf(level).any():
            raise DataError(
                f"the response is 0 in every row, so there is no {family.name} mean to fit"
            )
        start = level - (offset / mass if is_logistic else family.link(offset / mass))
        optimum = newton(objective, zero, start[:, None], 1e-6)
        if optimum.converged and np.isfinite(optimum.expansion.loss):
            return optimum.expansion.at(optimum.coefficients)
    raise DataError(
        f"the response or the offset spans too many orders of magnitude for a {family.name} model; "
        "rescale the response, and give an offset on the link's scale, as in offset(log(years))"
    )


def dispersion(objective: Objective, optimum: Optimum, edf: float) -> float:
    """Pearson's estimate, which for a Gaussian response needs no pass over the rows."""
    if not objective.family.has_dispersion:
        return 1.0

    def pearson(rows: Rows, derivatives: Derivatives) -> float:
        return float(rows.table.mass @ (derivatives.residual[0] ** 2 / derivatives.weight(0, 0)))

    if objective.family.is_quadratic:
        total = 2 * optimum.expansion.at(optimum.coefficients).loss
    else:
        total = objective.total(optimum.coefficients, pearson)
    return max(total, 1e-300) / max(objective.data.n - edf, 1.0)


def best_shape(objective: Objective, coefficients: FloatArray, edf: float) -> NegativeBinomial:
    """The shape of greatest likelihood at these means, adjusted for their degrees of freedom."""
    family = objective.family
    assert isinstance(family, NegativeBinomial)

    def adjusted_losses(log_shapes: FloatArray) -> FloatArray:
        trials = [replace(family, shape=shape) for shape in np.exp(log_shapes).tolist()]

        def sums(rows: Rows, _: Derivatives) -> FloatArray:
            table = rows.table
            f = rows.predict(coefficients) + family.shift(table.offset)
            both = [(t.derivatives(f, table), t.normaliser(table.response)) for t in trials]
            addends = np.array([[d.loss + rest, d.weight(0, 0)] for d, rest in both])
            return np.asarray(addends @ table.mass)

        loss, information = objective.total(coefficients, sums).T
        return np.asarray(loss + edf / 2 * np.log(information))

    # Newton's method on differences: three shapes share a pass, which is dearer than they are.
    here, longest, previous = math.log(family.shape), _LONGEST_SHAPE_STEP, 0.0
    while True:
        below, at, above = adjusted_losses(here + _SHAPE_GAP * np.arange(-1, 2)).tolist()
        slope, bend = (above - below) / (2 * _SHAPE_GAP), (above - 2 * at + below) / _SHAPE_GAP**2
        if slope * previous > 0:  # the last step passed the minimum
            longest = abs(previous) / 2
        step = -slope / max(bend, abs(slope) / longest, 1e-300)
        if -slope * step < _LEAST_SHAPE_GAIN:
            break
        previous = min(max(here + step, _LOG_SHAPES[0]), _LOG_SHAPES[1]) - here
        here += previous
        if not abs(previous) >= SHAPE_TOLERANCE:
            break
    return replace(family, shape=math.exp(here))
