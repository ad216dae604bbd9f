"""The reasons why a fit's record would give away training rows.

A record holds sums over the rows of products of the design's columns. Wherever a combination of
the columns is zero on all the rows but a few, it picks those rows out of every sum.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ssanova.design.census import Census, Tally
from ssanova.design.design import Component, Design
from ssanova.frames import Schema
from ssanova.kernels.measure import FEWEST_PEOPLE

# A search for rows with the same sums as the data's finds the true ones at up to five people a
# coefficient. Past this many people it was lost among false ones, at two or more a coefficient.
_MOST_SEARCHED = 250
# A row of higher leverage comes out of the sums to within 3% of each variable's deviation.
_ISOLATED = 0.999


def disclosures(
    schema: Schema, design: Design, census: Census | None, n: float, has_support_vectors: bool
) -> list[str]:
    """Each reason, as a clause. Without any, no row is known to be recoverable."""
    if census is None:
        return ["it was read from a file of format 1, which does not say whether it shows rows"]
    design = replace(design, components=tuple(c for c in design.components if not c.is_beyond))
    reasons = [
        *_too_few_rows(schema, design, census, n),
        *_small_cells(schema, design, census),
        *_isolated_ends(schema, design, census),
        *_small_clusters(schema, design, census.clusters),
    ]
    if census.rarest_outcome < FEWEST_PEOPLE:
        reasons.append(
            f"an outcome of {schema.response.name!r} occurs in only {_rows(census.rarest_outcome)}"
        )
    reasons += [
        f"the landmarks of {marginal.factor} are training rows"
        for marginal in design.marginals
        if getattr(marginal.basis, "shows_rows", False)
    ]
    if has_support_vectors:
        reasons.append("its support vectors are training rows")
    return reasons


def _too_few_rows(schema: Schema, design: Design, census: Census, n: float) -> Iterator[str]:
    names = {name for factor in schema.formula.factors for name in factor.names}
    is_shared = any({*t.names} == names and t.fewest >= FEWEST_PEOPLE for t in census.tallies)
    size = 1 + sum(len(each.eigenvalues) for each in design.components if not each.is_random)
    if n < _needed(size) and not is_shared:
        yield f"its {size:,} coefficients need {_needed(size):,} rows to hide them, not {n:,.0f}"


def _small_cells(schema: Schema, design: Design, census: Census) -> Iterator[str]:
    # A number with two values is a category in all but name.
    levels = {
        tally.names[0]: tally.n_cells
        for tally in census.tallies
        if len(tally.names) == 1
        and (tally.n_cells <= 2 or schema.variables[tally.names[0]].is_categorical)
    }
    spans = [(each, _names(design, each)) for each in design.components]
    holding: dict[str, list[tuple[Component, set[str]]]] = {}
    for span in spans:
        for name in span[1]:
            holding.setdefault(name, []).append(span)
    reported: list[set[str]] = []
    for tally in sorted(census.tallies, key=lambda tally: len(tally.names)):
        cell = {*tally.names}
        if not cell or any(smaller <= cell for smaller in reported):
            continue
        near = {each.start: (each, own) for name in cell for each, own in holding.get(name, ())}
        n_columns = 1 + sum(len(each.eigenvalues) for each, own in near.values() if own <= cell)
        # The columns of the terms that have a slope or a curve in each of these cells.
        within = [(each, own - cell) for each, own in near.values() if own & levels.keys() == cell]
        if not within and tally.n_cells > n_columns:
            continue
        size = 1 + sum(_in_a_cell(each, cell, levels) for each, others in within if others)
        if tally.fewest < _needed(size):
            reported.append(cell)
            yield _small_cell(schema, tally, size)


def _in_a_cell(component: Component, cell: set[str], levels: Mapping[str, int]) -> int:
    n_contrasts = math.prod(max(levels[name] - 1, 1) for name in cell)
    return max(len(component.eigenvalues) // n_contrasts, 1)


def _small_cell(schema: Schema, tally: Tally, size: int) -> str:
    first = tally.names[0]
    kind = "level" if schema.variables[first].is_categorical else "value"
    kind = "group" if schema.uses.is_random(first) else kind
    kind = "combination" if len(tally.names) > 1 else kind
    reason = f"a {kind} of {' and '.join(map(repr, tally.names))} has only {_rows(tally.fewest)}"
    return reason if size == 1 else f"{reason}, and its {size} coefficients need {_needed(size)}"


def _isolated_ends(schema: Schema, design: Design, census: Census) -> Iterator[str]:
    """A main effect's features are orthonormal under the data, so their squares give leverage."""
    mains = {
        term.factors[0].names: design.of_term(term.label)
        for term in schema.formula.terms
        if len(term.factors) == 1 and not term.factors[0].period
    }
    for end in census.ends:
        if own := mains.get((end.name,)):
            features = design.features_of(own, {end.name: np.array([end.value])})
            if end.share * (1 + np.square(features).sum()) > _ISOLATED:
                (value,) = schema.variables[end.name].decode([end.value])
                yield f"the curve in {end.name!r} singles out the few rows at {value}"


def _small_clusters(schema: Schema, design: Design, clusters: Tally | None) -> Iterator[str]:
    """The sandwich spans the clusters' scores, and can be searched for one unless it spans all."""
    size = design.n_columns * max(len(schema.response.levels), 1)
    if clusters and clusters.n_cells <= size and clusters.fewest < FEWEST_PEOPLE:
        yield f"one of its {clusters.n_cells:,} clusters has only {_rows(clusters.fewest)}"


def _needed(n_coefficients: int) -> int:
    """The fewest people whose sums may be kept for so many coefficients."""
    return max(2 * n_coefficients, min(FEWEST_PEOPLE * n_coefficients, _MOST_SEARCHED))


def _names(design: Design, component: Component) -> set[str]:
    return {name for place in component.marginals for name in design.marginals[place].names}


def _rows(people: float) -> str:
    return "1 row" if people == 1 else f"{people:g} rows"
