"""The rows of the likelihood: one for each interval in which a person is at risk."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ssanova.algebra import BlockMatrix, Gradients, Layout
from ssanova.arrays import FloatArray, IntArray
from ssanova.losses import Loss, RowBlock
from ssanova.losses.loss import Cut
from ssanova.survival.grid import Clock, Grid, SplitDesign
from ssanova.survival.hazard import LATE
from ssanova.survival.intervals import CENSORED, entry_times
from ssanova.table import Table

# Of 8 bytes, kept for each person in each interval: place, response, count, weight and offset.
_NUMBERS_A_CELL = 5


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

    def gram(self, weights: FloatArray) -> BlockMatrix:
        return self._grid.gram(self._on_grid(weights[None])[0])

    def unit_scores(self, residuals: FloatArray) -> Gradients:
        return self._grid.scores(self._on_grid(residuals * self.table.counts) / self.units.counts)

    def _on_grid(self, vectors: FloatArray) -> FloatArray:
        """With zeros where a person is not at risk."""
        arrays = np.zeros((len(vectors), *self._grid.shape))
        for array, vector in zip(arrays, vectors, strict=True):
            array.ravel()[self._cells] = vector
        return arrays


def _cut(clock: Clock, layout: Layout, people: Table) -> Iterator[RowBlock]:
    split = SplitDesign(layout, clock)
    return (RiskSets(split, block) for block in people.split(clock.block_people))


@dataclass(frozen=True, eq=False)
class IntervalLoss(Loss):
    """Each person is a row in every interval at risk."""

    clock: Clock

    @property
    def cut(self) -> Cut:
        return partial(_cut, self.clock, self.layout)

    @property
    def numbers_a_row(self) -> int:
        return super().numbers_a_row + _NUMBERS_A_CELL * len(self.clock.intervals)
