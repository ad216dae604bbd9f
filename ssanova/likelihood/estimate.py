"""A fitted penalized likelihood, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

from ssanova.arrays import FloatArray
from ssanova.design import Design
from ssanova.likelihood.curvature import Curvature
from ssanova.likelihood.families import Family


@dataclass(frozen=True, eq=False)
class Sandwich:
    """What a survey's design says of the score of the dense coefficients."""

    meat: FloatArray  # its variance
    df: float
    n_clusters: float
    n_strata: int


@dataclass(frozen=True, eq=False)
class Estimate:
    """The summed loss about the fit, which is all that inference needs of the rows."""

    design: Design
    family: Family
    coefficients: FloatArray  # (logits, columns), as are `score`, `precision` and `edf`
    score: FloatArray  # the loss's negative gradient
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
    sandwich: Sandwich | None = None  # if there are weights, clusters or strata
