"""Tests of terms by true refits, for where numbers separate the classes, or nearly.

The fit without a term is then far from the fit with it, along no axis that a table could hold. The
statistic is the penalized likelihood ratio, which `significance` has to second order.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ssanova.algebra import BlockMatrix, Layout, System
from ssanova.arrays import FloatArray, IntArray
from ssanova.inference.hypotheses.between_groups import ErrorStratum, Strata
from ssanova.inference.hypotheses.significance import p_value_of_ratios, p_values, stiffness_of
from ssanova.inference.uncertainty.adjusted_terms import adjusted
from ssanova.inference.uncertainty.aliasing import free_columns, without_ridge
from ssanova.inference.uncertainty.groups import fixed_part
from ssanova.inference.uncertainty.posterior import Posterior
from ssanova.inference.uncertainty.profile_limits import as_mid_p
from ssanova.likelihood.estimate import Estimate, Sandwich
from ssanova.likelihood.newton import newton
from ssanova.likelihood.nuisance import constant_fit
from ssanova.losses import Expansion, Loss
from ssanova.losses.loss import Cut
from ssanova.mixed.covariances import GroupCovariances
from ssanova.mixed.variances import VarianceProblem

# A survey's sandwich, at any fit.
SandwichAt: TypeAlias = Callable[[Loss, Estimate], Sandwich]

_TOLERANCE = 1e-3  # in log-likelihood
_FIXED = 1e12  # times the information: a precision that holds a coefficient at zero
_FAINT_RIDGE = 1e-6  # on a shrunk line, which is tested as if it were not
_STEEP = 1e4  # times the coefficients: a row that is on its right side then has no loss


@dataclass(frozen=True)
class _TermFit:
    at: Expansion
    deviance: float  # with the penalty, and with any groups integrated out
    log_information: float  # the log determinant of that about the other terms
    of_sizes: FloatArray  # the variances of the classes' sizes, along uncorrelated directions


@dataclass(frozen=True, eq=False)
class _ShownTerm(Loss):
    """The `inner` loss, with one term's coefficients, at `places`, in the functions shown."""

    inner: Loss
    places: IntArray

    @property
    def cut(self) -> Cut:
        return self.inner.cut

    @cached_property
    def layout(self) -> Layout:
        return self.inner.layout

    def expand(self, coefficients: FloatArray, reuse: Expansion | None = None) -> Expansion:
        at = self.inner.expand(self._times(self._back, coefficients), reuse)
        hessian = reuse.hessian if reuse else self.turned(at.hessian)
        return Expansion(coefficients, at.loss, self._times(self._back.T, at.score), hessian, None)

    def turned(self, hessian: BlockMatrix) -> BlockMatrix:
        dense = self._times(self._back.T, self._times(self._back.T, hessian.dense).T)
        return replace(hessian, dense=dense, cross=self._times(self._back.T, hessian.cross.T).T)

    @cached_property
    def _back(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self.family.mixing), dtype=float)

    def _times(self, matrix: FloatArray, vectors: FloatArray) -> FloatArray:
        found = vectors.copy()
        found[self.places] = np.tensordot(matrix, vectors[self.places], 1)
        return found


def ratio_tests(
    loss: Loss, estimate: Estimate, sandwich_at: SandwichAt | None, fitted: Estimate, by_class: bool
) -> dict[str, tuple[float, ...]]:
    """Each fixed term's p-value, the others keeping their λs; then, `by_class`, that in each.

    `estimate` has the Hessian of `loss`, in which the rows are independent. `fitted` has the fit's.
    """
    tests = _RatioTests(loss, estimate, sandwich_at, fitted)
    components = estimate.layout.dense_design.components
    return {
        term: tests.p_values(term, by_class) for term in dict.fromkeys(c.term for c in components)
    }


def tests_of_small_levels(
    loss: Loss, estimate: Estimate, sandwich_at: SandwichAt | None
) -> dict[str, tuple[float, ...]]:
    """Score tests at true fits without each such term, in the same order as `ratio_tests`.

    Where the Hessian follows the outcomes, the quadratic about the fit errs in every level alike.
    """
    found, layout, has_classes = {}, estimate.layout, estimate.layout.n_functions > 1
    for component in layout.dense_design.components:
        if component.parametric and stiffness_of(estimate, component):
            term = component.term
            there = _moved(estimate, fit_without(loss, estimate, term))
            posterior = Posterior(replace(there, sandwich=sandwich_at and sandwich_at(loss, there)))
            by_class = p_values(posterior, term, estimate.family.mixing) if has_classes else []
            found[term] = (*p_values(posterior, term), *by_class)
    return found


def fit_without(loss: Loss, estimate: Estimate, term: str) -> Expansion:
    """The other terms keep their λs."""
    places = estimate.layout.of_term(term)
    precision, start = estimate.precision.copy(), estimate.coefficients.copy()
    start[places], precision[places] = 0, _FIXED * estimate.hessian.dense.diagonal().max()
    return newton(loss, precision, start, _TOLERANCE).expansion


class _RatioTests:
    def __init__(
        self, loss: Loss, estimate: Estimate, sandwich_at: SandwichAt | None, fitted: Estimate
    ) -> None:
        self._loss, self._estimate, self._sandwich_at = loss, estimate, sandwich_at
        self._fitted, self._precision = fitted, without_ridge(estimate)
        # Separated rows weigh nothing at the fit, so the reference priors are set at the constant.
        self._bare = constant_fit(loss)
        self._constant = loss.expand(loss.constant(self._bare.coefficients))
        self._at_constant = System(self._constant.hessian, estimate.precision)
        self._fixing = _FIXED * self._constant.hessian.dense.diagonal().max()
        self._is_penalized = np.ones(estimate.layout.size)
        self._is_penalized[estimate.layout.places[:, free_columns(estimate.design)]] = 0
        self._freed = newton(loss, self._precision, estimate.coefficients, _TOLERANCE).expansion
        steep = loss.expand(_STEEP * self._freed.coefficients, self._freed)
        self._is_complete = steep.loss < np.log(2)

    def p_values(self, term: str, by_class: bool) -> tuple[float, ...]:
        estimate, precision = self._estimate, self._precision.copy()
        places, start = estimate.layout.of_term(term), self._freed.coefficients.copy()
        flat = places.ravel()
        start[flat], precision[flat] = 0, self._fixing
        without = self._refit(self._loss, flat, precision, start)
        if estimate.groups and not estimate.groups.is_given:
            estimate = self._with_own_variances(_moved(estimate, without.at), precision)
            precision[estimate.layout.n_dense :] = estimate.precision[estimate.layout.n_dense :]
            without = self._refit(self._loss, flat, precision, estimate.coefficients)
        inflation, df = self._noise(flat, _moved(estimate, without.at))

        def tested(loss: Loss, at_constant: System, own: IntArray, without: _TermFit) -> float:
            def ratio(reference: FloatArray) -> float:
                ridge = np.where(self._is_penalized, _FAINT_RIDGE, self._precision)[own]
                precision[own] = np.maximum(reference, ridge)
                refit = self._refit(loss, own, precision, without.at.coefficients)
                return self._statistic(without, refit, inflation)

            return p_value_of_ratios(estimate, term, adjusted(at_constant, own)[1], ratio, df)

        found = [tested(self._loss, self._at_constant, flat, without)]
        if by_class:
            # The term's part in the other classes adjusts, as other terms do.
            mixing = estimate.family.mixing
            shown = _ShownTerm(self._loss.family, self._loss.data, self._loss, places)
            at_constant = System(shown.turned(self._constant.hessian), self._estimate.precision)
            for own in places:
                precision[places] = 1 / (mixing**2 @ (1 / self._precision[places]))
                precision[own] = self._fixing
                reduced = self._refit(shown, own, precision, without.at.coefficients)
                found.append(tested(shown, at_constant, own, reduced))
        return tuple(found)

    def _statistic(self, without: _TermFit, refit: _TermFit, inflation: float) -> float:
        gain = max(without.deviance - refit.deviance, 0.0) / inflation
        if self._is_complete:  # twice the chance of this outcome, given its classes' sizes
            given = np.log((2 * np.pi * without.of_sizes / inflation).clip(1)).sum()
            return float(as_mid_p(max(gain - given - np.log(4), 0.0)))
        # Cox and Reid's adjustment, as the other terms steepen too. It fails where their
        # information vanishes, so it may take no more than half.
        return max(gain + refit.log_information - without.log_information, gain / 2)

    def _refit(
        self, loss: Loss, places: IntArray, precision: FloatArray, start: FloatArray
    ) -> _TermFit:
        at = newton(loss, precision, start, _TOLERANCE, self._bare).expansion
        penalty = float((precision * self._is_penalized) @ at.coefficients**2)
        held = np.maximum(precision, self._estimate.precision * (1 - self._is_penalized))
        held[places] = self._fixing
        system = System(at.hessian, held)
        of_groups = system.groups.log_determinant if system.groups else 0.0
        deviance = (2 * at.loss + penalty) / self._estimate.dispersion + of_groups
        constants = self._estimate.layout.places[:, 0]
        of_sizes = np.linalg.eigvalsh(system.information[np.ix_(constants, constants)])
        return _TermFit(at, deviance, system.log_determinant - of_groups, of_sizes)

    def _with_own_variances(self, there: Estimate, precision: FloatArray) -> Estimate:
        """A term that separates leaves the groups no variance, so it is found without the term."""
        assert there.groups
        layout, dense = there.layout, there.layout.n_dense
        unknown = np.full((layout.n_functions, layout.n_grouped), np.nan)
        covariances = GroupCovariances.of(layout, self._constant.hessian, unknown)
        fixed = fixed_part(replace(there, precision=precision))
        problem = VarianceProblem(self._loss, covariances, fixed, there.coefficients)
        found = problem.solve(covariances.is_variance * 1.0, is_rough=True)
        variances = [own.diagonal() for own in covariances(found.parameters)]
        tiers = zip(layout.tiers, variances, strict=True)
        of_groups = (np.tile(1 / own, tier.n_groups) for tier, own in tiers)
        groups = replace(
            there.groups,
            covariances=tuple(map(np.diag, variances)),
            adjustment=0 * there.groups.adjustment,
        )
        precision = np.concatenate([there.precision[:dense], *of_groups])
        return replace(there, coefficients=found.coefficients, precision=precision, groups=groups)

    def _noise(self, places: IntArray, there: Estimate) -> tuple[float, float]:
        """At the fit without the term: its score's design effect, and that variance's freedom."""
        system, among = System(there.hessian, there.precision), np.ix_(places, places)
        if self._sandwich_at:
            sandwich, score = self._sandwich_at(self._loss, there), system.reduce(there.score)
            # Were the term zero, the scores' sum would be noise too. It takes the place of an F.
            meat = (sandwich.df * sandwich.meat + np.outer(score, score)) / (sandwich.df + 1)
            rows = system.dense_inverse[places]
            weights = rows.T @ np.linalg.solve(rows[:, places], rows)
            usual = system.reduced(there.hessian) if system.groups else there.hessian.dense
            effect = np.vdot(weights, meat) / (np.vdot(weights, usual) + 1e-300)
            return max(float(effect) / there.dispersion, 1.0), np.inf
        df = there.dispersion_df
        if there.groups and not there.groups.is_given:
            df = Strata(there).noise(places, adjusted(system, places)[1], ErrorStratum(df)).df
        own, fitted = (each.hessian.dense[among].trace() for each in (self._estimate, self._fitted))
        return max(own / max(fitted, 1e-300), 1.0), df


def _moved(estimate: Estimate, at: Expansion) -> Estimate:
    names = "coefficients", "score", "hessian", "score_variance"
    return replace(estimate, **{name: getattr(at, name) for name in names})
