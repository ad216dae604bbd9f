"""Predicted risks against censored follow-up: calibration, and scores weighted for censoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.inference.calibration import bin_predictions, wilson
from ssanova.inference.margins import normal_multiplier
from ssanova.survival.intervals import CENSORED, entry_times
from ssanova.survival.validation import (
    aalen_johansen,
    area_under_curve,
    causes_by,
    censoring_weights,
    concordance,
)
from ssanova.table import Table


@dataclass(frozen=True)
class CensoredOutcomes:
    """People free of events at `start`, and their predicted `risks`: (causes, people)."""

    labels: Sequence[Any]
    people: Table
    risks: FloatArray
    start: float
    horizon: float
    is_probability = True

    def calibration(self, bins: int, level: float) -> pd.DataFrame:
        self._check_reach(self.people)
        multiplier, found = normal_multiplier(level), []
        for cause, (label, risks) in enumerate(zip(self.labels, self.risks, strict=True)):
            places = bin_predictions(risks, self.people.mass, bins)
            for members in np.split(places.argsort(), np.bincount(places).cumsum()[:-1]):
                people = self.people.take(members)
                predicted = np.average(risks[members], weights=people.mass)
                share, effective = self._observed(people, cause)
                limits = wilson(np.array(share), np.array(effective), multiplier)
                found.append((label, predicted, share, *map(float, limits), len(people)))
        return pd.DataFrame(
            found, columns=["class", "predicted", "observed", "lower", "upper", "n"]
        )

    def scores(self) -> pd.DataFrame:
        """Of those observed from the start, weighted so that the known stand for the censored."""
        is_present = entry_times(self.people) <= self.start
        people = self.people.take(is_present)
        self._check_reach(people)
        happened = causes_by(people, len(self.labels), self.horizon)
        inverse = censoring_weights(people, self.horizon)
        weights, of_cases = people.weights * inverse, inverse * happened.any(axis=0)
        risks, mean = self.risks[:, is_present], partial(np.average, axis=1, weights=weights)
        pairs = zip(risks, happened, strict=True)
        return pd.DataFrame(
            {
                "class": self.labels,
                "brier": mean((happened - risks) ** 2),
                "null_brier": mean((happened - mean(happened)[:, None]) ** 2),
                "auc": [area_under_curve(*pair, weights) for pair in pairs],
                "concordance": [
                    concordance(risk, people, cause, of_cases) for cause, risk in enumerate(risks)
                ],
                "events": happened.sum(axis=1),
                "n": len(people),
            }
        )

    def _observed(self, people: Table, cause: int) -> tuple[float, float]:
        """The incidence, and the size of an uncensored sample that would tell it as well."""
        if not self._is_reached(people):
            return np.nan, np.nan
        observed = aalen_johansen(people, len(self.labels), self.start, self.horizon)
        share, variance = min(observed.incidence[cause], 1.0), observed.variance[cause]
        if 0 < share < 1 - 1e-9 and variance > 0:
            return share, share * (1 - share) / variance
        known = people.mass * censoring_weights(people, self.horizon)
        return share, known.sum() ** 2 / (known @ known)

    def _is_reached(self, people: Table) -> bool:
        """Whether anyone is followed to the horizon, or else the last all had events."""
        time = people.roles["time"]
        if not len(time):
            return False
        is_last = time == time.max()
        return bool(time.max() >= self.horizon or (people.response[is_last] != CENSORED).all())

    def _check_reach(self, people: Table) -> None:
        if not self._is_reached(people):
            raise DataError(
                f"none of these rows is followed from {self.start:g} to the horizon, "
                f"{self.horizon:g}; choose an earlier horizon, or after delayed entry a later start"
            )
