"""Each response's loss C(y, f), with its derivatives in f. Functions are (logits, rows)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betaln

from ssanova.arrays import FloatArray
from ssanova.table import Table


@dataclass(frozen=True)
class Derivatives:
    """Of one copy of each row, unweighted."""

    loss: FloatArray
    residual: FloatArray  # −∂C/∂f
    weight: Callable[[int, int], FloatArray]  # ∂²C/∂f_a∂f_b, which is negative where a ≠ b


class Family(ABC):
    name: ClassVar[str]
    has_dispersion: ClassVar[bool] = False  # if so, the loss is half the deviance
    is_quadratic: ClassVar[bool] = False
    stated_loss: ClassVar[float] = 1.0  # λ and criteria are stated for this multiple of the loss

    @property
    def n_logits(self) -> int:
        return 1

    @abstractmethod
    def derivatives(self, f: FloatArray, table: Table) -> Derivatives: ...

    def shift(self, offset: FloatArray) -> FloatArray:
        """What the formula's offset adds to the functions."""
        return offset

    def link(self, mean: FloatArray) -> FloatArray:
        return np.log(mean)

    def mean(self, f: FloatArray) -> FloatArray:
        return np.exp(f)

    def observed(self, table: Table) -> FloatArray:
        """The response, as what `mean` estimates."""
        return table.response[None]

    def leave_out_products(self, table: Table, derivatives: Derivatives) -> FloatArray:
        """Σ over rows of what leverage multiplies in the loss of a row left out: (k, k)."""
        return derivatives.residual * table.mass @ derivatives.residual.T


def log_softmax(scores: FloatArray) -> FloatArray:
    """Over the first axis."""
    shifted: FloatArray = scores - scores.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted


def log_probabilities(f: FloatArray) -> FloatArray:
    """Of the baseline class, and then of each logit's."""
    return log_softmax(np.concatenate([np.zeros((1, *f.shape[1:])), f]))


@dataclass(frozen=True)
class Multinomial(Family):
    """`codes` are the classes' in the response: the baseline's, then each logit's."""

    name = "polychotomous"
    codes: tuple[int, ...]
    reference: int  # an offset raises every class's odds against this one

    @property
    def n_logits(self) -> int:
        return len(self.codes) - 1

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        log_p, y = log_probabilities(f), self.observed(table)
        p = np.exp(log_p[1:])
        loss = -log_p[0] - (y * f).sum(axis=0)
        return Derivatives(loss, y - p, lambda a, b: p[a] * ((a == b) - p[b]))

    def shift(self, offset: FloatArray) -> FloatArray:
        if self.reference == self.codes[0]:
            return offset
        return np.outer(np.equal(self.codes[1:], self.reference), -offset)

    def link(self, mean: FloatArray) -> FloatArray:
        # A fold of cross-validation may lack a class.
        return np.asarray(np.log(mean.clip(1e-9) / max(1 - mean.sum(), 1e-9)))

    def mean(self, f: FloatArray) -> FloatArray:
        return np.exp(log_probabilities(f)[1:])

    def observed(self, table: Table) -> FloatArray:
        return np.equal.outer(self.codes[1:], table.response).astype(np.float64)

    def leave_out_products(self, table: Table, derivatives: Derivatives) -> FloatArray:
        return derivatives.residual * table.mass @ self.observed(table).T


@dataclass(frozen=True)
class Binomial(Multinomial):
    """Successes out of the role "trials", or out of one."""

    name = "binomial"
    codes: tuple[int, ...] = (0, 1)
    reference: int = 0

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        single = super().derivatives(f, table)
        if (trials := table.roles.get("trials")) is None:
            return single
        return Derivatives(
            single.loss * trials,
            single.residual * trials,
            lambda a, b: single.weight(a, b) * trials,
        )

    def observed(self, table: Table) -> FloatArray:
        return table.response[None] / table.trials

    def leave_out_products(self, table: Table, derivatives: Derivatives) -> FloatArray:
        # One trial is left out, not the row: each success contributes 1 − p.
        successes, proportion = table.response, self.observed(table)
        failure = 1 - proportion + derivatives.residual / table.trials
        return failure * table.mass @ successes[:, None]


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    has_dispersion = True
    is_quadratic = True
    stated_loss = 2.0

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        residual = table.response - f
        return Derivatives(residual[0] ** 2 / 2, residual, lambda *_: np.ones(len(table)))

    def link(self, mean: FloatArray) -> FloatArray:
        return mean

    def mean(self, f: FloatArray) -> FloatArray:
        return f


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        y, mean = table.response, np.exp(f)
        # Half the deviance: without its constant the loss of large counts drowns its own changes.
        loss = mean[0] - y + y * (np.log(np.maximum(y, 1e-300)) - f[0])
        return Derivatives(loss, y - mean, lambda *_: mean[0])


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Variance μ + μ²/shape."""

    name = "negative_binomial"
    shape: float = 1.0

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        y, shape = table.response, self.shape
        log_odds = f[0] - np.log(shape)
        # Both are found directly, since 1 − p loses all its digits where counts are large.
        excess = np.log1p(np.exp(-np.abs(log_odds)))
        log_p, log_q = np.minimum(log_odds, 0) - excess, np.minimum(-log_odds, 0) - excess
        p, q = np.exp(log_p), np.exp(log_q)
        loss, weight = -y * log_p - shape * log_q, (y + shape) * p * q
        return Derivatives(loss, (y * q - shape * p)[None], lambda *_: weight)

    def normaliser(self, y: FloatArray) -> FloatArray:
        """The part of the negative log-likelihood that f does not enter."""
        return np.asarray(betaln(y + 1, self.shape) + np.log(y + self.shape))


@dataclass(frozen=True)
class Gamma(Family):
    name = "gamma"
    has_dispersion = True

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        log_ratio = np.log(table.response) - f
        residual = np.expm1(log_ratio)
        return Derivatives((residual - log_ratio)[0], residual, lambda *_: np.ones(len(table)))


@dataclass(frozen=True)
class InverseGaussian(Family):
    name = "inverse_gaussian"
    has_dispersion = True

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        y, reciprocal = table.response, np.exp(-f)
        excess = y * reciprocal - 1
        # The expected weight: the observed one is negative where y < μ/2.
        return Derivatives(excess[0] ** 2 / (2 * y), excess * reciprocal, lambda *_: reciprocal[0])
