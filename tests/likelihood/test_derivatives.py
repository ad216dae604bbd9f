"""Scores and Hessians against finite differences, and structured solves against dense ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ssanova.design import build_design, describe
from ssanova.frames import Role, read_training
from ssanova.likelihood import families
from ssanova.likelihood.curvature import System
from ssanova.likelihood.objective import Data, Objective
from ssanova.likelihood.penalty import Block
from ssanova.likelihood.surrogate import Model, Tracker

N = 240
RESPONSES = {
    families.Multinomial((2, 0, 1), 1): lambda rng: rng.integers(0, 3, N),
    families.Binomial(): lambda rng: rng.integers(0, 4, N),
    families.Gaussian(): lambda rng: rng.normal(size=N),
    families.Poisson(): lambda rng: rng.poisson(2, N),
    families.NegativeBinomial(1.7): lambda rng: rng.poisson(2, N),
    families.Gamma(): lambda rng: rng.gamma(2, size=N),
    families.InverseGaussian(): lambda rng: rng.gamma(2, size=N),
}
MULTINOMIAL = next(iter(RESPONSES))
# These use the expected information, which is the Hessian where y equals its mean.
BY_EXPECTATION = (families.Gamma(), families.InverseGaussian())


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
    objective = Objective(family, design, Data(training.source, N, training.n, True))
    return objective, rng.normal(scale=0.1, size=(family.n_logits, design.n_columns))


def fresh(objective):
    """A Gaussian objective answers from its first pass, so differences need a new one each."""
    return Objective(objective.family, objective.design, objective.data)


def logits(objective, beta):
    (table,) = objective.data.source.parts
    return beta @ objective.design.features(table.values) + table.offset, table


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
        (families.Binomial(), lambda y, m: stats.binom.logpmf(y, 3, m / (1 + m))),
        (families.Gaussian(), lambda y, m: stats.norm.logpdf(y, np.log(m))),
        (families.Poisson(), stats.poisson.logpmf),
        (families.NegativeBinomial(1.7), lambda y, m: stats.nbinom.logpmf(y, 1.7, 1.7 / (1.7 + m))),
        (families.Gamma(), lambda y, m: stats.gamma.logpdf(y, 1, scale=m)),
        (families.InverseGaussian(), stats.invgauss.logpdf),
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


def test_eliminating_groups_equals_the_dense_solve():
    objective, beta = objective_of(MULTINOMIAL)
    expansion, identity = objective.expand(beta), np.eye(beta.size)
    assert len(expansion.hessian.groups) == 60
    precision = np.random.default_rng(2).uniform(0.1, 3, beta.shape)
    dense = expansion.hessian @ identity + np.diag(precision.ravel())
    system, inverse = System(expansion.hessian, precision), np.linalg.inv(dense)
    np.testing.assert_allclose(system.solve(identity), inverse, atol=1e-9)
    assert system.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    np.testing.assert_allclose(system.edf(precision).ravel(), np.diag(expansion.hessian @ inverse))
    traced = expansion.score_variance
    assert traced.trace_with(system) == pytest.approx(np.trace(traced @ inverse))


@pytest.mark.parametrize("kind", ["plain", "traced", "held out", "marginal"])
def test_moving_blocks_one_by_one_equals_solving_afresh(kind):
    objective, beta = objective_of(MULTINOMIAL)
    expansion = objective.expand(beta)
    model = Model(
        expansion,
        held_out=objective.expand(-beta) if kind == "held out" else None,
        traced=expansion.score_variance if kind == "traced" else None,
        is_marginal=kind == "marginal",
    )
    rng = np.random.default_rng(3)
    precision = rng.uniform(0.1, 3, beta.shape)
    tracker = Tracker(model, precision)
    for logit, first in [(0, 1), (1, 2), (0, 6), (1, 7)]:
        columns = np.arange(first, first + 4)
        parts, adopt = tracker.restrict(Block(logit, slice(0), columns, np.empty(0), False))
        precision[logit, columns] = new = np.exp(rng.normal(2, 3, 4))
        afresh = Tracker(model, precision)
        assert parts(new) == pytest.approx((afresh.loss, afresh.complexity))
        adopt(new)
        np.testing.assert_allclose(tracker.coefficients, afresh.coefficients, atol=1e-9)
