"""Cut follow-up into intervals, and find how much of each one a person was at risk for."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.measure import Measure
from ssanova.table import Source, Table

CENSORED = -1
_USUAL_NUMBER = 20
# Odds are in proportion to width only for small risks. At this mean risk, bias is under 0.005.
_SMALL_RISK = 0.1
_MOST_REFINEMENT = 3
# Times this close, as a share of the last one, differ by rounding error alone.
_SAME_TIME = 1e-10
# Hazards change fastest at the start, where this power makes the first of 20 intervals 0.4 as long.
_EARLY_DETAIL = 1.3
# A smaller share of the events at the origin is spread over the first interval.
_LEAST_HEAP = 0.005


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each interval holds its right edge, and the first its left edge too.

    Events heaped at the origin get a first interval of no length, which counts as `instant` wide.
    """

    edges: FloatArray
    instant: float = 0.0

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def widths(self) -> FloatArray:
        widths = np.diff(self.edges)
        widths[0] += self.instant
        return widths

    @property
    def midpoints(self) -> FloatArray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def slack(self) -> float:
        return _SAME_TIME * float(self.edges[-1])

    def shares(self, start: FloatArray, stop: FloatArray) -> FloatArray:
        """The part of each interval that lies between the two times: (intervals, people)."""
        overlap = np.minimum(stop, self.edges[1:, None]) - np.maximum(start, self.edges[:-1, None])
        overlap[0] += self.instant * (start <= self.edges[0] + self.slack)
        return np.asarray(overlap.clip(0) / self.widths[:, None])

    def span(self, people: Table) -> tuple[IntArray, IntArray]:
        """The first and the last interval in which each person is at risk."""
        inner, entry = self.edges[1:-1], entry_times(people)
        first = inner.searchsorted(entry + self.slack) * (entry > self.edges[0] + self.slack)
        return first, np.maximum(first, inner.searchsorted(people.roles["time"] - self.slack))

    def life_table(self, source: Source[Table]) -> tuple[FloatArray, FloatArray]:
        """The mass of the events in each interval, and their share of those at risk in it."""

        def masses(people: Table) -> FloatArray:
            (first, last), mass, size = self.span(people), people.mass, len(self)
            events = np.bincount(last, mass * (people.response != CENSORED), size)
            changes = np.bincount(first, mass, size + 1) - np.bincount(last + 1, mass, size + 1)
            return np.array([events, changes.cumsum()[:-1]])

        events, at_risk = source.reduce(masses)
        return events, events / np.maximum(at_risk, np.maximum(events, 1e-300))


def entry_times(people: Table) -> FloatArray:
    return people.roles.get("entry", np.broadcast_to(0.0, len(people)))


def choose_intervals(source: Source[Table], exits: Measure, most: int | None) -> Intervals:
    """At most `most`; by default the usual number, or more where risks in them would be large."""
    intervals = _place(source, exits, most or _USUAL_NUMBER)
    events, hazards = intervals.life_table(source)
    factor = min(float(hazards @ events / events.sum()) / _SMALL_RISK, _MOST_REFINEMENT)
    return (
        intervals if most or factor <= 1 else _place(source, exits, round(factor * _USUAL_NUMBER))
    )


def _place(source: Source[Table], exits: Measure, most: int) -> Intervals:
    """Edges at exit times, so that tied events end an interval and are never split.

    No interval gets a large part of the events, where the hazard can be told in most detail; of the
    cumulative hazard, since the rule for part-intervals needs small risks; or of the time.
    """
    origin = source.reduce(lambda people: float(entry_times(people).min()), min)
    ends = exits.lower + exits.offsets[:-1]
    is_inside = (ends > origin + _SAME_TIME * exits.upper) & (ends < exits.upper * (1 - _SAME_TIME))
    edges = np.concatenate([[origin], np.unique(ends[is_inside]), [exits.upper]])
    events, hazards = Intervals(np.append(origin, edges)).life_table(source)
    has_heap = most > 1 and events[0] > _LEAST_HEAP * events.sum()
    most -= int(has_heap)
    if len(edges) - 1 > most:
        parts = (each.cumsum() for each in (events[1:], hazards[1:], np.diff(edges)))
        progress = np.mean([part / part[-1] for part in parts if part[-1]], axis=0)
        places = progress.searchsorted((np.arange(1, most) / most) ** _EARLY_DETAIL)
        edges = edges[np.unique([0, *(places + 1), len(edges) - 1])]
    return _with_instant(source, edges) if has_heap else Intervals(edges)


def _with_instant(source: Source[Table], edges: FloatArray) -> Intervals:
    """As wide as makes the heap's rate that of the next events, so that no spline must spike."""
    intervals = Intervals(np.append(edges[0], edges))
    hazards = intervals.life_table(source)[1]
    following = 1 + int(np.argmax(hazards[1:] > 0))
    heap, later = hazards[[0, following]]
    ratio = heap * (1 - later) / (later * (1 - heap)) if 0 < later < 1 and heap < 1 else 1.0
    return Intervals(intervals.edges, float(ratio * (edges[following] - edges[0])))
