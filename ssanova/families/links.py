"""The links between a mean and the function that is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from ssanova.arrays import FloatArray

_Map = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Link:
    """f = of(μ) and μ = inverse(f), whose derivative is slope(f)."""

    name: str
    of: _Map = field(compare=False, repr=False)
    inverse: _Map = field(compare=False, repr=False)
    slope: _Map = field(compare=False, repr=False)

    @property
    def is_of_probability(self) -> bool:
        return bool(self.inverse(np.array(np.inf)) == 1)


def _logistic_density(f: FloatArray) -> FloatArray:
    return np.asarray(expit(f) * expit(-f))


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like)
LOG = Link("log", np.log, np.exp, np.exp)
LOGIT = Link("logit", logit, expit, _logistic_density)
CLOGLOG = Link(
    "cloglog",
    lambda mean: np.log(-np.log1p(-mean)),
    lambda f: -np.expm1(-np.exp(f)),
    lambda f: np.exp(f - np.exp(f.clip(max=700))),
)
