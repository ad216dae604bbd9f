"""Predicted risks against censored follow-up: calibration, and outcomes weighted for scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames import Role, RowCheck, Schema, read_new
from ssanova.frames.cells import RowNames
from ssanova.inference.calibration import Outcomes, bin_predictions, wilson
from ssanova.inference.components import normal_multiplier
from ssanova.models.competing_time import TIME_CHECKS
from ssanova.survival.intervals import CENSORED, entry_times
from ssanova.survival.validation import (
    aalen_johansen,
    causes_by,
    censoring_weights,
)
from ssanova.table import Table

_WEIGHT_CHECK = RowCheck(
    lambda rows: rows.weights < 0,
    lambda rows, i: f"weights cannot be negative, but one is {rows.weights[i]:g}",
)


@dataclass(frozen=True)
class FollowUp:
    """People free of events at `start`, and their predicted `risks`: (causes, people)."""

    labels: Sequence[Any]
    people: Table
    risks: FloatArray
    start: float
    horizon: float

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

    def outcomes(self) -> Outcomes:
        """Of those observed from the start, weighted so that the known stand for the censored."""
        is_present = entry_times(self.people) <= self.start
        people = self.people.take(is_present)
        self._check_reach(people)
        happened = causes_by(people, len(self.labels), self.horizon) * 1.0
        weights = people.weights * censoring_weights(people, self.horizon)
        return Outcomes(
            self.labels, self.risks[:, is_present], happened, people.counts, weights, True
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


def read_follow_up(schema: Schema, new: Any, sources: Mapping[str, Any], censored: Any) -> Table:
    """The complete rows of positive weight. `sources` give the time, entry and weights."""
    roles = {name: Role(source) for name, source in sources.items()}
    rows = read_new(schema, new, response=True, roles=roles, censored=censored)
    assert rows.response is not None
    ones = np.ones(len(rows.offset))
    weights = rows.roles.get("weights", ones)
    people = Table(rows.values, rows.response, ones, weights, rows.offset, rows.roles)
    for check in (*TIME_CHECKS, _WEIGHT_CHECK):
        check.enforce(people, RowNames(rows.index, rows.complete))
    return people.take(weights > 0)
