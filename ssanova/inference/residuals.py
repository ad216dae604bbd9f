"""Residuals of each regression family."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ssanova.arrays import FloatArray
from ssanova.likelihood import families

_LEAST_TAIL = 1e-300


@dataclass(frozen=True)
class Fitted:
    """Responses with their fitted distributions. For trials, `y` and `mean` are proportions."""

    family: families.Family
    dispersion: float
    y: FloatArray
    mean: FloatArray
    trials: FloatArray | int

    def variance(self) -> FloatArray:
        """Without the dispersion."""
        mean = self.mean
        match self.family:
            case families.Binomial():
                return mean * (1 - mean) / self.trials
            case families.NegativeBinomial(shape=shape):
                return mean + mean**2 / shape
        powers = {"gaussian": 0, "poisson": 1, "gamma": 2, "inverse_gaussian": 3}
        return mean ** powers[self.family.name]

    def deviance(self) -> FloatArray:
        """Each row's, without the dispersion."""
        y, mean = self.y, self.mean
        match self.family:
            case families.Binomial():
                half = self.trials * (special.kl_div(y, mean) + special.kl_div(1 - y, 1 - mean))
            case families.Poisson():
                half = special.kl_div(y, mean)
            case families.NegativeBinomial(shape=shape):
                half = special.kl_div(y, mean) - special.kl_div(y + shape, mean + shape)
            case families.Gamma():
                half = special.kl_div(1, y / mean)
            case families.InverseGaussian():
                half = (y / mean - 1) ** 2 / (2 * y)
            case _:
                half = (y - mean) ** 2 / 2
        return np.asarray(2 * half).clip(0)

    def residuals(self, generator: np.random.Generator) -> dict[str, FloatArray]:
        error = self.y - self.mean
        return {
            "fitted": self.mean,
            "response": error,
            "pearson": error / np.sqrt(self.variance().clip(_LEAST_TAIL)),
            "deviance": np.sign(error) * np.sqrt(self.deviance()),
            "quantile": self._quantile(generator),
        }

    def _quantile(self, generator: np.random.Generator) -> FloatArray:
        """Dunn and Smyth's: standard normal if the model is right, counts being jittered."""
        if self.family.is_quadratic:
            return np.asarray((self.y - self.mean) / self.dispersion**0.5)
        y = self.y if self.family.has_dispersion else np.rint(self.y * self.trials)
        tails = self._tails(y)
        if not self.family.has_dispersion:
            before = np.where(y > 0, self._tails((y - 1).clip(0)), [[0.0], [1.0]])
            tails += generator.random(len(self.y)) * (before - tails)
        below, above = special.ndtri(tails.clip(_LEAST_TAIL, 1))
        return np.asarray(np.where(below < 0, below, -above))

    def _tails(self, y: FloatArray) -> FloatArray:
        """P(Y ≤ y) and P(Y > y), each computed apart so that neither loses a far outlier."""
        mean, dispersion = self.mean, self.dispersion
        match self.family:
            case families.Binomial():
                return _beta_tails(y + 1, (self.trials - y).clip(_LEAST_TAIL), mean)
            case families.NegativeBinomial(shape=shape):
                return _beta_tails(y + 1, np.full_like(y, shape), mean / (mean + shape))
            case families.Poisson():
                return np.array([special.gammaincc(y + 1, mean), special.gammainc(y + 1, mean)])
            case families.Gamma():
                gamma = 1 / dispersion, y / (mean * dispersion)
                return np.array([special.gammainc(*gamma), special.gammaincc(*gamma)])
        root = 1 / np.sqrt(dispersion * y)
        mirrored = np.exp(2 / (dispersion * mean) + special.log_ndtr(-root * (y / mean + 1)))
        standard = root * (y / mean - 1)
        return np.array([special.ndtr(standard) + mirrored, special.ndtr(-standard) - mirrored])


def _beta_tails(a: FloatArray, b: FloatArray, x: FloatArray) -> FloatArray:
    return np.array([special.betainc(b, a, 1 - x), special.betainc(a, b, x)])
