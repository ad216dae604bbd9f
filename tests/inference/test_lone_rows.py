"""Tests of terms that a few rows can decide."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ssanova

NOISES = {
    "gaussian": lambda generator, n: generator.standard_t(3, n),
    "student_t": lambda generator, n: generator.standard_t(3, n),
    "gamma": lambda generator, n: generator.gamma(0.5, size=n),
    "poisson": lambda generator, n: generator.negative_binomial(0.3, 0.1, n),
    "binomial": lambda generator, n: 1 * (generator.random(n) < 0.1),
}


def _rows(seed, draw, n_lone=20, n=240):
    """Three large levels, and the rest of one row each."""
    generator = np.random.default_rng(seed)
    codes = np.append(3 + np.arange(n_lone), np.arange(n - n_lone) % 3)
    return pd.DataFrame({"g": [f"level {each}" for each in codes], "y": draw(generator, n)})


def _p_value(rows, formula="y ~ g", **options):
    return ssanova.regression(formula, rows, **options).anova()["p_value"][0]


def _f_test(rows):
    return stats.f_oneway(*(own for _, own in rows.groupby("g")["y"])).pvalue


@pytest.mark.parametrize("family", NOISES)
def test_levels_of_one_row_make_no_discoveries(family):
    found = np.array([_p_value(_rows(seed, NOISES[family]), family=family) for seed in range(200)])
    assert np.mean(found < 0.05) < 0.1 and np.mean(found < 0.002) < 0.011


@pytest.mark.parametrize("family", NOISES)
def test_a_real_effect_is_still_found(family):
    rows = _rows(0, NOISES[family])
    is_raised = rows["g"] == "level 0"
    raised = {"gamma": 5 * rows["y"], "binomial": np.maximum(rows["y"], rows.index % 2)}
    rows["y"] = rows["y"].mask(is_raised, raised.get(family, rows["y"] + 6))
    assert _p_value(rows, family=family) < 0.01


def test_an_outlier_in_a_lone_level_is_about_as_likely_as_under_permutations():
    rows = _rows(0, lambda generator, n: generator.normal(size=n))
    rows.loc[0, "y"] = 12  # one row in twelve is alone
    assert _f_test(rows) < 1e-10
    assert 0.02 < _p_value(rows) < 0.3


def test_a_term_held_by_group_is_allowed_for_too():
    rows = _rows(0, lambda generator, n: generator.normal(size=n), n_lone=600, n=3000)
    rows.loc[0, "y"] = 30
    assert ssanova.regression("y ~ g", rows).estimate.layout.n_grouped
    assert _p_value(rows) > 0.01


def test_ample_levels_keep_the_f_test_under_any_tails():
    rows = _rows(0, NOISES["gaussian"], n_lone=0)
    assert _p_value(rows) == pytest.approx(_f_test(rows), rel=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_counts_dask_and_files_give_the_same_test(family, tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    rows = _rows(1, NOISES["gamma"]).assign(copies=lambda d: 1 + d.index % 2)
    repeated = rows.loc[rows.index.repeat(rows["copies"])].reset_index(drop=True)
    fit = ssanova.regression("y ~ g", repeated, family=family)
    expected = fit.anova()["p_value"][0]
    fit.save(tmp_path / "fit", include_rows=True)
    assert fit.estimate.find_lone_rows()
    assert ssanova.load(tmp_path / "fit").anova()["p_value"][0] == expected
    assert _p_value(rows, family=family, counts="copies") == pytest.approx(expected, rel=1e-3)
    spread = frames.from_pandas(repeated, 3)
    assert _p_value(spread, family=family) == pytest.approx(expected, rel=1e-3)


def test_the_test_is_of_the_rows_as_they_were_fitted():
    rows = _rows(0, NOISES["gaussian"])
    columns = {name: rows[name].to_numpy().copy() for name in rows}
    fit = ssanova.regression("y ~ g", columns)
    columns["y"][:] = 0
    assert fit.anova()["p_value"][0] == _p_value(rows)


def test_a_search_for_the_width_counts_against_the_test(tmp_path):
    generator = np.random.default_rng(0)
    x = generator.random(300)
    rows = pd.DataFrame({"x": x, "y": 0.3 * np.sin(7 * x) + generator.normal(size=300)})
    fit = ssanova.regression("y ~ gaussian(x)", rows)
    given = _p_value(rows, "y ~ gaussian(x)", lambdas=fit.smoothing)
    fit.save(tmp_path / "fit", include_rows=True)
    for each in (fit, ssanova.load(tmp_path / "fit")):
        assert each.anova()["p_value"][0] == pytest.approx(1.5 * given, rel=0.05)


def _even_levels(n_levels, size):
    return pd.DataFrame({"g": np.repeat([*"abcdefgh"[:n_levels]], size)})


def test_a_level_far_below_the_rest_is_found():
    rows = _even_levels(8, 5)
    rows["y"] = np.random.default_rng(0).exponential(size=40) * np.where(rows.g == "a", 0.01, 1)
    assert _p_value(rows, "y ~ nominal(g)", family="gamma") < 0.02


def test_a_whole_level_is_not_taken_for_outliers():
    rows = _even_levels(6, 3)
    rows["y"] = np.random.default_rng(0).normal(size=18) + 100 * (rows.g == "a")
    assert _p_value(rows, "y ~ unpenalized(nominal(g))", family="student_t") < 1e-3


def test_a_refit_keeps_a_given_dispersion():
    rows = _even_levels(8, 5).assign(y=np.random.default_rng(0).exponential(size=40))
    low, high = (_p_value(rows, "y ~ nominal(g)", family="gamma", dispersion=d) for d in (0.01, 10))
    assert low < 1e-6 and high > 0.9
