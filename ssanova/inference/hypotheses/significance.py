"""Whether a term is zero, by variance-component tests.

The statistic is z'(S + Λ)⁻¹z, z being the term's score at zero and S its information, both after
the other terms have adjusted. Λ is a fixed reference and not the tuned penalty, which was chosen
by looking at the same z. A few references, from stiff to flexible, are combined.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ssanova.arrays import FloatArray, IntArray
from ssanova.design import Component
from ssanova.families.binomial import Binomial
from ssanova.families.multinomial import Multinomial
from ssanova.inference.hypotheses import tails
from ssanova.inference.hypotheses.between_groups import ErrorStratum
from ssanova.inference.hypotheses.references import is_parametric, reference_weights, references
from ssanova.inference.uncertainty.adjusted_terms import (
    LargeTerm,
    adjusted,
    large_terms,
    solve_definite,
)
from ssanova.inference.uncertainty.aliasing import n_aliased
from ssanova.inference.uncertainty.posterior import Posterior
from ssanova.inference.uncertainty.profile_limits import AxisLosses
from ssanova.kernels.mercer import JOINT_PART
from ssanova.likelihood.estimate import Estimate, LoneRows

_FAINT = 1e-8  # of the Hessian's diagonal, so that an aliased column counts for nothing
_LEAST_P = 1e-300
_MOST_STEPS, _LEAST_GAIN = 40, 1e-4  # in deviance
_LEAST_SPREAD = 1e-6  # of the variance along an axis, so that rounding leaves it positive
_NO_NOISE = 1e-90  # a dispersion whose cube is lost
_LEAST_STEP, _MOST_STEP = 0.02, 0.1  # of a reference's variance; a stiff one needs longer steps
_WIDTHS_TRIED = 1.5  # the separate tests that a search for σ is worth; without it, sizes were 7-8%
_STEADYING = 5.0  # a statistic's bias is kept to about 1 over this, in standard errors

# Of a statistic, its traces, and how many times heavy tails inflate its variance.
_Tail: TypeAlias = Callable[[float, tails.Traces, float], float]


@dataclass(frozen=True)
class _TermScore:
    """About a term's coefficients in some functions, flattened function by function."""

    score: FloatArray
    information: FloatArray
    variance: FloatArray  # of the score, if the term is zero

    def transformed(self, matrix: FloatArray) -> "_TermScore":
        return _TermScore(
            matrix @ self.score,
            matrix @ self.information @ matrix.T,
            matrix @ self.variance @ matrix.T,
        )

    def whitened(self, precision: FloatArray) -> "_TermScore":
        """Its squared score is then z'(S + Λ)⁻¹z."""
        matrix = self.information + np.diag(precision)
        root, failed = lapack.dpotrf(matrix, lower=True)
        if failed:  # what the other terms leave of the information can be all rounding error
            rounding = 2 * abs(np.linalg.eigvalsh(matrix)[0])
            root = np.linalg.cholesky(matrix + rounding * np.eye(len(matrix)))
        return self.transformed(solve_triangular(root, np.eye(len(root)), lower=True))


def p_values(
    posterior: Posterior,
    term: str,
    mixing: FloatArray | None = None,
    among: Sequence[Component] = (),
) -> list[float]:
    """One for the term in all logits or, with `mixing`, one for each of those functions.

    If some of its components are `among` those tested, the rest adjust as other terms do.
    """
    design, found = posterior.estimate.design, _at_tuned_widths(posterior, term, mixing, among)
    factors = {design.marginals[i].factor for each in design.of_term(term) for i in each.marginals}
    if factors.isdisjoint(posterior.estimate.searched):
        return found
    return [min(_WIDTHS_TRIED * each, each ** (1 / _WIDTHS_TRIED)) for each in found]


def _at_tuned_widths(
    posterior: Posterior, term: str, mixing: FloatArray | None, among: Sequence[Component]
) -> list[float]:
    estimate = posterior.estimate
    components = among or estimate.design.of_term(term)
    is_lost = n_aliased(estimate, term) == estimate.layout.of_term(term).size
    if is_lost or is_untested(estimate, components[0]):
        return [np.nan] * (1 if mixing is None else len(mixing))
    places = estimate.layout.places[:, np.r_[tuple(c.columns for c in components)]]
    refitted = estimate.thin.p_values.get(term, ()) if estimate.thin and not among else ()
    if found := refitted[:1] if mixing is None or len(places) == 1 else refitted[1:]:
        return list(found)
    lone = estimate.find_lone_rows().get(term, LoneRows((1.0,)))
    if lone.p_value is not None:
        return [lone.p_value]
    if not estimate.layout.is_dense(places):
        terms = large_terms(estimate.hessian, posterior.precision, places, mixing)
        stiffness = max(stiffness_of(estimate, each) for each in components)
        return [_of_large_term(posterior, each, stiffness, lone.inflations[0]) for each in terms]
    evidence = _evidence(posterior, places.ravel())
    noise = _noise(posterior, components, places.ravel(), evidence.information)
    faint = _FAINT * estimate.hessian.diagonal()[places].mean()
    stiffnesses = [stiffness_of(estimate, each) for each in components]

    def tested(own: _TermScore, functions: FloatArray) -> float:
        if thin := posterior.thin:
            loadings = (functions @ thin.directions[:, places]).reshape(len(thin.directions), -1)
            joint = AxisLosses(thin.axes, thin.scales, thin.expansion, len(own.score))
            own = _as_likelihood_ratio(own, joint, loadings.T)
        tuned = 1 / (functions**2 @ (1 / estimate.precision[places])).ravel()
        steadying = _steadying(own.information, components, stiffnesses)
        tail = _tail(estimate, own, tuned + faint, noise)
        return _combined(own, components, faint + steadying, tail, lone.inflations)

    if mixing is None:
        return [tested(evidence, np.eye(len(places)))]

    size = places.shape[1]
    evidence = evidence.transformed(np.kron(np.linalg.inv(mixing).T, np.eye(size)))
    precision = 1 / (mixing**2 @ (1 / posterior.precision[places])).ravel() + faint
    # The term's part in the other functions adjusts too.
    covariance = solve_definite(evidence.information + np.diag(precision), np.eye(len(precision)))
    results = []
    for start in range(0, len(precision), size):
        own = slice(start, start + size)
        moves = solve_definite(covariance[own, own], covariance[own])
        others = precision.copy()
        others[own] = 0
        alone, prior = evidence.transformed(moves), moves * others @ moves.T
        alone = _TermScore(
            alone.score, alone.information + prior, alone.variance + estimate.dispersion * prior
        )
        results.append(tested(alone, mixing[[start // size]]))
    return results


def is_untested(estimate: Estimate, component: Component) -> bool:
    """A survey's sandwich covers only the dense coefficients."""
    return bool(component.is_grouped and estimate.sandwich and estimate.sandwich.n_strata)


def p_value_of_ratios(
    estimate: Estimate,
    term: str,
    information: FloatArray,
    ratio: Callable[[FloatArray], float],
    df: float,
) -> float:
    """`ratio` gives the deviance that the term gains under a reference precision."""
    evidence = _TermScore(np.zeros(len(information)), information, information)
    components, faint = estimate.design.of_term(term), _FAINT * estimate.n
    tail = partial(tails.over_independent_variance, error_df=df)
    return _combined(evidence, components, faint, tail, ratio=ratio)


def _evidence(posterior: Posterior, places: IntArray) -> _TermScore:
    estimate = posterior.estimate
    moves, information = adjusted(posterior.system, places)
    others = posterior.precision.copy()
    others[places] = 0
    score = moves @ posterior.system.reduce(posterior.score - others * estimate.coefficients)
    score += information @ estimate.coefficients[places]
    biases = posterior.bias_precision * (others > 0)
    if estimate.sandwich:
        return _TermScore(score, information, moves @ posterior.score_variance(biases) @ moves.T)
    variance = information + moves * (biases - others)[: moves.shape[1]] @ moves.T
    return _TermScore(score, information, estimate.dispersion * variance)


def _as_likelihood_ratio(
    evidence: _TermScore, thin: AxisLosses, loadings: FloatArray
) -> _TermScore:
    """Each thin axis gets the quadratic that touches its loss at the best fit without the term.

    `loadings` are (the term's coefficients, axes).
    """
    pulls, expansion = evidence.information @ loadings, thin.expansion
    among, score = loadings.T @ pulls, loadings.T @ evidence.score
    # The axes must leave the other coefficients a little of the term's variance.
    explained = among / np.sqrt(np.outer(expansion.information, expansion.information))
    before = 1 / expansion.information / max(np.linalg.eigvalsh(explained)[-1] + _LEAST_SPREAD, 1)
    identity, centres = np.eye(len(among)), expansion.scores / expansion.information
    pushes = np.linalg.solve(identity - among * before, np.column_stack([score, among]))
    steps, spreads = _without_term(thin, pushes[:, 0] - pushes[:, 1:] @ centres, pushes[:, 1:])
    added = spreads - before
    widened = _TermScore(
        evidence.score + pulls @ (steps - centres),
        evidence.information,
        evidence.variance
        + pulls * (thin.scales * spreads - expansion.inflation * before) @ pulls.T,
    )
    inverse = np.linalg.inv(identity + among * added)
    moves = np.eye(len(pulls)) - pulls * added @ inverse @ loadings.T
    information = moves @ evidence.information
    return replace(widened.transformed(moves), information=(information + information.T) / 2)


def _without_term(
    thin: AxisLosses, slope: FloatArray, curvature: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Minimise the axes' losses plus this quadratic. Gives the centres and spreads that touch."""

    def total(at: FloatArray) -> float:
        return float(thin.scales @ thin.at_steps(at)[0] ** 2 + at @ (2 * slope + curvature @ at))

    at, gain = np.zeros(len(slope)), np.inf
    for _ in range(_MOST_STEPS):
        roots, slopes = thin.at_steps(at)
        information = (thin.scales * slopes**2).clip(_LEAST_SPREAD, 1 / _LEAST_SPREAD)
        centres = at - roots * np.sqrt(thin.scales / information)
        if gain < _LEAST_GAIN:
            break
        step = np.linalg.solve(curvature + np.diag(information), information * centres - slope) - at
        trials = (at + step / 2**halvings for halvings in range(_MOST_STEPS))
        here = total(at)
        at = next((trial for trial in trials if total(trial) < here), at)
        gain = here - total(at)
    return centres, 1 / information


def _combined(
    evidence: _TermScore,
    components: Sequence[Component],
    least: FloatArray | float,
    tail: _Tail,
    inflations: Sequence[float] = (1.0,),
    ratio: Callable[[FloatArray], float] | None = None,
) -> float:
    """By the Cauchy rule, which holds however the references' p-values depend on each other."""
    precisions, found = references(evidence.information, components), []
    inflated = np.take(inflations, np.arange(len(precisions)), mode="clip")
    weights = reference_weights(components, inflated)
    for reference, inflation in compress(zip(precisions, inflated, strict=True), weights):
        white = evidence.whitened(reference + least)
        square = white.variance @ white.variance
        traces = np.trace(white.variance), np.trace(square), np.vdot(square, white.variance)
        statistic = ratio(reference) if ratio else float(white.score @ white.score)
        found.append(tail(statistic, tails.Traces(*map(float, traces)), inflation))
    weights = weights[weights > 0]
    cauchy = np.average(1 / np.tan(np.pi * np.clip(found, _LEAST_P, 1 - 1e-9)), weights=weights)
    return float(np.arctan2(1, cauchy) / np.pi)


def stiffness_of(estimate: Estimate, component: Component) -> float:
    """How many times its information is added to the reference of a component of small levels.

    If a level's Hessian follows its own outcomes, dividing by it inflates the statistic: by about
    √levels standard errors, over the information and reference of one level.
    """
    if not estimate.family.is_hessian_random or (component.rank and not component.is_grouped):
        return 0.0
    size, total = (
        len(component.eigenvalues),
        estimate.hessian.diagonal()[estimate.layout.places[:, 0]].mean(),
    )
    return max(_STEADYING * np.sqrt(size - 1) * size / max(float(total), _FAINT) - 1, 0.0)


def _steadying(
    information: FloatArray, components: Sequence[Component], stiffnesses: Sequence[float]
) -> FloatArray:
    sizes = [len(c.eigenvalues) for c in components]
    diagonal = information.diagonal().reshape(-1, sum(sizes)).clip(0)
    means = np.add.reduceat(diagonal, np.cumsum([0, *sizes[:-1]]), axis=1) / sizes
    return np.repeat(means * stiffnesses, sizes, axis=1).ravel()


def _of_large_term(
    posterior: Posterior, term: LargeTerm, stiffness: float, inflation: float
) -> float:
    """The same test, at one reference. The derivatives of log|I + tS/Λ| at 1 give the traces."""
    estimate = posterior.estimate
    moves = min(_LEAST_STEP * (1 + stiffness), _MOST_STEP) * np.arange(-3, 4)
    systems = [term.system(term.information * (1 + stiffness) / (1 + move)) for move in moves]
    score = term.score(estimate.coefficients, estimate.score)
    statistic = float(score @ systems[3].solve(score)) / estimate.dispersion
    logs = np.array([system.log_determinant for system in systems]) + term.size * np.log1p(moves)
    series = np.polynomial.polynomial.polyfit(moves, logs - logs[3], 6)
    first, second = series[1], -2 * series[2]
    # Under a stiff reference the third may be lost in rounding; equal weights give the least.
    traces = tails.Traces(first, second, max(3 * series[3], second**2 / max(first, _LEAST_P)))
    if estimate.groups and has_one_outcome_a_row(estimate) and not estimate.serial:
        # At the modes of small groups the rows' variances are too high, as their residuals show.
        n_squares, edf = estimate.n * estimate.layout.n_functions, term.edf(estimate.edf)
        taken = float(term.part(estimate.coefficients) @ (score + estimate.score))
        squares = n_squares * estimate.groups.scatter + taken
        if found := tails.as_share(
            statistic / squares, traces, n_squares + edf - estimate.edf.sum(), inflation
        ):
            return found
    return tails.over_independent_variance(statistic, traces, inflation, posterior.df)


def _noise(
    posterior: Posterior, components: Sequence[Component], places: IntArray, information: FloatArray
) -> ErrorStratum:
    """Lines and levels keep the degrees of freedom of their intervals."""
    estimate = posterior.estimate
    if any(c.pool for c in components) and not (estimate.groups or estimate.serial):
        # A wide term spans much of the noise, whose squares' sum is all but fixed for classes too.
        if estimate.is_dispersion_profiled:
            return ErrorStratum(posterior.df, is_whole=True)
        if has_one_outcome_a_row(estimate):
            df = estimate.n * estimate.layout.n_functions - estimate.edf.sum()
            # About a fitted constant they sum to n, not n − 1. A term that spans all rows feels it.
            is_joint = components[0].parts == (JOINT_PART,)
            return ErrorStratum(max(float(df), 1.0), 1 + is_joint / max(estimate.n - 1, 1), True)
    if all(map(is_parametric, components)):
        return ErrorStratum(posterior.score_df(places, information))
    counts = estimate.count_dispersion
    if counts and counts.is_doubtful and not estimate.sandwich:  # a curve has no GLM to agree with
        within = ErrorStratum(counts.df, counts.value)
    elif posterior.strata and not estimate.serial:
        within = ErrorStratum(posterior.df)
    else:
        within = ErrorStratum(posterior.score_df(places, information))
    return posterior.strata.noise(places, information, within) if posterior.strata else within


def has_one_outcome_a_row(estimate: Estimate) -> bool:
    is_counted = estimate.count_dispersion or estimate.is_dispersion_given or estimate.sandwich
    return isinstance(estimate.family, Binomial | Multinomial) and not is_counted


def _tail(
    estimate: Estimate, evidence: _TermScore, tuned: FloatArray, noise: ErrorStratum
) -> _Tail:
    """Where the noise's variance was estimated, the term as tuned took some of that noise.

    That is given back, and the statistic is judged as a share of the noise without the term. The
    noise's squares are only roughly known beside other terms, so the F test is kept as a bound.
    """
    if estimate.sandwich:
        return lambda statistic, traces, _: tails.under_design(statistic, traces, noise.df)
    if np.isinf(noise.df) or estimate.dispersion < _NO_NOISE:
        return partial(tails.over_independent_variance, error_df=noise.df)
    white, unit = evidence.whitened(tuned), estimate.dispersion
    taken = float(white.score @ (2 * white.score - white.information @ white.score))
    squares, n_squares = noise.df * noise.level * unit + taken, noise.df + white.information.trace()
    if noise.is_whole and not estimate.is_dispersion_profiled:  # the classes' chances fix them
        squares = n_squares * noise.level

    def tail(statistic: float, traces: tails.Traces, inflation: float) -> float:
        relative = tails.Traces(*np.divide(traces, unit ** np.arange(1, 4)))
        found = tails.as_share(statistic / squares, relative, n_squares, inflation)
        bound = tails.over_independent_variance(
            statistic / noise.level, traces, inflation, noise.df
        )
        return found if noise.is_whole and found else max(found, bound)

    return tail
