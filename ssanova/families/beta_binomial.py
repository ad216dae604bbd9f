"""Successes whose chance varies between rows, which multiplies their variance by a dispersion."""

from typing import Any

import numpy as np
from scipy.special import betainc, expit, log_expit, softmax

from ssanova.arrays import FloatArray

# Nodes of the trapezoid rule, in deviations of a logit. Their gaps widen into its long tails.
_STEPS = np.linspace(-4, 4, 65)[:, None]
_BLOCK_ROWS = 4096
_LEAST = 1e-9


def chance_shapes(mean: FloatArray, dispersion: float, trials: Any) -> FloatArray:
    """Of the chance's beta distribution. A row's dispersion can be at most its trials."""
    size = np.maximum((trials - dispersion) / (dispersion - 1), _LEAST)
    return np.array([mean * size, (1 - mean) * size]).clip(1e-100)


def beta_binomial_tails(y: FloatArray, shapes: FloatArray, trials: Any) -> FloatArray:
    """At most y succeed when the chance is below the (y + 1)th of `trials` uniform numbers."""
    order = np.array([y + 1, np.maximum(trials - y, 1)])
    # The integral is over the narrower of the two, across which the other's tails are smooth.
    is_swapped = (1 / shapes).sum(axis=0) < (1 / order).sum(axis=0)
    pairs = np.where(is_swapped, [shapes, order], [order, shapes])
    blocks = np.array_split(pairs, len(y) // _BLOCK_ROWS + 1, axis=2)
    tails = np.hstack([_mean_tails(*block) for block in blocks])
    return np.where(y >= trials, [[1.0], [0.0]], np.where(is_swapped, tails[::-1], tails))


def _mean_tails(narrow: FloatArray, wide: FloatArray) -> FloatArray:
    """The chances that a draw from the wide beta is below one from the narrow, and above it."""
    (a, b), (c, d) = narrow, wide
    logits = np.log(a / b) + np.sqrt(1 / a + 1 / b) * np.sinh(_STEPS)
    log_density = a * log_expit(logits) + b * log_expit(-logits)
    weights = softmax(log_density + np.log(np.cosh(_STEPS)), axis=0)
    tails = [betainc(c, d, expit(logits)), betainc(d, c, expit(-logits))]
    return np.asarray(np.sum(weights * tails, axis=1))
