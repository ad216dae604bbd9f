"""Scores and Hessians against finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ssanova.design import build_design, describe
from ssanova.families import FAMILIES, Multinomial
from ssanova.families.negative_binomial import NegativeBinomial
from ssanova.frames import Role, read_training
from ssanova.likelihood.surrogate import QuadraticFit, QuadraticModel
from ssanova.losses import IndependentLoss, Observations

N = 240
RESPONSES = {
    Multinomial((2, 0, 1), 1): lambda rng: rng.integers(0, 3, N),
    FAMILIES["binomial"]: lambda rng: rng.integers(0, 4, N),
    FAMILIES["gaussian"]: lambda rng: rng.normal(size=N),
    FAMILIES["poisson"]: lambda rng: rng.poisson(2, N),
    NegativeBinomial(1.7): lambda rng: rng.poisson(2, N),
    FAMILIES["gamma"]: lambda rng: rng.gamma(2, size=N),
    FAMILIES["inverse_gaussian"]: lambda rng: rng.gamma(2, size=N),
}
MULTINOMIAL = next(iter(RESPONSES))
# These use the expected information, which is the Hessian where y equals its mean.
BY_EXPECTATION = (FAMILIES["gamma"], FAMILIES["inverse_gaussian"])


def objective_of(family, response=None):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0.5, 1.5, (N, 4)), columns=["a", "b", "w", "t"])
    frame = frame.assign(g=np.arange(N) % 60, c=rng.integers(1, 4, N))
    frame["y"] = RESPONSES[family](rng) if response is None else response
    training = read_training(
        "y ~ a*b + random(g) + offset(log(t))",
        frame,
        response="number",
        counts="c",
        weights="w",
        roles={"trials": Role(3 if family.name == "binomial" else None)},
    )
    design = build_design(describe(training), 3)
    objective = IndependentLoss(
        family, Observations(training.source, N, training.n, True), design=design
    )
    return objective, rng.normal(scale=0.1, size=objective.layout.size)


def fresh(objective):
    """A Gaussian objective answers from its first pass, so differences need a new one each."""
    return replace(objective)


def logits(objective, beta):
    (table,) = objective.data.source.parts
    return objective.layout.by_function(beta) @ objective.design.features(
        table.values
    ) + table.offset, table


@pytest.mark.parametrize("family", RESPONSES, ids=lambda family: family.name)
def test_score_and_hessian_match_finite_differences(family):
    objective, beta = objective_of(family)
    direction = np.random.default_rng(1).normal(size=beta.shape) * 1e-6

    def around(objective):
        return (fresh(objective).expand(beta + sign * direction) for sign in (-1, 0, 1))

    below, here, above = around(objective)
    assert (below.loss - above.loss) / 2 == pytest.approx(np.vdot(here.score, direction), rel=1e-5)
    if family in BY_EXPECTATION:
        below, here, above = around(objective_of(family, np.exp(logits(objective, beta)[0][0]))[0])
    expected = (below.score - above.score).ravel() / 2
    np.testing.assert_allclose(here.hessian @ direction.ravel(), expected, rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize(
    ("family", "log_density"),
    [
        (FAMILIES["binomial"], lambda y, m: stats.binom.logpmf(y, 3, m / (1 + m))),
        (FAMILIES["gaussian"], lambda y, m: stats.norm.logpdf(y, np.log(m))),
        (FAMILIES["poisson"], stats.poisson.logpmf),
        (NegativeBinomial(1.7), lambda y, m: stats.nbinom.logpmf(y, 1.7, 1.7 / (1.7 + m))),
        (FAMILIES["gamma"], lambda y, m: stats.gamma.logpdf(y, 1, scale=m)),
        (FAMILIES["inverse_gaussian"], stats.invgauss.logpdf),
    ],
)
def test_the_loss_is_the_negative_log_likelihood_up_to_a_constant(family, log_density):
    objective, beta = objective_of(family)
    sums = []
    for coefficients in (beta, -beta):
        f, table = logits(objective, coefficients)
        likelihood = table.mass @ log_density(table.response, np.exp(f[0]))
        sums.append(objective.expand(coefficients).loss + likelihood)
    assert sums[0] == pytest.approx(sums[1], abs=1e-8)


@pytest.mark.parametrize("kind", ["plain", "traced", "held out", "marginal"])
def test_moving_blocks_one_by_one_equals_solving_afresh(kind):
    objective, beta = objective_of(MULTINOMIAL)
    expansion = objective.expand(beta)
    model = QuadraticModel(
        expansion,
        held_out=objective.expand(-beta) if kind == "held out" else None,
        traced=expansion.score_variance if kind == "traced" else None,
        is_marginal=kind == "marginal",
    )
    rng = np.random.default_rng(3)
    precision = rng.uniform(0.1, 3, beta.shape)
    tracker = QuadraticFit(model, precision)
    for logit, first in [(0, 1), (1, 2), (0, 6), (1, 7)]:
        places = objective.layout.places[logit, first : first + 4]
        parts, adopt = tracker.restrict(places)
        precision[places] = new = np.exp(rng.normal(2, 3, 4))
        afresh = QuadraticFit(model, precision)
        assert parts(new) == pytest.approx((afresh.loss, afresh.complexity))
        adopt(new)
        np.testing.assert_allclose(tracker.coefficients, afresh.coefficients, atol=1e-9)
