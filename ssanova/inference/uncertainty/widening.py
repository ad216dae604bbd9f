"""The prior that intervals use: one that carries the uncertainty of λ, and of the smoothness.

Under the tuned prior alone, a component that was smoothed away has an interval of no width. So each
component's variance, and how fast it falls from feature to feature, get a posterior. Each feature
is then given the precision under which its mean squared error is the one averaged over that.

The constants were chosen on simulated truths, for coverage near 95% at the least width.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, softmax

from ssanova.arrays import FloatArray
from ssanova.design import Component
from ssanova.families.binomial import Binomial
from ssanova.families.cumulative import Cumulative
from ssanova.families.multinomial import Multinomial
from ssanova.inference.uncertainty.adjusted_terms import fit_beside
from ssanova.inference.uncertainty.groups import fixed_part
from ssanova.kernels.mercer import JOINT_PART
from ssanova.likelihood.estimate import Estimate, Widening
from ssanova.likelihood.variance_priors import marginal_deviances, pool_priors

# A level is the logarithm of a component's summed odds. They run from where it is off to well past
# the sum of its squares, since a steep fall needs a high level to free a second feature.
_LOWEST_LEVEL, _PAST_SQUARES, _N_LEVELS = -8.0, 14.0, 64
_PLAIN_LEVEL = 6.0  # a signal that no test would miss
# A shape is (flat, power): variances are level until the kernel's log eigenvalues have fallen by
# `flat`, and then fall `power` times as fast. A curve may be as smooth as a parabola, as rough as a
# kink or a logarithm, or a wave among its first five features; with more, its limits would ripple.
_SHAPES = np.array([(0, 8), (0, 3 / 4), (5, 2)])
_SHAPES_IN_POOL = np.array([(0, 2), (0, 1)])  # a pooled curve has a rough component beside it
_KERNELS_OWN = np.array([(0, 1)])
# Each shape is from 2 to 4 times as likely as the last, as the doubt goes from 0 to 1. If true,
# the rougher is the harder to see, and if false it costs only width.
_ROUGHER = 2.0
_MOST_MISSED = 3.0  # times the gain that the quadratic foresees; more is a sign of separation
_LEAST_SCALE = 0.01  # of the dispersion, or a component that spans every row could leave no noise
_LEAST_CLASS_SCALE = 0.25  # below it classes are separated, and their logits have no bound
_MOST_SHARE = 0.999  # keeps a precision positive, and is too near 1 to show in a width
_FOUND_EDF = 1.0
_LEAST_EDF = 1e-11  # less is rounding error


class _Features(NamedTuple):
    """(functions, columns): what the data say of each, once all the others have adjusted."""

    information: FloatArray
    squares: FloatArray  # of its score, in units of that score's variance
    odds: FloatArray  # as tuned
    design_effects: FloatArray  # a survey's noise would otherwise pass for a rough curve

    @property
    def shares(self) -> FloatArray:
        """What each keeps of its unpenalized estimate."""
        return self.odds / (1 + self.odds)

    def of(self, component: Component) -> "_Features":
        information, squares, odds, effects = (each[:, component.columns] for each in self)
        effect = effects.mean(axis=1, keepdims=True).clip(1)  # one by one they are too noisy
        return _Features(information, squares / effect, odds, effect)


class _Prior(NamedTuple):
    """Of the shape and the level of a pool's components.

    Their levels are normal. Above the plain level, the prior of their mean is flat. Below, it is
    flat in the variance to the power `doubt`; at 0, a signal in doubt would be taken for none.
    """

    shapes: FloatArray
    weights: FloatArray
    doubt: float


class _Mixture(NamedTuple):
    """A component under each (shape, level, function)."""

    likelihoods: FloatArray  # times the shape's weight
    errors: FloatArray  # of each tuned coefficient, in units of its unpenalized variance


def interval_precision(estimate: Estimate) -> FloatArray:
    return estimate.widening.of_intervals if estimate.widening else _widened(estimate, False)


def band_precision(estimate: Estimate) -> FloatArray:
    return estimate.widening.of_bands if estimate.widening else _widened(estimate, True)


def widening_of(estimate: Estimate) -> Widening:
    if estimate.widening:
        return estimate.widening
    of_curves = _widened(estimate, True)
    return Widening(_widened(estimate, False), of_terms=of_curves, of_bands=of_curves)


def _widened(estimate: Estimate, is_of_curve: bool) -> FloatArray:
    fixed, layout, trust = fixed_part(estimate), estimate.layout, _trust(estimate)
    features, pools = _features(fixed), defaultdict(list)
    for component in fixed.design.penalized:
        # An interaction's components tend to be present, or absent, together.
        alone = component.term if len(component.marginals) > 1 else component.start
        pools[component.pool or (alone,)].append((component, features.of(component)))
    firsts = [members[0][0] for members in pools.values()]
    precision, interacting = layout.by_function(estimate.precision).copy(), _interacting(fixed)
    for first, members in zip(firsts, pools.values(), strict=True):
        is_interacting = not interacting.isdisjoint(fixed.design.names_of(first))
        prior = _prior(first, firsts, is_of_curve, is_interacting)
        errors = _expected_errors(estimate, members, prior)
        for (component, own), each in zip(members, errors, strict=True):
            shares = (own.shares + trust * _added_shares(each, own)).clip(1e-300, _MOST_SHARE)
            tuned = precision[:, component.columns]
            np.minimum(own.information * (1 / shares - 1), tuned, out=tuned)
    return layout.flat(precision)


def _interacting(estimate: Estimate) -> set[str]:
    """The variables of the interactions in which the fit found a curve."""
    design, edf = estimate.design, estimate.layout.by_function(estimate.edf).mean(axis=0)
    curves = (each for each in design.penalized if len(each.marginals) > 1 and each.rank)
    found = (each for each in curves if edf[each.columns].sum() > _FOUND_EDF)
    return {name for each in found for name in design.names_of(each)}


def _prior(
    first: Component, firsts: Sequence[Component], is_of_curve: bool, is_interacting: bool
) -> _Prior:
    """For the pool of `first`, among those of `firsts`.

    Were each of several curves doubted as a lone one is, their sum would be covered 99% of the
    time. One curve keeps more of the doubt, since no other's width makes up for what it misses.
    So does an interaction, whose many faint features are seldom found. And where one is found, the
    curves of its variables are seldom absent.
    """
    among = sum(each.pool is not None for each in firsts) if first.pool else len(firsts)
    keeps_doubt = is_of_curve or ((len(first.marginals) > 1 or is_interacting) and not first.pool)
    doubt = among ** (-0.5 if keeps_doubt else -1 if first.pool else -2)
    if first.parts == (JOINT_PART,):  # whose features are in no order of smoothness
        return _Prior(_KERNELS_OWN, np.ones(1), doubt)
    if first.pool and not is_of_curve:
        return _Prior(_SHAPES_IN_POOL, np.ones(len(_SHAPES_IN_POOL)), doubt)
    return _Prior(_SHAPES, (_ROUGHER ** (1 + doubt)) ** np.arange(len(_SHAPES)), doubt)


def _trust(estimate: Estimate) -> float:
    """In the quadratic. Near separation it sees only the boundary, and would leave λ all open."""
    if not estimate.family.can_separate or estimate.groups:  # whose gain the terms do not foresee
        return 1.0
    terms, gain = fit_beside(estimate, np.empty(0))
    # What a pool holds back is no sign of separation, since it shrinks whatever the classes.
    layout, pulls = estimate.layout, terms * estimate.score[: len(terms)]
    pooled = (c for c in layout.dense_design.penalized if c.pool)
    held_back = sum(pulls[layout.places[:, c.columns]].sum() for c in pooled)
    foreseen = _MOST_MISSED * (gain + abs(held_back) + 1)
    return float(foreseen / max(estimate.constant_loss - estimate.loss, foreseen))


def _features(estimate: Estimate) -> _Features:
    most, edf = estimate.hessian.diagonal().clip(1e-100), estimate.edf
    left = estimate.precision * edf / (1 - edf).clip(_LEAST_EDF)
    information = np.where(edf > _LEAST_EDF, np.minimum(left, most), most).clip(1e-100)
    scores = information * estimate.coefficients + estimate.score
    squares = (np.abs(scores) / np.sqrt(information) / estimate.dispersion**0.5).clip(max=1e50) ** 2
    effects, dense = np.ones_like(most), slice(estimate.layout.n_dense)
    if estimate.sandwich:
        effects[dense] = estimate.sandwich.meat.diagonal() / most[dense] / estimate.dispersion
    odds = information / estimate.precision
    return _Features(*estimate.layout.by_function(np.array([information, squares, odds, effects])))


def _expected_errors(
    estimate: Estimate, members: Sequence[tuple[Component, _Features]], prior: _Prior
) -> Iterator[FloatArray]:
    """Of each of a pool's components. The functions of a component alone are a pool too."""
    squares = np.max([own.squares.sum(axis=1) for _, own in members])
    levels = np.linspace(_LOWEST_LEVEL, np.log1p(squares) + _PAST_SQUARES, _N_LEVELS)
    mixtures = [_mixture(estimate, *member, levels, prior) for member in members]
    likelihoods = np.hstack([each.likelihoods.sum(axis=0) for each in mixtures]).T
    of_total = prior.doubt * log_expit(levels + np.log(len(likelihoods)) - _PLAIN_LEVEL)
    priors = np.split(pool_priors(likelihoods, levels, of_total), len(members))
    for mixture, own in zip(mixtures, priors, strict=True):
        yield np.einsum("slf,slfc->fc", mixture.likelihoods * own.T, mixture.errors)


def _mixture(
    estimate: Estimate, component: Component, own: _Features, levels: FloatArray, prior: _Prior
) -> _Mixture:
    flats, powers = prior.shapes.T[..., None, None]
    falls = powers * np.minimum(
        np.log(component.eigenvalues / component.eigenvalues.max()) + flats, 0
    )
    odds = np.exp(levels)[:, None, None] * softmax(np.log(own.information) + falls, -1)[:, None]
    deviances, errors = _deviances_and_errors(estimate, component, own, odds)
    log_chances = np.log(prior.weights)[:, None, None] - deviances / 2
    return _Mixture(softmax(log_chances, axis=(0, 1)), errors)


def _deviances_and_errors(
    estimate: Estimate, component: Component, own: _Features, odds: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A wide component trades variance with the noise, whose scale is then profiled out.

    So it is for classes, whose chances fix the sum of the two. What a component takes of that sum
    it takes from the rows' information, and so the same scores mean steeper logits.
    """
    deviances = marginal_deviances(odds, own.squares).sum(axis=-1)
    left, tuned_left, scales = 1 / (1 + odds), 1 / (1 + own.odds), np.ones_like(deviances)
    has_classes = isinstance(estimate.family, Binomial | Multinomial | Cumulative)
    noise_df = max(estimate.n - estimate.edf.sum() / len(own.odds), 1.0)
    # The many members of a pool overlap on few rows, and each would lay claim to all the noise.
    is_one_of_many = component.pool and component.parts != (JOINT_PART,)
    if (has_classes or estimate.is_dispersion_profiled) and not is_one_of_many:
        n_squares, unfitted = noise_df + own.shares.sum(axis=-1), (left * own.squares).sum(axis=-1)
        squares = noise_df - (tuned_left**2 * own.squares).sum(axis=-1) + unfitted
        scales = (squares / n_squares).clip(_LEAST_CLASS_SCALE if has_classes else _LEAST_SCALE)
        deviances += n_squares * np.log(scales) + squares / scales - unfitted
    if not has_classes:
        return deviances, scales[..., None] * odds * left + (tuned_left - left) ** 2 * own.squares
    kept = scales[..., None] * noise_df / estimate.n  # the fit's own error takes some too
    shares = odds * left / kept
    return deviances, shares + (shares - own.shares) ** 2 * own.squares


def _added_shares(errors: FloatArray, own: _Features) -> FloatArray:
    """At a share w = tuned + d, the squared error is w² + w(1 − w)/effect + d²·squares: solved."""
    of_prior, tuned = 1 / own.design_effects, own.shares
    excess = (errors - tuned * (of_prior + (1 - of_prior) * tuned)).clip(0)
    slope, bend = of_prior + 2 * (1 - of_prior) * tuned, own.squares + 1 - of_prior
    return np.asarray(2 * excess / (slope + np.sqrt(slope**2 + 4 * bend * excess)))
