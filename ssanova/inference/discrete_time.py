"""Risks within a window, and their Jacobian, from the odds of an event in each interval."""

from collections.abc import Iterator

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.inference.functions import LikelihoodFunctions
from ssanova.inference.linearised import Dependence, Linearised
from ssanova.survival.grid import Clock, Grid, SplitDesign
from ssanova.survival.incidence import Incidence
from ssanova.survival.window import Window
from ssanova.table import Table


def risks(
    functions: LikelihoodFunctions, clock: Clock, window: Window, values: Values, offset: FloatArray
) -> FloatArray:
    """(1 + causes, rows): of no event, then of each cause."""
    blocks = _incidences(functions, clock, window, values, offset, len(clock.intervals))
    return np.hstack([np.empty((1 + len(functions.labels), 0)), *(b.probabilities for b in blocks)])


def linearised_risks(
    functions: LikelihoodFunctions, clock: Clock, window: Window, values: Values, offset: FloatArray
) -> Linearised:
    """`risks`, which depend on the logits in each interval up to the last horizon."""
    k, horizon = len(functions.labels), window.ends(values, len(offset))[1].max(initial=0)
    n_used = 1 + int(clock.intervals.edges[1:-1].searchsorted(horizon))
    blocks = list(_incidences(functions, clock, window, values, offset, n_used))
    value = np.hstack([np.empty((1 + k, 0)), *(b.probabilities for b in blocks)])
    slopes = [np.empty((1 + k, k, n_used, 0)), *(b.derivatives() for b in blocks)]
    in_logits = np.concatenate(slopes, -1)[:, functions.mixing.argmax(axis=0)]

    def in_interval(place: int) -> Dependence:
        times = {name: np.full(len(offset), own[place]) for name, own in clock.values.items()}
        return Dependence(in_logits[:, :, place], {**values, **times})

    return Linearised(value, tuple(map(in_interval, range(n_used))))


def _incidences(
    functions: LikelihoodFunctions,
    clock: Clock,
    window: Window,
    values: Values,
    offset: FloatArray,
    n_used: int,
) -> Iterator[Incidence]:
    split, intervals = SplitDesign(functions.estimate.layout, clock), clock.intervals
    coefficients, ones = functions.mixing @ functions.coefficients, np.ones(len(offset))
    for people in Table(values, ones, ones, ones, offset).split(clock.block_people):
        logits = Grid(split, people).predict(coefficients)
        logits += people.offset + np.log(intervals.widths)[:, None]
        shares = intervals.shares(*window.ends(people.values, len(people)))
        yield Incidence(logits[:, :n_used], shares[:n_used])
