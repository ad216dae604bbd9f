"""What a likelihood fit estimates beside its terms: the constant fit, dispersion and shape."""

import math
from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.errors import DataError
from ssanova.likelihood.families import Derivatives, Family, NegativeBinomial
from ssanova.likelihood.newton import Optimum, newton
from ssanova.likelihood.objective import Data, Expansion, Objective, Sums
from ssanova.likelihood.rows import Rows
from ssanova.tuning.simplex import Point, nelder_mead

# At the upper end the negative binomial is the Poisson for any count that users have.
_LOG_SHAPES = (math.log(1e-3), math.log(1e7))
SHAPE_TOLERANCE = 0.01


def constant_fit(family: Family, data: Data) -> Expansion:
    """The loss about the best constant."""
    objective = Objective(family, Design((), ()), data, cache_bytes=0)

    def sums(rows: Rows, _: Derivatives) -> Sums:
        table = rows.table
        mass = table.mass * table.roles.get("trials", 1.0)
        return Sums((family.observed(table) @ mass, family.shift(table.offset) @ mass, mass.sum()))

    zero = np.zeros((family.n_logits, 1))
    observed, offset, mass = objective.total(zero, sums).items
    with np.errstate(divide="ignore"):
        start = (family.link(observed / mass) - offset / mass)[:, None]
    if not np.isfinite(start).all():
        raise DataError(f"the response is 0 in every row, so there is no {family.name} mean to fit")
    optimum = newton(objective, zero, start, 1e-6)
    return optimum.expansion.at(optimum.coefficients)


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

    def adjusted_loss(point: Point) -> float:
        trial = replace(family, shape=math.exp(point[0]))

        def sums(rows: Rows, derivatives: Derivatives) -> FloatArray:
            table = rows.table
            loss = derivatives.loss + trial.normaliser(table.response)
            return np.array([loss, derivatives.weight(0, 0)]) @ table.mass

        loss, information = objective.with_family(trial).total(coefficients, sums)
        return float(loss + edf / 2 * np.log(information))

    found = nelder_mead(
        adjusted_loss,
        [math.log(family.shape)],
        _LOG_SHAPES[:1],
        _LOG_SHAPES[1:],
        step=0.5,
        point_tolerance=SHAPE_TOLERANCE,
        value_tolerance=1e-4,
    )
    return replace(family, shape=math.exp(found.point[0]))
