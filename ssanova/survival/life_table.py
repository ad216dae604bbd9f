"""The events and those at risk at each event time, from which follow-up is cut into intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma

from ssanova.arrays import FloatArray, IntArray
from ssanova.kernels.measure import FEWEST_PEOPLE
from ssanova.survival.intervals import CENSORED, Intervals, entry_times
from ssanova.table import Source, Table

# Times that agree in their first 12 binary digits are tied, which bounds the table's length.
_DROPPED_BITS = 52 - 12
# With this many intervals for the cube root of the events, their error stays under the noise.
_INTERVALS_A_ROOT, _MOST_BY_DEFAULT = 2.5, 64
_FEWEST_BY_DEFAULT = 30
_MOST_MISS = 0.75  # of a standard error of the cumulative hazard


@dataclass(frozen=True, eq=False)
class _Ticks:
    """Whole numbers in the order of time, finest near the origin, whatever its unit."""

    origin: float
    end: float

    def of(self, times: FloatArray) -> IntArray:
        shares = (times - self.origin) / (self.end - self.origin) + 0.0
        return np.asarray((shares.view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS)

    def spans(self, of_events: IntArray, people: Table) -> tuple[IntArray, IntArray]:
        """Each person is at risk at `of_events[first:stop]`: after entry, and at any own event."""
        stop = of_events.searchsorted(self.of(people.roles["time"]), "right")
        if "entry" not in people.roles:
            return np.zeros_like(stop), stop
        entry = self.of(people.roles["entry"])
        first = of_events.searchsorted(entry, "right") * (entry > 0)
        return np.minimum(first, stop - (people.response != CENSORED)), stop


@dataclass(frozen=True)
class _Events:
    """By tick."""

    ticks: IntArray
    people: FloatArray
    mass: FloatArray
    earliest: FloatArray
    latest: FloatArray

    def __add__(self, other: "_Events") -> "_Events":
        return _Events(*map(np.append, vars(self).values(), vars(other).values())).gathered()

    def gathered(self) -> "_Events":
        order = self.ticks.argsort()
        starts = np.flatnonzero(np.diff(self.ticks[order], prepend=-1))
        merges = np.minimum, np.add, np.add, np.minimum, np.maximum
        pairs = zip(merges, vars(self).values(), strict=True)
        return _Events(*(merge.reduceat(column[order], starts) for merge, column in pairs))


@dataclass(frozen=True, eq=False)
class Exposure:
    """Follow-up as places from 0 to the number of intervals, m to m + 1 being interval m.

    Within an interval, places advance with the Nelson-Aalen estimate and not with time. So, as in
    Cox's likelihood, all that matters there is who is at risk when the events occur.
    """

    widths: FloatArray  # of the intervals, in time
    ticks: _Ticks
    of_events: IntArray
    places: FloatArray  # before the first event time, and after each
    of_leaving: FloatArray  # where those with an event leave: tied ones do so early, as Efron's do
    intervals_at_risk: float  # the people's mass, times the intervals that each is at risk in

    def of(self, people: Table) -> tuple[FloatArray, FloatArray]:
        """Where each person enters, and leaves."""
        first, stop = self.ticks.spans(self.of_events, people)
        is_censored = people.response == CENSORED
        leaving = np.where(is_censored, self.places[stop], self.of_leaving[stop - 1])
        return self.places[first], leaving

    def shares(self, people: Table) -> FloatArray:
        """The part of each interval for which each person is at risk: (intervals, people)."""
        (start, stop), lower = self.of(people), np.arange(len(self.widths))[:, None]
        return np.asarray((np.minimum(stop, lower + 1) - np.maximum(start, lower)).clip(0))


@dataclass(frozen=True, eq=False)
class LifeTable:
    ticks: _Ticks
    events: _Events
    at_risk: FloatArray  # the mass, at each event time

    @staticmethod
    def of(source: Source[Table], end: float) -> "LifeTable":
        ticks = _Ticks(source.reduce(lambda people: float(entry_times(people).min()), min), end)

        def events_in(people: Table) -> _Events:
            own = np.flatnonzero(people.response != CENSORED)
            times, counts = people.roles["time"][own], people.counts[own]
            mass = counts * people.weights[own]
            return _Events(ticks.of(times), counts, mass, times, times).gathered()

        events = source.reduce(events_in)

        def changes(people: Table) -> FloatArray:
            first, stop = ticks.spans(events.ticks, people)
            size = len(events.ticks) + 1
            leaving, coming = (np.bincount(each, people.mass, size) for each in (stop, first))
            return np.subtract(leaving, coming, dtype=np.float64)

        at_risk = source.reduce(changes)[:0:-1].cumsum()[::-1]
        return LifeTable(ticks, events, np.maximum(at_risk, events.mass))

    @cached_property
    def hazards(self) -> FloatArray:
        """The steps of the cumulative hazard, tied events being taken one after another."""
        people, size = self.events.people, self.at_risk * self.events.people / self.events.mass
        tied = digamma(size + 1) - digamma(size - people + 1)
        return np.asarray(np.where(people > 1, tied, 1 / size))

    def cut(self, most: int | None) -> tuple[Intervals, Exposure, FloatArray]:
        """Up to `most` intervals, the exposure to them, and the mass of the events in each."""
        events, hazards, ticks = self.events, self.hazards, self.ticks
        if most is None:
            usual = round(_INTERVALS_A_ROOT * events.people.sum() ** (1 / 3))
            most = min(max(usual, _FEWEST_BY_DEFAULT), _MOST_BY_DEFAULT)
        has_instant = most > 1 and events.ticks[0] == 0 and len(events.ticks) > 1
        first = [ticks.origin] if has_instant else self._end_of_wait()[: most - 1]
        inner = self._inner_edges(most - len(first), int(has_instant))
        edges = np.concatenate([[ticks.origin], first, inner, [ticks.end]])
        interval, widths = ticks.of(edges[1:-1]).searchsorted(events.ticks), np.diff(edges)
        totals = np.bincount(interval, hazards)
        if has_instant:  # as wide as gives it the next interval's rate, so that no curve must spike
            widths[0] = widths[1] * totals[0] / totals[1]
        steps, is_last = hazards / totals[interval], np.diff(interval, append=len(totals)) > 0
        after = np.where(is_last, interval + 1, interval[0] + steps.cumsum())
        # With this part of their step, the events are as many as the step leads one to expect.
        lived = 1 / hazards - (self.at_risk - events.mass) / events.mass
        leaving = after - steps * np.where(events.people > 1, 1 - lived.clip(0, 0.75), 0)
        cells = float(steps @ self.at_risk)
        exposure = Exposure(widths, ticks, events.ticks, np.append(0, after), leaving, cells)
        edges[-1] = _rounded_up(ticks.end, ticks.end - ticks.origin)
        intervals = Intervals(edges, float(widths[0]) * has_instant)
        return intervals, exposure, np.bincount(interval, events.mass).astype(np.float64)

    def _end_of_wait(self) -> list[float]:
        """An edge just before the first few events, if they come late: it is none of theirs."""
        so_far = self.events.people.cumsum()
        times = self.events.latest.take(
            so_far.searchsorted(range(FEWEST_PEOPLE), "right"), mode="clip"
        )
        edge = float(times.mean() - math.sqrt(FEWEST_PEOPLE) * times.std())
        is_early = (
            edge > self.ticks.origin and self.ticks.of(np.array([edge])) < self.events.ticks[0]
        )
        return [edge] if is_early and self.at_risk[0] >= FEWEST_PEOPLE else []

    def _inner_edges(self, most: int, skipped: int) -> FloatArray:
        """Each is a time that many events share, or the mean of several, and so nobody's own."""
        events = _Events(*(column[skipped:] for column in vars(self.events).values()))
        is_heap = (events.people >= FEWEST_PEOPLE) & np.isclose(
            events.earliest, events.latest, rtol=1e-10, atol=0
        )
        cuts = _cuts(events, self.hazards[skipped:], self.ticks.origin, most)
        so_far = events.people.cumsum()
        neighbours = so_far[cuts, None] + np.arange(FEWEST_PEOPLE) - FEWEST_PEOPLE // 2
        means = events.latest.take(so_far.searchsorted(neighbours), mode="clip").mean(axis=1)
        edges = np.sort(np.where(is_heap[cuts], events.latest[cuts], means))
        before = np.append(0, so_far)[events.ticks.searchsorted(self.ticks.of(edges), "right")]
        kept, reached = [], 0.0
        for edge, count in zip(edges.tolist(), before.tolist(), strict=True):
            if reached + FEWEST_PEOPLE <= count <= so_far[-1] - FEWEST_PEOPLE:
                kept.append(edge)
                reached = count
        return np.array(kept)


def _cuts(events: _Events, hazards: FloatArray, origin: float, most: int) -> IntArray:
    """The event times to cut after, so that no interval holds much of any kind of progress."""
    if len(hazards) <= most:
        return np.arange(len(hazards) - 1)
    so_far, cumulative, times = events.people.cumsum(), hazards.cumsum(), events.latest - origin
    # The error of a risk grows as the root of the events, and hazards change fastest at the start.
    kinds = np.sqrt(so_far), np.sqrt(so_far), np.log1p(so_far / FEWEST_PEOPLE), cumulative, times
    progress = np.mean([each / each[-1] for each in kinds], axis=0)
    n_even = most - most // 8
    cuts = np.unique([*progress.searchsorted(np.arange(1, n_even) / n_even + 1e-9), len(times) - 1])
    # Spikes and sudden changes then get an edge where a constant hazard misses them most.
    errors = np.sqrt(np.cumsum(hazards**2 / events.people))
    is_open = (so_far >= FEWEST_PEOPLE) & (so_far <= so_far[-1] - FEWEST_PEOPLE)
    while len(cuts) < most:
        line = np.interp(times, np.append(0, times[cuts]), np.append(0, cumulative[cuts]))
        # At each event time, and just before the next.
        misses = np.maximum(cumulative - line, np.append(line[1:], 0) - cumulative) / errors
        misses[cuts] = 0
        worst = int(np.argmax(misses * is_open))
        if misses[worst] * is_open[worst] < _MOST_MISS:
            break
        is_near = np.abs(so_far - so_far[worst]) < FEWEST_PEOPLE
        is_open &= ~is_near
        is_near[-1] = False
        cuts = np.union1d(cuts[~is_near[cuts]], [worst])
    return cuts[:-1]


def _rounded_up(time: float, span: float) -> float:
    """By under a hundredth of the span, so that the longest follow-up is not shown exactly."""
    digits = 2 - math.floor(math.log10(span))
    nearest = round(time, digits)
    return nearest if nearest >= time else round(nearest + 10.0**-digits, digits)
