"""A fitted penalized likelihood, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.likelihood.curvature import Curvature
from ssanova.likelihood.families import Family


@dataclass(frozen=True, eq=False)
class Estimate:
    """Losses are summed. The posterior covariance is dispersion·(hessian + precision)⁻¹."""

    design: Design
    family: Family
    coefficients: FloatArray  # (logits, columns), as are `precision` and `edf`
    precision: FloatArray
    edf: FloatArray
    lambdas: FloatArray  # (logits, penalized components); infinite for a dropped term
    sigmas: Mapping[str, float]  # of Gaussian factors, by label
    hessian: Curvature
    score_variance: Curvature | None  # the Hessian with squared weights, if there are weights
    loss: float
    constant_loss: float  # of the fit without terms
    n: float
    dispersion: float
