"""What a fit remembers of its training data: ranges, typical values and binned counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design.description import Description
from ssanova.table import Table

_RUG_BINS = 64
_MASK_BINS = 20


@dataclass(frozen=True)
class Summary:
    """One variable. For a category the values are codes, and each level is a bin."""

    lower: float
    upper: float
    quartiles: FloatArray
    typical: float  # the median, or the commonest level
    shares: FloatArray  # of the rows, in equal bins from `lower` to `upper`


@dataclass(frozen=True)
class PairSummary:
    """Two variables that meet in a term."""

    names: tuple[str, str]
    shares: FloatArray  # of the rows, in equal bins over each range


@dataclass(frozen=True)
class Summaries:
    variables: Mapping[str, Summary]
    pairs: tuple[PairSummary, ...]


def summarise(description: Description) -> Summaries:
    schema = description.schema
    variables = {name: _of_variable(name, description) for name in schema.variables}
    pairs = dict.fromkeys(
        pair
        for term in schema.formula.terms
        if len(names := [name for factor in term.factors for name in factor.names]) <= 3
        for pair in combinations(sorted(names), 2)
    )
    return Summaries(variables, _of_pairs(list(pairs), description) if pairs else ())


def _of_variable(name: str, description: Description) -> Summary:
    measure = description.measure(name)
    quartiles = measure.quantiles(np.array([0.25, 0.5, 0.75]))
    if description.schema.variables[name].is_categorical:
        commonest = float(np.argmax(measure.weights))
        return Summary(measure.lower, measure.upper, quartiles, commonest, measure.weights)
    # Coarsely rounded values get a bin each, or their rug would have gaps that the data do not.
    step = np.diff(measure.offsets).min(initial=np.inf)
    is_rounded = _RUG_BINS / 4 * step <= measure.width < 2 * _RUG_BINS * step
    n_bins = round(measure.width / step) + 1 if is_rounded else _RUG_BINS
    bins = bin_of(measure.offsets, measure.width, n_bins)
    shares = np.bincount(bins, measure.weights, n_bins).astype(np.float64)
    return Summary(measure.lower, measure.upper, quartiles, float(quartiles[1]), shares)


def _of_pairs(
    pairs: Sequence[tuple[str, str]], description: Description
) -> tuple[PairSummary, ...]:
    ranges = description.ranges(tuple({name for pair in pairs for name in pair}))
    sizes = {name: len(description.schema.variables[name].levels) or _MASK_BINS for name in ranges}

    def count(table: Table) -> FloatArray:
        mass = table.mass
        bins = {n: bin_of(table.values[n] - a, b - a, sizes[n]) for n, (a, b) in ranges.items()}
        cells = [
            np.bincount(bins[x] * sizes[y] + bins[y], mass, sizes[x] * sizes[y]) for x, y in pairs
        ]
        return np.concatenate(cells, dtype=np.float64)

    ends = np.cumsum([sizes[x] * sizes[y] for x, y in pairs])
    masses = np.split(description.source.reduce(count), ends[:-1])
    return tuple(
        PairSummary((x, y), mass.reshape(sizes[x], sizes[y]) / mass.sum())
        for (x, y), mass in zip(pairs, masses, strict=True)
    )


def bin_of(offsets: FloatArray, width: float, n_bins: int) -> IntArray:
    return (offsets * (n_bins / (width or 1.0))).astype(np.intp).clip(0, n_bins - 1)
