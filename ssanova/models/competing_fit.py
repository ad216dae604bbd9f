"""The result of `competing_risks`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames import NewRows, Schema, read_new
from ssanova.models.competing_time import without_time
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.summary import SummaryText
from ssanova.survival.grid import Clock, Grid, SplitDesign
from ssanova.survival.hazard import DiscreteHazard
from ssanova.survival.incidence import Incidence
from ssanova.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompetingRisksFit(LikelihoodFit):
    """The result of `competing_risks`."""

    time: str
    entry: str | None
    censored: Any
    clock: Clock
    class_mass: FloatArray  # the weighted number of events of each cause

    @property
    def classes(self) -> list[Any]:
        """The causes, as in the data."""
        return list(self.schema.response.levels)

    def cumulative_incidence(self, new: Any, horizon: Any) -> pd.DataFrame:
        rows = read_new(self._person_schema, new)
        self._warn_if_outside(rows.values)
        edges = self.clock.intervals.edges
        if not edges[0] <= horizon <= edges[-1]:
            raise DataError(
                f"horizon {horizon} is outside follow-up, {edges[0]:g} to {edges[-1]:g}"
            )
        risks = np.hstack([each.probabilities[1:] for each in self._incidences(rows, horizon)])
        return pd.DataFrame(rows.expand(risks.T), rows.index, pd.Index(self.classes))

    def _incidences(self, rows: NewRows, horizon: float) -> Iterator[Incidence]:
        split, intervals = SplitDesign(self.estimate.design, self.clock), self.clock.intervals
        ones = np.ones(len(rows.offset))
        for people in Table(rows.values, ones, ones, ones, rows.offset).split(1000):
            logits = Grid(split, people).predict(self._mixing @ self.estimate.coefficients)
            logits += people.offset + np.log(intervals.widths)[:, None]
            yield Incidence(logits, intervals.shares(np.zeros(1), np.full(len(people), horizon)))

    @cached_property
    def _person_schema(self) -> Schema:
        return without_time(self.schema, self.clock)

    @property
    def _codes(self) -> tuple[int, ...]:
        assert isinstance(self.estimate.family, DiscreteHazard)
        return self.estimate.family.codes[1:]

    @property
    def _logit_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes[code] for code in self._codes)

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes)

    @property
    def _mixing(self) -> FloatArray:
        return np.eye(len(self.classes))[:, self._codes]

    def _summary(self) -> SummaryText:
        edges, sizes = self.clock.intervals.edges, zip(self.classes, self.class_mass, strict=True)
        events = ", ".join(f"{label} ({mass:,.0f})" for label, mass in sizes)
        lines = [
            f"events: {events}; censored: {abs(self.n - self.class_mass.sum()):,.0f}",
            f"follow-up: {self.time} from {edges[0]:g} to {edges[-1]:g}, "
            f"in {len(edges) - 1} interval{'s' * (len(edges) > 2)}",
        ]
        return self._summary_of("Competing risks model", lines)
