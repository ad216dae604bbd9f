"""A fit's summary, as text or as HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Real
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.families import MeanFamily
from ssanova.families.spread import LogSpread
from ssanova.inference.functions import (
    Functions,
    LikelihoodFunctions,
    MachineFunctions,
    dropped_terms,
)
from ssanova.inference.reports.headline import explained_line
from ssanova.inference.reports.notes import note_lines
from ssanova.inference.reports.smoothing import (
    components_in_order,
    keys_in_order,
)
from ssanova.inference.uncertainty.groups import correlations
from ssanova.likelihood.estimate import Estimate
from ssanova.progress import printable
from ssanova.records import (
    CompetingRisksDetails,
    DataRecord,
    FitRecord,
    MSVMDetails,
    OrderedDetails,
    PolychotomousDetails,
    RegressionDetails,
)
from ssanova.svm.shortfall import advice

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class FitSummary:
    """The result of `summary`."""

    title: str
    lines: Sequence[str]
    tables: Mapping[str, pd.DataFrame]  # by caption; their indexes are shown
    closing: Sequence[str]

    def __repr__(self) -> str:
        tables = (
            f"{_wrapped([caption])}\n{table.to_string(na_rep='')}"
            for caption, table in self.tables.items()
        )
        head = f"{self.title}\n{_wrapped(self.lines)}"
        return printable("\n\n".join([head, *tables, _wrapped(self.closing)]))

    def html(self) -> str:
        lines, closing = ("<br>".join(map(escape, each)) for each in (self.lines, self.closing))
        tables = "".join(
            f"<p><b>{escape(caption)}</b></p>{table.to_html(na_rep='', escape=True)}"
            for caption, table in self.tables.items()
        )
        # The classes keep a notebook from typesetting what lies between two $ signs in a label.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.title)}</b><br>{lines}</p>{tables}<p>{closing}</p></div>"
        )

    _repr_html_ = html


def _wrapped(lines: Sequence[str]) -> str:
    return "\n".join(fill(line, _WIDTH, subsequent_indent="  ") for line in lines)


def summarise_fit(
    record: FitRecord,
    functions: Functions,
    checks: Sequence[str],
    results: Mapping[str, pd.DataFrame],
) -> FitSummary:
    data, details = record.data, record.details
    if isinstance(functions, MachineFunctions):
        assert isinstance(details, MSVMDetails)
        title = "Multicategory support vector machine"
        about = [f"classes: {_sizes(data, details.class_mass)}"]
        notes = _machine_notes(functions, details)
        tables = _machine_tables(functions, details, _is_reweighted(data, details.class_mass))
        closing = repr(record.tuning).split("\n")
    else:
        if isinstance(details, OrderedDetails):
            title = "Proportional odds model"
            about = [f"classes, in order: {_sizes(data, details.class_mass)}"]
        elif isinstance(details, PolychotomousDetails):
            title, about = "Polychotomous model", _classes(data, functions, details)
        elif isinstance(details, CompetingRisksDetails):
            title, about = "Competing risks model", _follow_up(data, details)
        elif isinstance(family := functions.estimate.family, LogSpread):
            title, about = f"Model of the {family.quantity}", _excess(functions.estimate)
        else:
            assert isinstance(details, RegressionDetails)
            title, about = "Regression", _family(functions, details.spread)
        notes, tables = _likelihood_notes(functions), dict(results)
        closing = _tuning_lines(functions, record)
    rows = f"{data.n_rows:,} rows used, {data.n_dropped:,} dropped for missing values"
    if data.n != data.n_rows:
        rows += f"; they count as {data.n:,.10g}"
    lines = [rows, *about, *notes, *checks]
    if dropped := dropped_terms(functions):
        lines.append(f"dropped terms: {', '.join(dropped)}")
    return FitSummary(f"{title}: {data.schema.formula.text}", lines, tables, closing)


def by_true_and_predicted(classes: Sequence[Any], numbers: FloatArray) -> pd.DataFrame:
    true, predicted = (pd.Index(classes, name=name) for name in ("true", "predicted"))
    return pd.DataFrame(numbers, true, predicted, copy=True)


def _sizes(data: DataRecord, class_mass: FloatArray) -> str:
    sizes = zip(data.schema.response.levels, _size_texts(data, class_mass), strict=False)
    return ", ".join(f"{label} ({size})" for label, size in sizes)


def _size_texts(data: DataRecord, class_mass: FloatArray) -> list[str]:
    """The people in each class and then in none, with their share where weights change it."""
    counts, masses = (
        np.append(each, abs(data.n - each.sum()))
        for each in (_class_counts(data, class_mass), class_mass)
    )
    if not _is_reweighted(data, class_mass):
        return [f"{count:,.0f}" for count in counts]
    shares = 100 * masses.round(6) / data.n
    return [f"{c:,.0f}; {share:.3g}% weighted" for c, share in zip(counts, shares, strict=True)]


def _class_counts(data: DataRecord, class_mass: FloatArray) -> FloatArray:
    census = data.summaries.census
    return np.array(census.outcomes) if census else class_mass


def _is_reweighted(data: DataRecord, class_mass: FloatArray) -> bool:
    return not np.allclose(_class_counts(data, class_mass), class_mass)


def _widths(sigmas: Mapping[str, float]) -> list[str]:
    return [f"σ of {label}: {sigma:.3g}" for label, sigma in sigmas.items()]


def _classes(
    data: DataRecord, functions: LikelihoodFunctions, details: PolychotomousDetails
) -> list[str]:
    lines = [f"classes: {_sizes(data, details.class_mass)}", f"reference: {functions.reference}"]
    if details.prior_shifts.any():
        shares = np.exp(details.prior_shifts) * details.class_mass / details.class_mass.sum()
        listed = ", ".join(f"{share:.3g}" for share in shares)
        lines.append(f"probabilities are for population shares of {listed}")
    return lines


def _follow_up(data: DataRecord, details: CompetingRisksDetails) -> list[str]:
    edges, censored = details.clock.intervals.edges, _size_texts(data, details.class_mass)[-1]
    unit = " days" * (data.schema.variables[details.time].kind == "duration")
    return [
        f"events: {_sizes(data, details.class_mass)}; censored: {censored}",
        f"follow-up: {details.time} from {edges[0]:g} to {edges[-1]:g}{unit}, "
        f"in {len(edges) - 1} interval{'s' * (len(edges) > 2)}",
    ]


def _family(functions: LikelihoodFunctions, spread: FitRecord | None) -> list[str]:
    estimate, family = functions.estimate, functions.estimate.family
    assert isinstance(family, MeanFamily)
    numbers, lines = dict(family.parameters), []
    if spread and family.spread:
        numbers.pop(family.spread.replaces, None)
        terms = " + ".join(term.label for term in spread.data.schema.formula.terms) or "1"
        lines = [f"log {family.spread.quantity} ~ {terms}; fit.spread is that model"]
    named = (f"{name} {value:.4g}" for name, value in numbers.items() if isinstance(value, Real))
    link = [f"{family.link.name} link"] if family.other_link else []
    rest = _excess(estimate) if family.estimated else [] if spread else _dispersion(estimate)
    return [", ".join([f"family: {family.name}", *link, *named, *rest]), *lines]


def _excess(estimate: Estimate) -> list[str]:
    """Over a spread that the family itself estimates."""
    if not (estimate.count_dispersion and estimate.count_dispersion.is_clear):
        return []
    return [f"{estimate.dispersion:.3g} times the family's variance (intervals allow for it)"]


def _dispersion(estimate: Estimate) -> list[str]:
    text, found = f"dispersion {estimate.dispersion:.4g}", estimate.count_dispersion
    if estimate.is_dispersion_given:
        return [f"{text} (given)"]
    if estimate.is_dispersion_profiled:
        return [text]
    if found and found.is_clear:
        return [f"{text} (overdispersed: tuning, intervals and tests allow for it)"]
    if found:
        return [f"{text} (estimated at {found.value:.3g}, which is not clearly above 1)"]
    return []


def _likelihood_notes(functions: LikelihoodFunctions) -> list[str]:
    lines = explained_line(functions)
    if functions.imputations:
        lines.append(
            f"pooled over {len(functions.imputations)} imputations by Rubin's rules; the lines "
            "outside the tables describe the first"
        )
    if functions.estimate.groups:
        lines += _group_lines(functions)
    if (serial := functions.estimate.serial) and (
        series := functions.predictors.schema.formula.series
    ):
        lines.append(
            f"{series.label}: correlation {serial.correlation:.3f} (95% limits {serial.lower:.3f} "
            f"to {serial.upper:.3f}) at a distance of {serial.step:.4g}"
        )
        if serial.levels:
            lines.append(f"intervals and tests allow for the {serial.n_series:,} series' levels")
    if (design := functions.estimate.sandwich) and not design.n_strata:
        lines.append(
            f"intervals and tests allow for further differences between the "
            f"{design.n_clusters:,.0f} series, with {design.df:,.0f} degrees of freedom"
        )
    elif design:
        lines.append(
            f"design-based intervals: {design.n_clusters:,.0f} sampling units in "
            f"{design.n_strata:,} {'stratum' if design.n_strata == 1 else 'strata'}, "
            f"{design.df:,.0f} degrees of freedom"
        )
    return lines + note_lines(functions.estimate, functions.predictors.schema)


def _tuning_lines(functions: LikelihoodFunctions, record: FitRecord) -> list[str]:
    estimate, tuning = functions.estimate, record.tuning
    outcome = repr(tuning).partition("\n")[0]
    if "cluster" in record.data.option_columns and "whole clusters" in tuning.description:
        outcome += ", for whole clusters"
    lines = [f"tuning: {outcome}; {estimate.edf.sum():.1f} edf in all", *_widths(estimate.sigmas)]
    if not estimate.groups:
        return lines
    method = "the marginal likelihood (Laplace)"
    if estimate.family.has_dispersion:
        method = "the restricted likelihood (REML)"
        method += "" if estimate.family.is_quadratic else " of the working response"
    if estimate.serial and not estimate.family.is_quadratic:
        method = "penalized quasi-likelihood"
    if estimate.groups.is_given:
        rest = f"; {method} chose their correlations" if correlations(estimate) else ""
        return [*lines, f"the random terms' variances follow from the λs given{rest}"]
    criterion = "your criterion" if tuning.criterion == "user" else tuning.criterion
    rest = f"; {criterion} chose the other λs" if estimate.layout.is_penalized.any() else ""
    return [*lines, f"{method} chose the random terms' variances{rest}"]


def _group_lines(functions: LikelihoodFunctions) -> list[str]:
    estimate, labels = functions.estimate, functions.logit_labels
    design, pairs = estimate.design, correlations(estimate)
    random = (c for c in components_in_order(functions) if c.is_random)
    sizes = {design.marginals[c.marginals[-1]].factor: design.n_groups(c) for c in random}
    counted = ", ".join(f"{size:,} in {name}" for name, size in sizes.items())
    lines = [f"groups: {counted}"] if sizes else []
    for function, first, second, value in pairs:
        where = f" in {labels[function]}" * (len(labels) > 1)
        lines.append(f"correlation of {first.term} and {second.term}{where}: {value:.2f}")
    return lines


def _machine_notes(functions: MachineFunctions, details: MSVMDetails) -> list[str]:
    lines = [
        f"{details.n_support:,} support vectors; objective {details.objective:.6g}, "
        f"relative duality gap {details.duality_gap:.1e}",
        *_widths(functions.machine.sigmas),
    ]
    if details.n_landmarks:
        lines.append(
            f"Gaussian terms use {details.n_landmarks:,} landmarks, since the exact kernel "
            "among the support vectors would be past the memory budget"
        )
    for each in functions.machine.gaussians:
        names, term = each.coordinates.names, each.coordinates.term
        if len(names) < (count := len(functions.variables_of(term))):
            lines.append(f"{term} keeps {len(names):,} of its {count:,} variables; see `ranking`")
        if each.coordinates.relevances is not None:
            lines.append(f"{term} scales each variable by its relevance; see `smoothing`")
    if details.is_unmasked:
        lines.append("unmasked: the scores are a linear rule on a machine of balanced classes")
    if details.shortfall:
        lines.append(advice(details.shortfall))
    predicted = zip(functions.labels, details.confusion_mass.sum(axis=0).tolist(), strict=True)
    if absent := [str(label) for label, mass in predicted if not mass]:
        lines.append(
            f"never predicted: {', '.join(absent)}; if that is wrong, try interactions or a "
            "gaussian() term, or set costs or priors"
        )
    return lines


def _machine_tables(
    functions: MachineFunctions, details: MSVMDetails, is_weighted: bool
) -> dict[str, pd.DataFrame]:
    tables, confusion = {}, details.confusion_mass
    if functions.machine.keys:
        places, keys = map(list, zip(*keys_in_order(functions), strict=True))
        columns = {
            "λ": [f"{value:.1e}" for value in details.lambdas[places]],
            "edf": details.component_edf[:, places].sum(axis=0).round(2),
        }
        tables["Smoothing"] = pd.DataFrame(columns, pd.MultiIndex.from_tuples(keys))
    if not np.allclose(details.losses, 1 - np.eye(len(details.losses))):
        losses = by_true_and_predicted(functions.labels, details.losses)
        tables["Loss of each error, from costs and priors"] = losses.map("{:.3g}".format)
    error = 1 - confusion.trace() / confusion.sum()
    caption = f"Confusion table of the {'weighted ' * is_weighted}training rows ({error:.1%} wrong)"
    tables[caption] = by_true_and_predicted(functions.labels, confusion).map("{:,.0f}".format)
    return tables
