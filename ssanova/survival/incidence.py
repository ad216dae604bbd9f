"""Cumulative incidence from the logits of every interval, the hazards being constant within one."""

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.families.multinomial import log_softmax


class Incidence:
    """`logits` are (causes, intervals, people); `shares` say how much of each interval counts.

    `probabilities` are (1 + causes, people): of no event, and then of each cause.
    """

    def __init__(self, logits: FloatArray, shares: FloatArray) -> None:
        log_split = log_softmax(logits)
        log_odds = logits[0] - log_split[0]
        whole_hazard = np.logaddexp(0, log_odds)
        self._shares, self._split = shares, np.exp(log_split)
        self._risk = -np.expm1(-whole_hazard)
        hazard = shares * whole_hazard
        so_far = hazard.cumsum(axis=0)
        self._survival = np.exp(-so_far)
        self._ending = np.exp(hazard - so_far) * -np.expm1(-hazard)
        self._steps = self._split * self._ending
        self.probabilities = np.vstack([self._survival[-1], self._steps.sum(axis=1)])

    def derivatives(self) -> FloatArray:
        """Of `probabilities` in the logits: (1 + causes, causes, intervals, people)."""
        split, steps = self._split, self._steps
        later = steps.sum(axis=1, keepdims=True) - steps.cumsum(axis=1)
        of_survival = np.broadcast_to(-self._survival[-1], self._shares.shape)
        in_hazard = np.concatenate([of_survival[None], split * self._survival - later])
        result: FloatArray = in_hazard[:, None] * (split * self._risk * self._shares)
        result[1:] += steps[:, None] * (np.eye(len(split))[:, :, None, None] - split)
        return result
