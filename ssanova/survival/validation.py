"""What happened by a horizon, from censored follow-up and without a model."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import BoolArray, FloatArray, IntArray
from ssanova.survival.intervals import CENSORED, entry_times
from ssanova.table import Table


@dataclass(frozen=True)
class Observed:
    """By cause."""

    incidence: FloatArray
    variance: FloatArray  # by the infinitesimal jackknife, people being independent


def aalen_johansen(people: Table, n_causes: int, start: float, horizon: float) -> Observed:
    """Those who entered by `start` are at risk at that instant; the others only after entry."""
    time, entry, mass = people.roles["time"], entry_times(people), people.mass
    has_event = _has_event(people, horizon)
    times = np.unique(time[has_event])
    # A person is at risk at times[first:stop].
    stop = times.searchsorted(time, side="right")
    first = np.minimum(times.searchsorted(entry, side="right") * (entry > start), stop - has_event)
    size = len(times)
    at_risk = np.cumsum(np.bincount(first, mass, size + 1) - np.bincount(stop, mass, size + 1))[:-1]
    when, cause = stop[has_event] - 1, people.response[has_event].astype(np.intp)
    events = np.bincount(cause * size + when, mass[has_event], n_causes * size)
    hazards = events.reshape(n_causes, size) / at_risk
    hazard = hazards.sum(axis=0).clip(max=1)
    before = np.cumprod(np.append(1, 1 - hazard))[:-1]
    steps = before * hazards
    incidence = steps.sum(axis=1)

    # An event adds `gain` to its own cause, and takes `loss` from what each cause has to come.
    gain = before / at_risk
    to_come = np.cumsum(steps[:, ::-1], axis=1)[:, ::-1] - steps
    loss = to_come / (at_risk * np.maximum(1 - hazard, 1e-300))
    expected = np.cumsum(np.pad(gain * hazards - loss * hazard, ((0, 0), (1, 0))), axis=1)
    influence = expected[:, first] - expected[:, stop]
    influence[:, has_event] += np.equal.outer(range(n_causes), cause) * gain[when] - loss[:, when]
    return Observed(incidence, influence**2 @ (mass * people.weights))


def censoring_weights(people: Table, horizon: float) -> FloatArray:
    """1 over the chance of staying observed, for those whose state at the horizon is known.

    The chance is Kaplan and Meier's, in which events come before censoring at the same time.
    """
    time, mass = people.roles["time"], people.mass
    is_lost = (people.response == CENSORED) & (time < horizon)
    times, place = np.unique(time.clip(max=horizon), return_inverse=True)
    leaving, lost = np.bincount(place, mass), np.bincount(place, mass * is_lost)
    staying = np.cumsum(leaving[::-1])[-2::-1]
    observed = np.cumprod(np.append(1, staying / (staying + lost[: len(times) - 1])))
    return np.asarray(~is_lost / observed[place])


def causes_by(people: Table, n_causes: int, horizon: float) -> BoolArray:
    """Whether each cause had occurred: (causes, people)."""
    return np.equal.outer(range(n_causes), people.response) & _has_event(people, horizon)


def area_under_curve(risk: FloatArray, is_case: BoolArray, mass: FloatArray) -> float:
    """The chance that a case has a higher risk than a control; NaN without one of each."""
    rank: IntArray = np.unique(risk, return_inverse=True)[1]
    cases, controls = np.bincount(rank, mass * is_case), np.bincount(rank, mass * ~is_case)
    n_pairs = cases.sum() * controls.sum()
    return float(cases @ (controls.cumsum() - controls / 2) / n_pairs) if n_pairs else np.nan


def _has_event(people: Table, horizon: float) -> BoolArray:
    return np.asarray((people.response != CENSORED) & (people.roles["time"] <= horizon))
