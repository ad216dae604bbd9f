"""A fit's record as it may be shared, or the reasons why it may not."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.design import Design
from ssanova.design.census import Census
from ssanova.design.extremes import ISOLATED
from ssanova.design.summaries import Summaries
from ssanova.errors import DataError
from ssanova.frames import Schema
from ssanova.frames.labels import listed
from ssanova.kernels.measure import FEWEST_PEOPLE
from ssanova.likelihood.estimate import Estimate
from ssanova.privacy.disclosure import (
    FOLLOWED,
    shown_by_curves,
    shown_by_series,
    shown_by_sums,
    shown_by_terms,
)
from ssanova.privacy.thin_bins import with_thin_bins_pooled
from ssanova.records import (
    CompetingRisksDetails,
    FitRecord,
    MSVMDetails,
    RegressionDetails,
)
from ssanova.svm.machine import Machine

_LISTED = 4  # reasons in a refusal
_OTHERWISE = "pass include_rows=True, which writes a file that only you can read"


def without_rows(record: FitRecord) -> FitRecord:
    data, details = record.data, record.details
    if (census := data.summaries.census) is None:
        raise DataError(
            "this fit came from a file of format 1, which may reveal training rows. "
            f"Fit it again for a file without them, or {_OTHERWISE}"
        )
    if reasons := [*_reasons(record, census)] or [*_combinations(record.estimate)]:
        raise DataError(
            f"a file of this fit would reveal training rows: {_first_of(reasons)}. "
            f"To save it as it is, {_OTHERWISE}"
        )
    if isinstance(details, RegressionDetails) and details.spread:
        record = replace(record, details=replace(details, spread=without_rows(details.spread)))
    kept_apart = {*data.schema.uses.categorical}
    if isinstance(details, CompetingRisksDetails):  # one person is at risk in many bins of time
        kept_apart |= details.clock.values.keys()
    summaries = with_thin_bins_pooled(data.summaries, kept_apart)
    # Having passed, the rare ends would only tell the weights of the people at them.
    summaries = replace(summaries, census=replace(census, ends=()))
    return replace(record, data=replace(data, summaries=summaries))


def check_rule(
    schema: Schema, summaries: Summaries, estimate: Estimate, terms: Collection[str]
) -> None:
    """Refuse these terms' fitted values where they are the outcomes of a few people."""
    own = [c for c in estimate.design.components if c.term in terms and not c.is_beyond]
    design = replace(estimate.design, components=tuple(own))
    edf = estimate.layout.by_function(estimate.edf).max(axis=0)
    if (census := summaries.census) is None:
        reasons = ["a file of format 1 does not say how many people have each value (fit again)"]
    else:
        reasons = [*shown_by_curves(schema, design, census, edf)]
        reasons += _differences(schema, summaries, design, estimate, estimate.n)
    if 2 * (degrees := sum(edf[each.columns].sum() for each in own)) > estimate.n:
        reasons.append(
            f"its {degrees:,.0f} degrees of freedom follow most of its {estimate.n:,.0f} rows "
            "(use fewer terms, or larger lambdas)"
        )
    names = {name for each in own for name in design.names_of(each)}
    # The values of one variable were judged above, and terms that are shrunk far follow no row.
    if not reasons and len(agreeing := {*estimate.find_agreeing()}) > 1 and agreeing <= names:
        lines = (c for c in own if design.names_of(c) & agreeing and (c.is_whole or not c.rank))
        kept = edf[np.r_[tuple(each.columns for each in lines)]]
        reasons += _combinations(estimate) if kept.mean() > FOLLOWED else ()
    if reasons:
        raise DataError(
            f"this rule would tell of a few people's outcomes: {_first_of(reasons)}. "
            "To export it as it is, pass include_rare=True"
        )


def _first_of(reasons: Sequence[str]) -> str:
    rest = f"; and {len(reasons) - _LISTED} more" * (len(reasons) > _LISTED)
    return "; ".join(reasons[:_LISTED]) + rest


def _reasons(record: FitRecord, census: Census) -> Iterator[str]:
    data, estimate = record.data, record.estimate
    fitted = tuple(each for each in estimate.design.components if not each.is_beyond)
    design = replace(estimate.design, components=fitted)
    if isinstance(estimate, Machine):
        assert isinstance(record.details, MSVMDetails)
        n_support, n_variables = record.details.n_support, len(data.schema.variables)
        yield from _support_vectors(estimate, design, n_support, n_variables)
    else:
        is_of_series = estimate.sandwich and not estimate.sandwich.n_strata
        serial = estimate.serial
        if serial and not (is_of_series or serial.levels or "cluster" in data.option_columns):
            census = replace(census, clusters=None)
        yield from shown_by_sums(data.schema, design, census, data.n)
        yield from _differences(data.schema, data.summaries, design, estimate, data.n)
        if estimate.serial:
            yield from shown_by_series(data.schema, design, estimate.serial.n_series)
    yield from shown_by_terms(data.schema, design, census)


def _combinations(estimate: Estimate | Machine) -> Iterator[str]:
    if isinstance(estimate, Estimate) and (names := estimate.find_agreeing()):
        yield (
            f"the terms in {listed(names)} agree on all but a few rows "
            "(leave those rows out, or the term that repeats the others)"
        )


def _support_vectors(
    machine: Machine, design: Design, n_support: int, n_variables: int
) -> Iterator[str]:
    """A machine's coefficients are one sum over these rows, which may be solved for them."""
    size = 1 + sum(len(each.eigenvalues) for each in design.components)
    size += sum(len(each.centres) for each in machine.gaussians)
    n_functions = len(machine.coefficients) - 1
    # Each has its values and its multipliers, and twice as many unknowns as equations hide them.
    is_solvable = n_support * (n_variables + n_functions) < 2 * size * n_functions
    if any(each.centres_are_rows for each in machine.gaussians):
        yield "its support vectors are training rows (use spline terms)"
    elif is_solvable:
        yield (
            f"its {size:,} coefficients can be solved for its {n_support:,} support vectors "
            "(use larger lambdas, linear() terms or a lower rank)"
        )


def _differences(
    schema: Schema, summaries: Summaries, design: Design, estimate: Estimate, n: float
) -> Iterator[str]:
    """Two categories that agree on all but a few rows pick those out, with no interaction.

    The Hessian holds their two-way table, in which such rows fill a cell of leverage one.
    """
    assert summaries.census
    places, hessian = estimate.layout.places[0], estimate.hessian
    # For each category: some coefficients, and the sums of their columns that indicate its levels.
    fixed: list[tuple[str, IntArray, FloatArray]] = []
    for name, n_levels in summaries.census.levels(schema).items():
        own = [c for c in design.components if design.names_of(c) == {name} and not c.is_grouped]
        summary, columns = summaries.variables[name], np.r_[0, *(c.columns for c in own)]
        if own and len(columns) == n_levels:
            values = {name: np.linspace(summary.lower, summary.upper, n_levels)}
            features = np.vstack([np.ones(n_levels), design.features_of(own, values)])
            fixed.append((name, places[columns], np.linalg.pinv(features)))
    groupings = [c for c in design.components if c.is_grouped and len(c.parts) == 1]
    for i, (name, own_places, to_levels) in enumerate(fixed):
        indicators = np.zeros((estimate.layout.size, len(to_levels)))
        indicators[own_places] = to_levels.T
        sums = hessian @ indicators * (n / hessian.dense[0, 0])  # in people, roughly
        tables = {other: of_other @ sums[rows] for other, rows, of_other in fixed[:i]}
        tables |= {each.term: sums[places[each.columns]] for each in groupings}
        for other, people in tables.items():
            if _has_lone_cell(people):
                yield f"{other!r} and {name!r} differ in only a few rows (leave those rows out)"


def _has_lone_cell(people: FloatArray) -> bool:
    """In a two-way table, under a model of the margins. A whole level is left to the census."""
    is_filled = people > 1e-9 * people.sum()
    has_company = np.outer(is_filled.sum(axis=1) > 1, is_filled.sum(axis=0) > 1)
    rows, columns = np.nonzero(is_filled & has_company & (people < FEWEST_PEOPLE - 0.5))
    if not len(rows):
        return False
    totals = people.sum(axis=1).clip(1e-300)
    shares = people / totals[:, None]
    # The rows' effects are eliminated, since they may be thousands of groups.
    values, vectors = np.linalg.eigh(np.diag(people.sum(axis=0)) - people.T @ shares)
    is_sound = values > 1e-11 * people.sum()
    root = vectors[:, is_sound] / np.sqrt(values[is_sound])
    spreads = np.square(root[columns] - (shares @ root)[rows]).sum(axis=1)
    return bool((people[rows, columns] * (1 / totals[rows] + spreads)).max() > ISOLATED)
