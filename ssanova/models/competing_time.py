"""Time in a competing risks model: its checks, its place in the formula, and its measure."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Description
from ssanova.design.marginals import Axis, measure_all
from ssanova.design.summaries import Summaries, summarise
from ssanova.errors import DataError, FormulaError
from ssanova.formula import Expression, Formula, Term
from ssanova.frames import RowCheck, Schema
from ssanova.survival.grid import Clock
from ssanova.survival.intervals import choose_intervals, entry_times
from ssanova.survival.risk_sets import at_risk
from ssanova.table import Table, in_parts

MOST_INTERVALS = 500
_KERNELS_OF_TIME = ("auto", "cubic", "linear", "piecewise")

TIME_CHECKS = (
    RowCheck(
        lambda rows: rows.roles["time"] < 0,
        lambda rows, i: (
            f"time is {rows.roles['time'][i]:g}, but it cannot be negative; "
            "correct it, or drop those rows"
        ),
    ),
    RowCheck(
        lambda rows: entry_times(rows) < 0,
        lambda rows, i: (
            f"entry is {entry_times(rows)[i]:g}, but it cannot be negative; "
            "use 0 for those at risk from the start"
        ),
    ),
    RowCheck(
        lambda rows: entry_times(rows) > rows.roles["time"],
        lambda rows, i: (
            f"entry ({entry_times(rows)[i]:g}) is after exit "
            f"({rows.roles['time'][i]:g}); measure both from the same origin, in the same unit"
        ),
    ),
)


def functions_of_time(formula: Formula, time: str) -> dict[str, Expression]:
    """By label. Time must be a factor of its own, or the design would not split."""
    for offset in formula.offsets:
        if time in offset.columns:
            raise FormulaError(
                f"offset({offset.label}) uses the time {time!r}; leave it out, since the model "
                "allows for each person's length of follow-up"
            )
    found = {}
    for factor in formula.factors:
        columns = {name for variable in factor.variables for name in variable.columns}
        if time not in columns:
            continue
        if len(columns) > 1 or factor.kernel not in _KERNELS_OF_TIME:
            raise FormulaError(
                f"{factor.label} cannot be used, because {time!r} is the time; write it as {time}, "
                f"linear({time}) or a function of it alone, and x:{time} for an effect that changes"
            )
        found[factor.names[0]] = factor.variables[0]
    return found


def set_clock(description: Description, time: str, most: Any) -> Clock:
    if isinstance(most, bool) or not (
        isinstance(most, Integral) and 1 <= int(most) <= MOST_INTERVALS
    ):
        raise DataError(
            f"n_intervals must be a whole number from 1 to {MOST_INTERVALS}, not {most!r}"
        )
    functions = functions_of_time(description.schema.formula, time)
    intervals = choose_intervals(description.source, description.measure(time), int(most))
    midpoints = {time: intervals.midpoints}
    with np.errstate(all="ignore"):
        values = midpoints | {label: each.evaluate(midpoints) for label, each in functions.items()}
    for label, column in values.items():
        if not np.isfinite(column).all():
            raise FormulaError(f"{label} is not finite throughout follow-up; change the formula")
    return Clock(intervals, values)


def exposures(clock: Clock, people: Table) -> FloatArray:
    """The mass at risk in each interval, counting a part-interval as that part."""
    blocks = people.split(clock.block_people)
    shares = (clock.intervals.shares(entry_times(b), b.roles["time"]) @ b.mass for b in blocks)
    return np.asarray(sum(shares))


def on_the_clock(description: Description, clock: Clock, exposure: FloatArray) -> Description:
    """Terms in time are centred under the person-time at risk, and not under the exit times."""
    # An interval in which nobody is at risk must still lie within the spline's range.
    mass = clock.intervals.widths * (exposure + 1e-9 * exposure.max())
    ones = np.ones(len(mass))
    table = Table(clock.values, ones, mass, ones, 0 * ones)
    measures = measure_all(in_parts(table), [Axis(name) for name in clock.values])
    return replace(description, measures={**description.measures, **measures})


def with_pairs_at_risk(summaries: Summaries, description: Description, clock: Clock) -> Summaries:
    """A surface in time has data wherever people are at risk, and not only where they leave."""
    is_timed = [not set(pair.names).isdisjoint(clock.values) for pair in summaries.pairs]
    if not any(is_timed):
        return summaries
    cells = description.source.map(partial(_cells, clock))
    choices = zip(summaries.pairs, summarise(replace(description, source=cells)).pairs, strict=True)
    pairs = tuple(both[timed] for both, timed in zip(choices, is_timed, strict=True))
    return replace(summaries, pairs=pairs)


def _cells(clock: Clock, people: Table) -> Table:
    return at_risk(clock, people)[1]


def without_time(schema: Schema, clock: Clock) -> Schema:
    """What is read of a new person."""
    factors = (f for f in schema.formula.factors if f.names[0] not in clock.values)
    formula = replace(schema.formula, terms=tuple(Term((factor,)) for factor in factors))
    variables = {name: v for name, v in schema.variables.items() if name not in clock.values}
    return Schema(formula, variables, schema.response)
