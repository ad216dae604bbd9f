"""The clusters of rows, in an order that depends on neither their labels nor the rows' order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design.description import Description
from ssanova.design.sampling import Keys, row_keys
from ssanova.errors import DataError
from ssanova.frames.uses import SERIES
from ssanova.kernels.levels import NOMINAL
from ssanova.kernels.linear import LINEAR
from ssanova.table import Table

STRATUM = 2**32  # a cluster's key is its stratum's code times this, plus its own
_LABELS = ("strata", "cluster")
_RESPONSE_STEPS = 2**20  # whole numbers add to the same sum in any order


@dataclass(frozen=True, eq=False)
class Clusters:
    """Shuffled by their values, then sorted by mean response, so that folds come out alike."""

    keys: IntArray  # ascending
    places: IntArray  # of each key, in that order
    effective_number: float  # of equal clusters that would be as concentrated
    grouping: "Grouping | None"  # whose groups they are, if no clusters were given

    def __len__(self) -> int:
        return len(self.keys)

    def signs(self, seed: int) -> FloatArray:
        """By place. Clusters that are added with these keep the sum of their variances."""
        return np.random.default_rng(seed).choice([-1.0, 1.0], len(self))

    def of_rows(self, table: Table) -> IntArray:
        """The place of each row's cluster."""
        keys = cluster_keys(table, self.grouping.name if self.grouping else None)
        return self.places[np.searchsorted(self.keys, keys)]


class Grouping(NamedTuple):
    name: str
    constants: frozenset[str]  # the variables that have one value in each group


def grouping_beside_curves(description: Description) -> Grouping | None:
    """The finest of the random terms', if a curve could follow what drifts within its groups.

    Without random terms, the series of `ar1()`, whose levels a curve could follow too.
    """
    schema = description.schema
    groupings = (f.names[0] for f in schema.formula.factors if f.kernel.is_random)
    sizes = {name: len(description.measure(name).weights) for name in groupings}
    fixed = [f for term in schema.formula.terms if not term.is_random for f in term.factors]
    curved = {
        name for f in fixed if schema.kernel_of(f) not in (LINEAR, NOMINAL) for name in f.names
    }
    series = schema.formula.series
    if series and series.by and curved and not sizes:
        return Grouping(SERIES, frozenset())
    if not (sizes and curved) or series:
        return None
    finest = max(sorted(sizes, key=description.place), key=sizes.__getitem__)
    names = sorted({name for each in fixed for name in each.names})

    def reach(table: Table) -> FloatArray:
        ends, keys = np.full((len(names), 2, sizes[finest]), -np.inf), cluster_keys(table, finest)
        for name, (highest, negated_lowest) in zip(names, ends, strict=True):
            np.fmax.at(highest, keys, table.values[name])
            np.fmax.at(negated_lowest, keys, -table.values[name])
        return ends

    ranges = description.source.reduce(reach, lambda a, b: np.fmax(a, b)).sum(axis=1).max(axis=1)
    constants = frozenset(compress(names, ranges <= 0))
    return None if constants.issuperset(names) else Grouping(finest, constants)


def have_own_effects(clusters: Clusters, description: Description) -> bool:
    """Whether the levels of a fixed main effect each lie within one cluster."""
    schema = description.schema
    factors = (t.factors[0] for t in schema.formula.terms if len(t.factors) == 1)
    names = [each.names[0] for each in factors if schema.kernel_of(each) == NOMINAL]

    def is_nested(name: str) -> bool:
        def pairs(table: Table) -> FloatArray:
            own = table.having([name])
            return np.unique(own.values[name] + 1j * clusters.of_rows(own))

        found = description.source.reduce(pairs, np.union1d)
        return len(np.unique(found.real)) == len(found)

    many = (name for name in names if len(description.measure(name).weights) >= len(clusters))
    return any(map(is_nested, many))


def cluster_roles(table: Table) -> dict[str, FloatArray]:
    """Those that a table made from this one must keep, for its rows' clusters to be known."""
    has_clusters = "cluster" in table.roles
    return {role: own for role, own in table.roles.items() if has_clusters and role in _LABELS}


def cluster_keys(table: Table, grouping: str | None = None) -> IntArray:
    if grouping:
        codes = table.roles[grouping] if grouping == SERIES else table.values[grouping]
        return np.nan_to_num(codes, nan=-1).astype(np.int64)
    none = np.zeros(len(table))
    strata, clusters = (table.roles.get(role, none).astype(np.int64) for role in _LABELS)
    return strata * STRATUM + clusters


def find_clusters(
    description: Description, classes: Sequence[int], seed: int, grouping: Grouping | None = None
) -> Clusters | None:
    """Two passes. None if each row is alone in its cluster.

    `classes` are the codes of a categorical response, in an order that ignores their names.
    """
    variables, formula = description.schema.variables, description.schema.formula
    names = sorted(variables, key=description.place)
    groups = {name for each in formula.factors if each.kernel.is_random for name in each.names}
    numbers = [name for name in names if not variables[name].is_categorical]
    # Categories only break ties, since their codes follow their names.
    categories = [name for name in names if name not in numbers and name not in groups]
    class_places = np.append(np.argsort(classes), -1.0)  # the censored have a code of -1

    def columns(table: Table) -> list[FloatArray]:
        response = class_places[table.response.astype(np.intp)] if classes else table.response
        roles = (
            table.roles[role] for role in sorted(table.roles) if role not in (*_LABELS, SERIES)
        )
        return [response, *roles, *(table.values[name] for name in numbers + categories)]

    def reach(table: Table) -> FloatArray:
        return np.array([(-np.fmin.reduce(own), np.fmax.reduce(own)) for own in columns(table)])

    ends: FloatArray = description.source.reduce(reach, lambda a, b: np.fmax(a, b))
    ranges = [(str(place), (-low, high)) for place, (low, high) in enumerate(ends.tolist())]
    hashed = dict(ranges[: len(ranges) - len(categories)]), dict(ranges)

    def sums(table: Table) -> tuple[IntArray, Keys]:
        own, (lowest, highest) = columns(table), ranges[0][1]
        steps = np.rint((own[0] - lowest) * (_RESPONSE_STEPS / (highest - lowest or 1.0)))
        rows = replace(table, values={str(place): each for place, each in enumerate(own)})
        addends = [np.ones(len(table), np.uint64), steps.astype(np.uint64)]
        addends += [row_keys(rows, each, seed) for each in hashed]
        copies = table.counts.astype(np.uint64)
        return _sum_by(
            cluster_keys(table, grouping.name if grouping else None), np.array(addends) * copies
        )

    keys, (sizes, responses, first, second) = description.source.reduce(
        sums, lambda a, b: _sum_by(np.append(a[0], b[0]), np.hstack([a[1], b[1]]))
    )
    if len(keys) == 1 and not grouping:
        raise DataError(
            "the rows fitted are all in one cluster, and at least two are needed; leave cluster out"
        )
    if len(keys) == 1 or sizes.max() == 1:
        return None
    places, shares = np.lexsort((second, first, responses / sizes)).argsort(), sizes / sizes.sum()
    return Clusters(keys, places, 1 / float(shares @ shares), grouping)


def _sum_by(keys: IntArray, addends: Keys) -> tuple[IntArray, Keys]:
    order = keys.argsort()
    distinct, starts = np.unique(keys[order], return_index=True)
    return distinct, np.add.reduceat(addends[:, order], starts, axis=1)
