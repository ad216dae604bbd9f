"""Tests of terms that a few rows can decide, as where levels have one row.

One outlier among those rows then passes for an effect. Under heavy tails the statistic's variance
is larger, by what permuting the residuals would give it (Box and Watson 1962).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ssanova.algebra import System
from ssanova.arrays import FloatArray
from ssanova.deferred import Deferred, known
from ssanova.design import Design
from ssanova.design.design import Values
from ssanova.families import Derivatives, Family
from ssanova.families.gaussian import Gaussian
from ssanova.inference.hypotheses import tails
from ssanova.inference.hypotheses.ratio_tests import fit_without
from ssanova.inference.hypotheses.references import is_parametric, references
from ssanova.inference.hypotheses.significance import has_one_outcome_a_row, p_values
from ssanova.inference.uncertainty.posterior import Posterior
from ssanova.likelihood.estimate import Estimate, LoneRows
from ssanova.likelihood.nuisance import pearson_dispersion
from ssanova.losses import Expansion, Loss, RowBlock, Sums
from ssanova.threads import single_threaded_blas

# Of the statistic's variance; a 5% test then has a size of 5.8%. Below it a test is left as other
# software gives it, and at twice it, it is corrected in full.
_HARMLESS = 0.1
# An outlier is among those rows or is not, which makes the tail heavier than that of a χ².
# Classes and counts do not need it.
_LUMPY = 1.5
_HARMLESS_BIAS = 0.1  # in the statistic's standard errors, were each level's own error 1/rows
_RATIOS_SHARE = 0.2  # of a refitted test's level; the score test, whose size is surer, has the rest
_FAINT = 1e-8


def lone_rows(loss: Loss, estimate: Estimate) -> Deferred[Mapping[str, LoneRows]]:
    """By term, for independent rows. Those in memory are kept, and read when it is wanted."""
    if estimate.sandwich or estimate.serial or estimate.family.is_hessian_random:
        return known({})
    design = estimate.design
    # Among classes, the tests of curves keep their size without it, and would be timid with it.
    spared = {c.term for c in design.components if c.rank and not c.is_grouped}
    spared = spared if has_one_outcome_a_row(estimate) else set()
    terms = dict.fromkeys(each.term for each in design.components if each.term not in spared)
    if not (tested := [t for t in terms if np.r_[design.term_columns(t)].size > 1]):
        return known({})
    if not loss.data.source.in_memory:
        return known(_found(loss, estimate, tested))
    return Deferred(partial(_found, loss.detached(), estimate, tested))


@dataclass(frozen=True)
class _DenseTerm:
    """In each function, about its mean. The other terms are not adjusted for."""

    design: Design
    label: str
    coefficients: FloatArray  # (functions, columns)
    means: FloatArray  # of the features, likewise
    whitenings: FloatArray  # (functions, references, columns, columns)
    squares: FloatArray  # (functions, references): the sum of the statistic's squared eigenvalues

    @staticmethod
    def of(estimate: Estimate, label: str) -> "_DenseTerm":
        design, hessian = estimate.design, estimate.hessian.dense
        means, whitenings, squares = [], [], []
        for places in estimate.layout.places:
            constant, own = places[0], places[design.term_columns(label)]
            means.append(hessian[constant, own] / max(hessian[constant, constant], 1e-300))
            information = hessian[np.ix_(own, own)] - np.outer(means[-1], hessian[constant, own])
            faint, identity = _FAINT * hessian.diagonal()[own].mean() + 1e-300, np.eye(len(own))
            roots = (
                np.linalg.cholesky(information + np.diag(each + faint))
                for each in references(information, design.of_term(label))
            )
            whitenings.append([solve_triangular(root, identity, lower=True) for root in roots])
            squares.append([np.square(w @ information @ w.T).sum() for w in whitenings[-1]])
        coefficients = estimate.by_function[:, design.term_columns(label)]
        return _DenseTerm(design, label, coefficients, *map(np.array, (means, whitenings, squares)))

    def at(self, values: Values) -> tuple[FloatArray, FloatArray]:
        """Its (functions, rows) values, and (functions, references, rows) leverages by weight."""
        components = self.design.of_term(self.label)
        rows: slice | np.ndarray = slice(None)
        if components[0].parts == ("nominal",):
            (name,) = self.design.names_of(components[0])
            levels, rows = np.unique(values[name], return_inverse=True)
            values = {name: levels}
        else:
            values = {name: values[name] for c in components for name in self.design.names_of(c)}
        features = self.design.features_of(components, values)
        fitted = self.coefficients @ features - np.sum(self.coefficients * self.means, 1)[:, None]
        leverages = []
        for whitenings, means in zip(self.whitenings, self.means, strict=True):
            white = whitenings @ (features - means[:, None])
            leverages.append(np.einsum("jcr,jcr->jr", white, white))
        return fitted[:, rows], np.array(leverages)[..., rows]


@dataclass(frozen=True)
class _GroupedTerm:
    """The same, its coefficients taken as uncorrelated."""

    design: Design
    label: str
    coefficients: FloatArray  # of all the design's columns, as are the variances
    variances: FloatArray
    squares: FloatArray

    @staticmethod
    def of(estimate: Estimate, label: str) -> "_GroupedTerm":
        columns = estimate.design.term_columns(label)
        information = estimate.layout.by_function(estimate.hessian.diagonal())
        variances = 1 / (information + information[:, columns].mean(axis=1)[:, None] + 1e-300)
        squares = np.square(information * variances)[:, columns].sum(axis=1, keepdims=True)
        return _GroupedTerm(estimate.design, label, estimate.by_function, variances, squares)

    def at(self, values: Values) -> tuple[FloatArray, FloatArray]:
        sums = []
        for component in self.design.of_term(self.label):
            codes, features = self.design.in_groups(component, values)
            starts = np.r_[component.columns][:: self.design.n_groups(component)]
            columns, features = starts[:, None] + codes, features * (codes >= 0)
            pairs = (self.coefficients, features), (self.variances, features**2)
            sums.append([np.sum(own[:, columns] * each, axis=1) for own, each in pairs])
        fitted, leverages = np.sum(sums, axis=0)
        return fitted, leverages[:, None]


@single_threaded_blas()
def _found(loss: Loss, estimate: Estimate, labels: list[str]) -> dict[str, LoneRows]:
    layout, family, found = estimate.layout, estimate.family, {}
    terms = [
        (_DenseTerm if layout.is_dense(layout.of_term(t)) else _GroupedTerm).of(estimate, t)
        for t in labels
    ]
    summing = partial(_sums, family, estimate.by_function, terms)
    for term, own in zip(
        terms, loss.light.total(estimate.coefficients, summing).items, strict=True
    ):
        (n, squares, fourths, weights, squared_weights), (first, second) = own.items
        with np.errstate(all="ignore"):  # without noise, there is nothing to allow for
            kurtosis = fourths * (weights / squares) ** 2 / squared_weights - 3
            unevenness = (second - first**2 / n[:, None]) / (2 * term.squares.sum(axis=0))
            allowance = LoneRows(tuple(_inflated(kurtosis @ unevenness, family).tolist()))
        is_biased = second[0, -1] > _HARMLESS_BIAS * np.sqrt(2 * term.squares[0, -1])
        if is_biased and _needs_refit(estimate, term.label, allowance):
            there = fit_without(loss, estimate, term.label)
            p_value = _by_score(loss, estimate, there, term.label, allowance)
            if not family.can_separate:
                by_ratio = _by_ratio(loss, estimate, there, term.label, unevenness[0, -1])
                p_value = min(p_value / (1 - _RATIOS_SHARE), by_ratio / _RATIOS_SHARE, 1.0)
            allowance = replace(allowance, p_value=p_value)
        if allowance.p_value is not None or max(allowance.inflations) > 1:
            found[term.label] = allowance
    return found


def _inflated(rises: FloatArray, family: Family) -> FloatArray:
    rises = np.nan_to_num(rises, posinf=0, neginf=0)
    taken = (rises / _HARMLESS - 1).clip(0, 1)
    return np.asarray(1 + taken * rises * (1 if family.can_separate else _LUMPY))


def _sums(
    family: Family,
    by_function: FloatArray,
    terms: list[_DenseTerm | _GroupedTerm],
    rows: RowBlock,
    at: Derivatives,
) -> Sums:
    """For each term: moments of the residuals without it, and of the rows' leverages in it."""
    table, found = rows.table, []
    functions = rows.predict(by_function) + family.shift(table.offset)

    def weights(own: Derivatives) -> FloatArray:
        return np.array([own.weight(a, a) for a in range(len(functions))])

    fitted_weights = weights(at)[:, None]
    for term in terms:
        fitted, leverages = term.at(table.values)
        leverages = leverages * fitted_weights
        without = family.derivatives(functions - fitted, table)
        squares, own = without.residual**2, weights(without)
        moments = np.array([np.ones_like(own), squares, squares**2, own, own**2])
        found.append(Sums((moments @ table.mass, np.array([leverages, leverages**2]) @ table.mass)))
    return Sums(tuple(found))


def _needs_refit(estimate: Estimate, term: str, allowance: LoneRows) -> bool:
    """A level can go all the way to its few rows, where the loss is no quadratic."""
    family, components = estimate.family, estimate.design.of_term(term)
    if family.is_quadratic or estimate.groups or has_one_outcome_a_row(estimate):
        return False
    if family.can_separate:  # whose thin axes serve, unless the tails are heavy
        is_heavy = family.n_functions == 1 and allowance.inflations[-1] > 1
        return is_heavy and all(map(is_parametric, components))
    return all(each.parametric for each in components)


def _by_score(
    loss: Loss, estimate: Estimate, there: Expansion, term: str, allowance: LoneRows
) -> float:
    """The test of the working response, about the fit without the term."""
    gradient = there.score - estimate.precision * there.coefficients
    after = there.at(there.coefficients + System(there.hessian, estimate.precision).solve(gradient))
    n_free = max(estimate.n - float(estimate.edf.sum()), 1.0)
    before = pearson_dispersion(loss, there, float(estimate.edf.sum()))
    least = estimate.dispersion if estimate.family.can_separate else _FAINT * before
    dispersion = max(before - 2 * (there.loss - after.loss) / n_free, least)
    working = replace(
        estimate,
        family=Gaussian(),
        coefficients=after.coefficients,
        score=after.score,
        hessian=after.hessian,
        dispersion=estimate.dispersion if estimate.is_dispersion_given else dispersion,
        count_dispersion=None,
        find_thin=known(None),
        find_lone_rows=known({term: allowance}),
    )
    return p_values(Posterior(working), term)[0]


def _by_ratio(
    loss: Loss, estimate: Estimate, there: Expansion, term: str, unevenness: float
) -> float:
    """The F test of the deviance. A score levels off, so it can miss a level that lies far off."""
    fitted, without = (
        loss.light.total(each, lambda rows, at: np.array([at.loss, at.loss**2]) @ rows.table.mass)
        for each in (estimate.coefficients, there.coefficients)
    )
    penalties = estimate.precision @ (there.coefficients**2 - estimate.coefficients**2)
    gain, size = 2 * (without[0] - fitted[0]) + penalties, estimate.layout.of_term(term).size
    dispersion, df = estimate.dispersion, np.inf
    if not estimate.is_dispersion_given:  # a lone row gains its whole deviance
        df = max(estimate.n - float(estimate.edf.sum()), 1.0)
        dispersion = max(dispersion, 2 * fitted[0] / df)
    kurtosis = estimate.n * without[1] / max(without[0] ** 2, 1e-300) - 3
    inflation = float(_inflated(kurtosis * unevenness, estimate.family))
    traces = tails.Traces(size, size, size)
    return tails.over_independent_variance(gain / dispersion, traces, inflation, df)
