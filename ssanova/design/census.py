"""How few people stand behind each of the sums that a fit keeps, counted in the first pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.marginals import MOST_DISTINCT, DistinctValues, VariableAxis, add_by_key
from ssanova.design.sampling import hash_columns
from ssanova.frames import Schema
from ssanova.kernels.measure import FEWEST_PEOPLE
from ssanova.table import Table

# As many as a model may have coefficients, so that none can tell more cells apart.
_MOST_CELLS = 12_000


@dataclass(frozen=True)
class Tally:
    """The combinations of some variables' values that occur."""

    names: tuple[str, ...]
    n_cells: int
    fewest: float  # people, in the least filled


@dataclass(frozen=True)
class RareEnd:
    """A variable's least or greatest value, where few people have it."""

    name: str
    value: float
    share: float  # of the rows' mass


@dataclass(frozen=True)
class Census:
    """A set of variables has no tally if its cells were too many to count."""

    tallies: tuple[Tally, ...]  # of each variable, of each term's, and of all the terms' together
    ends: tuple[RareEnd, ...]
    outcomes: tuple[float, ...]  # people in each class, or with any and less than all successes
    clusters: Tally | None

    @property
    def rarest_outcome(self) -> float:
        return min(filter(None, self.outcomes))


class _End(NamedTuple):
    """The greatest of some values, and the mass and the people there."""

    value: float
    mass: float
    people: float

    def merged(self, other: "_End") -> "_End":
        if self.value != other.value:
            return max(self, other)
        return _End(self.value, self.mass + other.mass, self.people + other.people)


@dataclass(frozen=True)
class Headcount:
    """A census of some of the rows, which adds to that of the others."""

    cells: dict[tuple[VariableAxis, ...], DistinctValues]
    ends: dict[tuple[str, int], _End]  # by variable and sign
    outcomes: FloatArray
    clusters: DistinctValues | None

    @staticmethod
    def of(
        table: Table,
        schema: Schema,
        distinct: Mapping[VariableAxis, DistinctValues],
        is_weighted: bool,
    ) -> "Headcount":
        """`distinct` holds the mass at each variable's values, which spares most of the work."""
        counts = table.counts

        def cells(axes: tuple[VariableAxis, ...]) -> DistinctValues:
            own = [distinct[axis] for axis in axes]
            if too_many := [each for each in own if not len(each.values)]:
                return too_many[0]
            if len(axes) != 1:
                are_levels = all(schema.variables[axis.name].is_categorical for axis in axes)
                most = _MOST_CELLS if are_levels else MOST_DISTINCT
                return _cells([axis.read(table) for axis in axes], counts, most)
            if is_weighted and (levels := schema.variables[axes[0].name].levels):
                return DistinctValues.of_levels(axes[0].read(table), counts, len(levels))
            if is_weighted:
                return DistinctValues.of(axes[0].read(table), counts)
            return own[0]

        def end(name: str, sign: int) -> _End:
            seen = distinct[VariableAxis(name)]
            value = seen.upper if sign > 0 else seen.lower
            there = np.flatnonzero(table.values[name] == value)
            people = counts[there]
            return _End(sign * value, float(people @ table.weights[there]), float(people.sum()))

        numbers = [name for name, each in schema.variables.items() if not each.is_categorical]
        units = [table.roles[role] for role in ("strata", "cluster") if role in table.roles]
        return Headcount(
            {axes: cells(axes) for axes in _counted(schema)},
            {(name, sign): end(name, sign) for name in numbers for sign in (-1, 1)},
            _outcomes(table, len(schema.response.levels)),
            _cells(units, counts, _MOST_CELLS) if "cluster" in table.roles else None,
        )

    def __add__(self, other: "Headcount") -> "Headcount":
        return Headcount(
            add_by_key(self.cells, other.cells),
            {key: end.merged(other.ends[key]) for key, end in self.ends.items()},
            self.outcomes + other.outcomes,
            self.clusters and other.clusters and self.clusters + other.clusters,
        )

    def census(self, n: float) -> Census:
        tallies = (_tally(axes, cells) for axes, cells in self.cells.items())
        return Census(
            tuple(filter(None, tallies)),
            tuple(
                RareEnd(name, float(sign * end.value), float(end.mass / n))
                for (name, sign), end in self.ends.items()
                if end.people < FEWEST_PEOPLE
            ),
            tuple(self.outcomes.astype(float).tolist()),
            _tally((), self.clusters) if self.clusters else None,
        )


def _counted(schema: Schema) -> list[tuple[VariableAxis, ...]]:
    terms = [
        [VariableAxis(name, factor.period) for factor in term.factors for name in factor.names]
        for term in schema.formula.terms
    ]
    together = [*dict.fromkeys(axis for axes in terms for axis in axes)]
    levels = [[a for a in axes if schema.variables[a.name].is_categorical] for axes in terms]
    sets = [*([axis] for axis in together), *terms, *filter(None, levels), together]
    return [*{frozenset(axes): tuple(sorted(axes, key=str)) for axes in sets}.values()]


def _cells(columns: list[FloatArray], counts: FloatArray, most: int) -> DistinctValues:
    bits = (column + 0.0 for column in columns)  # adding 0 turns −0 into 0
    keys = hash_columns(bits, len(counts)) >> np.uint64(11)  # as many bits as a float holds
    return DistinctValues.of(keys.view(np.int64).astype(np.float64), counts, most)


def _tally(axes: tuple[VariableAxis, ...], cells: DistinctValues) -> Tally | None:
    if not len(cells.values):
        return None
    return Tally(tuple(axis.name for axis in axes), len(cells.values), float(cells.mass.min()))


def _outcomes(table: Table, n_classes: int) -> FloatArray:
    response, counts = table.response, table.counts
    if n_classes:  # the censored, coded −1, are in none
        return np.bincount(response.astype(np.intp) + 1, counts, n_classes + 1)[1:].astype(float)
    return np.array([counts[response != end].sum() for end in (0, table.trials)])
