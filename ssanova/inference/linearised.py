"""Values with their Jacobian in the coefficients, which is all that intervals need of a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, log_expit, logit

from ssanova.arrays import FloatArray
from ssanova.design.design import Values

_LEAST = 1e-300
_MOST_PROBABLE = 1 - 1e-16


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

    def __sub__(self, other: "Linearised") -> "Linearised":
        negated = (Dependence(-p.slopes, p.values) for p in other.parts)
        return Linearised(self.value - other.value, (*self.parts, *negated))


@dataclass(frozen=True)
class Link:
    """The scale on which errors are about normal, and intervals symmetric."""

    name: Literal["identity", "log", "logit"]

    def of(self, mean: Linearised) -> Linearised:
        if self.name == "identity":
            return mean
        value = mean.value.clip(_LEAST, _MOST_PROBABLE if self.name == "logit" else None)
        if self.name == "log":
            return mean.chain(np.log(value), 1 / value)
        return mean.chain(logit(value), 1 / (value * (1 - value)))

    def inverse(self, linked: FloatArray) -> FloatArray:
        if self.name == "identity":
            return linked
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(linked) if self.name == "log" else expit(linked))

    def mean(self, linked: Linearised) -> Linearised:
        if self.name == "identity":
            return linked
        mean = self.inverse(linked.value)
        return linked.chain(mean, mean if self.name == "log" else mean * expit(-linked.value))

    def log_mean(self, linked: Linearised) -> Linearised:
        if self.name == "logit":
            return linked.chain(log_expit(linked.value), expit(-linked.value))
        return linked if self.name == "log" else LOG.of(linked)


IDENTITY, LOG, LOGIT = Link("identity"), Link("log"), Link("logit")


@dataclass(frozen=True)
class Estimand:
    """What a model estimates for a row: probabilities, a mean, cumulative incidences.

    `linked(values, offset)` gives them on the link's scale; `link.of` takes means there.
    """

    labels: tuple[Any, ...]
    link: Link
    linked: Callable[[Values, FloatArray], Linearised]
    reference: int | None = None  # odds are against this quantity; else against each's complement


def blocks_of(n_rows: int, size: int) -> Iterator[slice]:
    """At least one, so that results for no rows have their shapes."""
    return (slice(start, start + size) for start in range(0, max(n_rows, 1), size))


def take(values: Values, rows: Any) -> dict[str, FloatArray]:
    return {name: column[rows] for name, column in values.items()}
