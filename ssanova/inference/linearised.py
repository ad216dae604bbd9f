"""Values with their Jacobian in the coefficients, which is all that intervals need of a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.families import LOG, LOGIT, Link

_LEAST = 1e-300
_ROUNDING = 1e-16


@dataclass(frozen=True)
class Dependence:
    """How some quantities move with the fitted logits at `values`, row by row."""

    slopes: FloatArray  # (quantities, logits, rows)
    values: Values


@dataclass(frozen=True)
class Linearised:
    """The Jacobian is Σ slopes ⊗ features(values) over `parts`. It is never formed."""

    value: FloatArray  # (quantities, rows)
    parts: tuple[Dependence, ...]

    def chain(self, value: FloatArray, derivative: FloatArray) -> "Linearised":
        """A function of each value, given with its derivative."""
        parts = (Dependence(p.slopes * derivative[:, None], p.values) for p in self.parts)
        return Linearised(value, tuple(parts))

    def mixed(self, mixing: FloatArray) -> "Linearised":
        """Linear combinations of the quantities."""
        parts = (Dependence(np.tensordot(mixing, p.slopes, 1), p.values) for p in self.parts)
        return Linearised(mixing @ self.value, tuple(parts))

    def linked(self, link: Link) -> "Linearised":
        """From means, which are kept just inside the link's range."""
        lowest, highest = link.inverse(np.array([-np.inf, np.inf]))
        value = link.of(self.value.clip(lowest + _LEAST, highest - _ROUNDING))
        return self.chain(value, 1 / link.slope(value))

    def means(self, link: Link) -> "Linearised":
        """From values on the link's scale."""
        with np.errstate(over="ignore"):
            return self.chain(link.inverse(self.value), link.slope(self.value))

    def log_means(self, link: Link) -> "Linearised":
        """From values on the link's scale; directly where that keeps small means exact."""
        if link == LOGIT:
            return self.chain(log_expit(self.value), expit(-self.value))
        return self if link == LOG else self.means(link).linked(LOG)

    def __getitem__(self, quantities: slice) -> "Linearised":
        parts = (Dependence(p.slopes[quantities], p.values) for p in self.parts)
        return Linearised(self.value[quantities], tuple(parts))

    def __sub__(self, other: "Linearised") -> "Linearised":
        negated = (Dependence(-p.slopes, p.values) for p in other.parts)
        return Linearised(self.value - other.value, (*self.parts, *negated))


def from_link(link: Link, linked: FloatArray) -> FloatArray:
    """A limit that is too far to hold comes back infinite."""
    with np.errstate(over="ignore"):
        return np.asarray(link.inverse(linked))


def blocks_of(n_rows: int, size: int) -> Iterator[slice]:
    """At least one, so that results for no rows have their shapes."""
    return (slice(start, start + size) for start in range(0, max(n_rows, 1), size))


def take(values: Values, rows: Any) -> dict[str, FloatArray]:
    return {name: column[rows] for name, column in values.items()}
