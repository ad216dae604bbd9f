"""Cut follow-up into intervals, and find how much of each one a person was at risk for."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.measure import Measure
from ssanova.table import Source, Table

CENSORED = -1
# Times this close, as a share of the last one, differ by rounding error alone.
_SAME_TIME = 1e-10
# Hazards change fastest at the start, where this power makes the first of 20 intervals 0.4 as long.
_EARLY_DETAIL = 1.3


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each interval holds its right edge, and the first its left edge too."""

    edges: FloatArray

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def widths(self) -> FloatArray:
        return np.diff(self.edges)

    @property
    def midpoints(self) -> FloatArray:
        return self.edges[:-1] + self.widths / 2

    @property
    def slack(self) -> float:
        return _SAME_TIME * float(self.edges[-1])

    def shares(self, start: FloatArray, stop: FloatArray) -> FloatArray:
        """The part of each interval that lies between the two times: (intervals, people)."""
        overlap = np.minimum(stop, self.edges[1:, None]) - np.maximum(start, self.edges[:-1, None])
        return np.asarray(overlap.clip(0) / self.widths[:, None])

    def span(self, people: Table) -> tuple[IntArray, IntArray]:
        """The first and the last interval in which each person is at risk."""
        inner = self.edges[1:-1]
        first = inner.searchsorted(entry_times(people) + self.slack)
        return first, np.maximum(first, inner.searchsorted(people.roles["time"] - self.slack))

    def life_table(self, people: Table) -> FloatArray:
        """The mass of the events in each interval, and of those at risk in any part of it."""
        first, last = self.span(people)
        mass, size = people.mass, len(self)
        events = np.bincount(last, mass * (people.response != CENSORED), size)
        changes = np.bincount(first, mass, size + 1) - np.bincount(last + 1, mass, size + 1)
        return np.array([events, changes.cumsum()[:-1]])


def entry_times(people: Table) -> FloatArray:
    return people.roles.get("entry", np.broadcast_to(0.0, len(people)))


def choose_intervals(source: Source[Table], exits: Measure, most: int) -> Intervals:
    """Edges at exit times, so that tied events end an interval and are never split.

    No interval gets a large part of the events, where the hazard can be told in most detail; of the
    cumulative hazard, since the rule for part-intervals needs small risks; or of the time.
    """
    origin = source.reduce(lambda people: float(entry_times(people).min()), min)
    ends = exits.lower + exits.offsets[:-1]
    is_inside = (ends > origin + _SAME_TIME * exits.upper) & (ends < exits.upper * (1 - _SAME_TIME))
    finest = Intervals(np.concatenate([[origin], np.unique(ends[is_inside]), [exits.upper]]))
    if len(finest) <= most:
        return finest
    events, at_risk = source.reduce(finest.life_table)
    hazards = events / np.maximum(at_risk, np.maximum(events, 1e-300))
    progress = np.mean([each.cumsum() / each.sum() for each in (events, hazards, finest.widths)], 0)
    places = progress.searchsorted((np.arange(1, most) / most) ** _EARLY_DETAIL)
    return Intervals(finest.edges[np.unique([0, *(places + 1), len(finest)])])
