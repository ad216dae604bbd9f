"""The rows of the likelihood: one for each interval in which a person is at risk."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design import Design
from ssanova.likelihood.curvature import Curvature
from ssanova.likelihood.rows import Rows
from ssanova.survival.grid import Clock, Grid, SplitDesign
from ssanova.survival.hazard import LATE
from ssanova.survival.intervals import CENSORED, entry_times
from ssanova.table import Table

# Of 8 bytes, kept for each person in each interval: place, response, count, weight and offset.
NUMBERS_A_CELL = 5


@dataclass(frozen=True)
class _Spread(Mapping[str, FloatArray]):
    """Columns over the cells, made when they are read: the passes of a fit read none of them."""

    by_person: Mapping[str, FloatArray]
    by_interval: Mapping[str, FloatArray]
    cells: IntArray
    n_people: int

    def __getitem__(self, name: str) -> FloatArray:
        if name in self.by_interval:
            return self.by_interval[name][self.cells // self.n_people]
        return self.by_person[name][self.cells % self.n_people]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_person)

    def __len__(self) -> int:
        return len(self.by_person)


def at_risk(clock: Clock, people: Table) -> tuple[IntArray, Table]:
    """The cells at risk, as places in the flattened (intervals, people), and their rows."""
    intervals, n_people = clock.intervals, len(people)
    first, last = intervals.span(people)
    has_event = np.flatnonzero(people.response != CENSORED)
    ending = last[has_event], has_event
    exposure = intervals.shares(entry_times(people), people.roles["time"])
    exposure[ending] = 1.0
    cells = np.flatnonzero(exposure)
    interval, person = np.divmod(cells, n_people)
    is_last = interval == last[person]
    roles = {}
    if "entry" in people.roles:
        missed = (people.roles["entry"] - intervals.edges[first]) / intervals.widths[first]
        is_late = (first == last) & (people.response != CENSORED)
        roles[LATE] = (missed.clip(0, 1) * is_late)[person] * is_last
    table = Table(
        _Spread(people.values, clock.values, cells, n_people),
        np.where(is_last, people.response[person], CENSORED),
        people.counts[person] * exposure.ravel()[cells],
        people.weights[person],
        people.offset[person] + np.log(intervals.widths)[interval],
    )
    return cells, replace(table, roles=roles)


class RiskSets:
    """Some people's rows, with the products of their design, which is never formed."""

    def __init__(self, split: SplitDesign, people: Table) -> None:
        self.units, self._grid = people, Grid(split, people)
        self._cells, self.table = at_risk(split.clock, people)

    def predict(self, coefficients: FloatArray) -> FloatArray:
        everywhere = self._grid.predict(coefficients)
        return everywhere.reshape(len(coefficients), -1).take(self._cells, axis=1)

    def project(self, vectors: FloatArray) -> FloatArray:
        return self._grid.project(self._on_grid(vectors))

    def gram(self, weights: FloatArray) -> Curvature:
        return self._grid.gram(self._on_grid(weights[None])[0])

    def by_unit(self, vectors: FloatArray, coefficients: FloatArray) -> FloatArray:
        arrays = self._on_grid(vectors * self.table.counts) / self.units.counts
        return self._grid.by_person(arrays, coefficients)

    def _on_grid(self, vectors: FloatArray) -> FloatArray:
        """With zeros where a person is not at risk."""
        arrays = np.zeros((len(vectors), *self._grid.shape))
        for array, vector in zip(arrays, vectors, strict=True):
            array.ravel()[self._cells] = vector
        return arrays


def bind_risk_sets(clock: Clock, design: Design, people: Table) -> Iterator[Rows]:
    split = SplitDesign(design, clock)
    return (RiskSets(split, block) for block in people.split(clock.block_people))
