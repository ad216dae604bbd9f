"""What every family must do: its variance, deviance, tails and draws describe one distribution."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ssanova.families import FAMILIES, MeanFamily
from ssanova.table import Table

DISPERSION, TRIALS = 0.4, 7
PEERS = {
    "gaussian": lambda m: stats.norm(m, DISPERSION**0.5),
    "binomial": lambda m: stats.binom(TRIALS, m),
    "poisson": stats.poisson,
    "negative_binomial": lambda m: stats.nbinom(2.5, 2.5 / (2.5 + m)),
    "gamma": lambda m: stats.gamma(1 / DISPERSION, scale=m * DISPERSION),
    "inverse_gaussian": lambda m: stats.invgauss(m * DISPERSION, scale=1 / DISPERSION),
}


@pytest.fixture(params=FAMILIES)
def case(request):
    family, rng = FAMILIES[request.param], np.random.default_rng(0)
    family = replace(family, **dict.fromkeys(family.estimated, 2.5))
    mean, trials = rng.uniform(0.2, 0.9, 20_000), TRIALS if family.name == "binomial" else 1
    dispersion = DISPERSION if family.has_dispersion else 1.0
    return family, family.draw(rng, mean, dispersion, trials) * 1.0, mean, dispersion, trials


def test_tails_and_variance_are_scipys(case):
    family, y, mean, dispersion, trials = case
    peer = PEERS[family.name](mean)
    assert_allclose(
        family.tails(y, mean, dispersion, trials), [peer.cdf(y), peer.sf(y)], 1e-7, 1e-12
    )
    assert_allclose(dispersion * trials * family.variance(mean), peer.var())


def test_draws_have_the_mean_and_variance(case):
    family, y, mean, dispersion, trials = case
    standard = (y - trials * mean) / np.sqrt(dispersion * trials * family.variance(mean))
    assert family.admits(y).all()
    assert (standard.mean(), standard.var()) == pytest.approx((0, 1), abs=0.05)


def test_the_derivatives_follow_from_the_deviance_and_variance(case):
    family, y, mean, _, trials = case
    ones, f = np.ones(len(y)), family.linked(mean)[None]
    table = Table({}, y, ones, ones, 0 * ones, {"trials": trials * ones})
    own, moved = (family.derivatives(f + step, table) for step in (0, 0.3))
    one_trial = replace(table, response=y / trials)
    general, general_moved = (MeanFamily.derivatives(family, f + s, one_trial) for s in (0, 0.3))
    assert_allclose(own.residual, trials * general.residual, atol=1e-10)
    assert_allclose(own.loss - moved.loss, trials * (general.loss - general_moved.loss), atol=1e-9)
    assert_allclose(own.weight(0, 0).mean(), trials * general.weight(0, 0).mean(), rtol=0.01)
