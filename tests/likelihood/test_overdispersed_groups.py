"""Beside random terms, the dispersion is what the groups leave."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssanova


def _groups(dispersion):
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"g": np.arange(2000) % 200, "x": rng.random(2000)})
    rate = np.exp(2 + d.x + 0.5 * rng.normal(size=200)[d.g])
    if dispersion > 1:
        rate = rng.gamma(rate / (dispersion - 1), dispersion - 1)
    return d.assign(y=rng.poisson(rate))


@pytest.mark.parametrize("term", ["x", "linear(x)"])
@pytest.mark.parametrize("dispersion", [1, 4])
def test_the_groups_and_the_dispersion_are_told_apart(dispersion, term):
    fit = ssanova.regression(f"y ~ {term} + random(g)", _groups(dispersion), family="poisson")
    assert fit.dispersion == pytest.approx(dispersion, rel=0.1)
    assert fit.variances["sd"].item() == pytest.approx(0.5, rel=0.1)


def test_counts_times_a_number_at_that_dispersion_are_the_same_data():
    data, formula = _groups(1), "y ~ linear(x) + random(g)"
    plain = ssanova.regression(formula, data, family="poisson")
    scaled = ssanova.regression(formula, data.assign(y=7 * data.y), family="poisson", dispersion=7)
    assert_allclose(scaled.coefficients["se"], plain.coefficients["se"], rtol=2e-3)
    assert_allclose(scaled.variances[["sd", "upper"]], plain.variances[["sd", "upper"]], rtol=2e-3)


def test_a_given_variance_leaves_the_groups_the_rest_of_their_means_variance():
    data = _groups(1)
    fit = ssanova.regression("y ~ random(g)", data, dispersion=100)
    between = data.groupby("g").y.mean().var() - 100 / 10
    assert_allclose(fit.variances["sd"], [between**0.5, 10], rtol=1e-3)
