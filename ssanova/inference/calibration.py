"""Predictions against what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames import NewRows
from ssanova.inference.estimand import Estimand
from ssanova.inference.margins import normal_multiplier

# From what was observed and what was predicted: each row's, by the name of their mean.
Losses = Callable[[FloatArray, FloatArray], dict[str, FloatArray]]


@dataclass(frozen=True)
class Outcomes:
    """`predicted` and `observed` are (labels, rows), and for trials are proportions."""

    labels: Sequence[Any]
    predicted: FloatArray
    observed: FloatArray
    counts: FloatArray  # how many observations each row holds
    weights: FloatArray  # positive
    losses: Losses
    is_probability: bool
    is_count: bool
    dispersion: float = 1.0  # of counts or trials

    @staticmethod
    def of(
        rows: NewRows,
        labels: Sequence[Any],
        predicted: FloatArray,
        observed: FloatArray,
        losses: Losses,
        is_probability: bool,
        is_count: bool = False,
    ) -> "Outcomes":
        """With the rows' roles "trials" and "weights". Rows of no weight are left out."""
        ones = np.ones(len(rows.offset))
        counts, weights = rows.roles.get("trials", ones), rows.roles.get("weights", ones)
        kept = weights > 0
        relative = weights[kept] / weights.max()
        arrays = predicted[:, kept], observed[:, kept], counts[kept], relative
        return Outcomes(labels, *arrays, losses, is_probability, is_count)

    def scores(self) -> "pd.Series[float]":
        losses, mass = self.losses(self.observed, self.predicted), self.counts * self.weights
        means = {name: np.average(rows, weights=mass) for name, rows in losses.items()}
        return pd.Series({**means, "n": self.counts.sum()})

    def calibration(self, bins: int, level: float) -> pd.DataFrame:
        """`class`, `predicted`, `observed`, `lower`, `upper`, `n`, in bins of equal weight."""
        multiplier, mass = normal_multiplier(level), self.counts * self.weights
        frames = []
        for label, predicted, observed in zip(
            self.labels, self.predicted, self.observed, strict=True
        ):
            places = bin_predictions(predicted, mass, bins)
            total = np.bincount(places, mass)
            mean = np.bincount(places, mass * observed) / total
            effective = total**2 / np.bincount(places, mass * self.weights)  # Kish's
            if self.is_probability:
                lower, upper = wilson(mean, effective / self._inflation(places), multiplier)
            else:
                spread = np.bincount(places, mass * (observed - mean[places]) ** 2) / total
                df = np.where(effective > 1 + 1e-9, effective - 1, np.nan)
                margin = stdtrit(df, ndtr(multiplier)) * np.sqrt(spread / df)
                lower, upper = mean - margin, mean + margin
            if self.is_count:
                # Few events say little of their spread: Poisson's score interval is the least.
                pull = multiplier**2 * self.dispersion / effective
                margin = np.sqrt(pull * mean + pull**2 / 4)
                lower = np.fmin(lower, mean + pull / 2 - margin).clip(0)
                upper = np.fmax(upper, mean + pull / 2 + margin)
            columns = {
                "class": label,
                "predicted": np.bincount(places, mass * predicted) / total,
                "observed": mean,
                "lower": lower,
                "upper": upper,
                "n": np.rint(np.bincount(places, self.counts)).astype(np.int64),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def _inflation(self, places: Any) -> FloatArray:
        """Each bin's dispersion. A row's is at most its trials."""
        squares = self.counts * self.weights**2
        inflated = squares * np.minimum(self.dispersion, self.counts)
        return np.asarray(np.bincount(places, inflated) / np.bincount(places, squares))


def calibration(
    estimand: Estimand,
    new: Any,
    bins: int = 10,
    *,
    level: float = 0.95,
    weights: Any = None,
) -> pd.DataFrame:
    """Observed against predicted, in bins of the prediction, for each class.

    Parameters
    ----------
    new : DataFrame
        With the response. Incomplete rows are left out.
    bins : int
        They hold equal shares of the rows; tied predictions make fewer.
    level : float
    weights : column or array, optional
        Relative weights of the rows.

    Returns
    -------
    DataFrame
        `class`, `predicted`, `observed` with its `lower` and `upper`, and `n`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
    >>> fit.calibration(people[::2], bins=5).shape
    (10, 6)
    """
    return estimand.outcomes(new, weights).calibration(bins, level)


def evaluate(estimand: Estimand, new: Any, *, weights: Any = None) -> "pd.Series[float]":
    """Mean scores on rows with their response, lower being better, and their number `n`.

    For probabilities they are `log_loss` and `brier` (summed over the classes, and halved if
    there are two, as is usual); for means, `deviance` and `squared_error`.

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.wesdr()
    >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
    >>> list(fit.evaluate(people[::2]).index)
    ['log_loss', 'brier', 'n']
    """
    scores: pd.Series[float] = estimand.outcomes(new, weights).scores()
    return scores


def wilson(mean: FloatArray, n: FloatArray, multiplier: float) -> tuple[FloatArray, FloatArray]:
    """Wilson's interval for a proportion, which stays open in a bin without events."""
    pull = multiplier**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * (mean * (1 - mean)).clip(0) + pull**2 / 4) / (1 + pull)
    return (centre - margin).clip(0, mean), (centre + margin).clip(mean, 1)


def bin_predictions(predicted: FloatArray, mass: FloatArray, bins: int) -> Any:
    """Equal predictions share a bin, and no bin is empty."""
    if not isinstance(bins, Integral) or bins < 1:
        raise DataError(f"bins must be a whole number from 1, such as 10, not {bins!r}")
    distinct = np.unique(predicted, return_inverse=True)[1]
    shares = np.bincount(distinct, mass) / mass.sum()
    middles = np.cumsum(shares) - shares / 2
    return np.unique(np.floor(middles * bins), return_inverse=True)[1][distinct]
