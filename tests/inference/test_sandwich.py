"""Design-based errors against the textbook's linearisation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ssanova
from ssanova.inference.uncertainty import sandwich

FORMULA = "y ~ linear(x) + sex"


def _expected(textbook, people, weights, clusters, strata):
    design = np.column_stack([np.ones(len(people)), people.x, people.sex == "m"])
    _, hessian, scores = textbook(design, people.y.map("abc".index).to_numpy(), weights)
    meat = 0
    for _, totals in pd.DataFrame(scores).groupby([strata, clusters]).sum().groupby(level=0):
        n = len(totals)
        meat = meat + (n * np.cov(totals.T) if n > 1 else totals.to_numpy().T @ totals.to_numpy())
    bread = np.linalg.inv(hessian)
    return np.sqrt(np.diag(bread @ meat @ bread))


@pytest.mark.parametrize(
    "design",
    [
        {"weights": "w"},
        {"cluster": "group"},
        {"strata": "region"},
        {"weights": "w", "cluster": "group", "strata": "region"},
    ],
)
def test_standard_errors(people, textbook, design):
    people.loc[people.group == 7, "region"] = "a stratum of one cluster"
    table = ssanova.polychotomous(FORMULA, people, reference="a", **design).coefficients
    clusters = people.group if "cluster" in design else people.index
    strata = people.region if "strata" in design else np.zeros(len(people))
    weights = people.w.to_numpy() if "weights" in design else 1.0
    assert_allclose(table["se"], _expected(textbook, people, weights, clusters, strata), rtol=1e-3)
    df = len(set(zip(strata, clusters, strict=True))) - len(set(strata))
    assert_allclose((table["upper"] - table["estimate"]) / table["se"], stats.t.ppf(0.975, df))


def test_clusters_that_span_blocks_and_passes(simulate, textbook, monkeypatch):
    people = simulate(40_000, 1)
    people["home"] = np.random.default_rng(0).integers(0, 15_000, len(people))
    monkeypatch.setattr(sandwich, "MOST_HELD_CELLS", 5_000)
    fit = ssanova.polychotomous(FORMULA, people, reference="a", cluster="home", strata="sex")
    expected = _expected(textbook, people, 1.0, people.home, people.sex)
    assert_allclose(fit.coefficients["se"], expected, rtol=2e-3)


@pytest.mark.parametrize("design", [{"weights": "w"}, {"cluster": "group", "strata": "region"}])
def test_counts_are_repeated_rows(people, design):
    counted = ssanova.polychotomous(FORMULA, people, counts="tries", **design)
    repeated = ssanova.polychotomous(
        FORMULA, people.loc[people.index.repeat(people.tries)], **design
    )
    assert_allclose(counted.coefficients["upper"], repeated.coefficients["upper"], atol=1e-5)


def test_a_dask_fit_and_a_loaded_fit_agree(people, tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    design = {"weights": "w", "cluster": "group", "strata": "region", "lambdas": 1e-5}
    local = ssanova.polychotomous("y ~ z + sex", people, **design)
    local.save(tmp_path / "fit")
    spread = ssanova.polychotomous("y ~ z + sex", frames.from_pandas(people, 3), **design)
    for other in (spread, ssanova.load(tmp_path / "fit")):
        pd.testing.assert_frame_equal(other.anova(), local.anova(), rtol=1e-4)
        pd.testing.assert_frame_equal(other.components(), local.components(), rtol=1e-4)


def test_one_coefficient_is_tested_as_its_interval_says(people):
    fit = ssanova.regression("gaussian ~ z + sex", people, weights="w", cluster="group")
    table = ssanova.regression("gaussian ~ sex", people, weights="w", cluster="group")
    assert_allclose(table.anova()["p_value"][0], table.coefficients["p_value"][1], rtol=1e-4)
    assert "60 sampling units in 1 stratum, 59 degrees of freedom" in repr(fit)


def test_equal_weights_beside_random_intercepts_change_little(simulate):
    people = simulate(4000, 2).assign(w=2.0)
    formula = "y ~ z + sex + random(group)"
    plain, weighted = (ssanova.polychotomous(formula, people, weights=w) for w in (None, "w"))
    assert_allclose(weighted.coefficients["se"], plain.coefficients["se"], rtol=0.05)


def test_one_cluster_is_refused(people):
    with pytest.raises(ssanova.DataError, match="at least two"):
        ssanova.polychotomous(FORMULA, people.assign(group=1), cluster="group")


@pytest.mark.parametrize("empty", ["a", "c"])
@pytest.mark.parametrize("coding", [str, int])
def test_a_small_level_without_events_is_no_discovery(people, empty, coding):
    few = people.index[people["y"] != empty][:4]
    people["rare"] = people.index.isin(few).astype(coding)
    fit = ssanova.polychotomous("y ~ rare", people, weights="w", reference="b")
    # The G test of the weighted shares, each level at Kish's effective size.
    weights = people.pivot_table("w", "y", "rare", "sum", fill_value=0)
    table = weights * weights.sum() / (people["w"] ** 2).groupby(people["rare"]).sum()

    def g_test(classes):
        return stats.chi2_contingency(table.loc[classes], correction=False, lambda_=0)

    found = fit.coefficients.query("term == 'rare'").set_index("class")["p_value"]
    [other] = {"a", "c"} - {empty}
    assert found[other] == pytest.approx(g_test(["b", other]).pvalue, rel=0.02)
    # No table is more extreme than an empty cell's, so its likelihood is its mid-p value.
    assert found[empty] == pytest.approx(np.exp(-g_test(["b", empty]).statistic / 2), rel=0.12)
    whole = g_test(list("abc")).pvalue
    assert 0.05 < whole < fit.anova()["p_value"].item() < 1.25 * whole


def _clustered(seed, n_clusters, between=1.0, size=12):
    generator, g = np.random.default_rng(seed), np.arange(n_clusters).repeat(size)
    level, z = generator.normal(size=(2, n_clusters))[:, g]
    noise, x = generator.normal(size=(2, len(g)))
    return pd.DataFrame({"g": g, "z": z, "x": x, "y": between * level + noise})


def _multiplier(table):
    return ((table["upper"] - table["estimate"]) / table["se"]).to_numpy()


@pytest.mark.parametrize(("n_clusters", "n_treated"), [(6, 3), (20, 1), (200, 1)])
def test_arms_of_few_clusters_get_the_t_test_of_their_means(n_clusters, n_treated):
    rows = _clustered(0, n_clusters).assign(arm=lambda d: d.g < n_treated)
    means = rows.groupby("g")["y"].mean()
    expected = stats.ttest_ind(means[:n_treated], means[n_treated:])
    table = ssanova.regression("y ~ arm", rows, cluster="g").coefficients.iloc[1]
    # Of 200 clusters, three or four are taken as one.
    tolerance = 0.25 if n_clusters > 64 else 0.01
    assert table["estimate"] / table["se"] == pytest.approx(expected.statistic, rel=tolerance)
    assert table["p_value"] == pytest.approx(expected.pvalue, rel=tolerance, abs=tolerance / 3)


def test_the_error_and_its_freedom_are_those_of_a_dense_calculation():
    rows = _clustered(1, 9).assign(z=lambda d: np.exp(d.z))
    fit = ssanova.regression("y ~ linear(z)", rows, cluster="g")
    means = rows.groupby("g").mean()
    design = np.column_stack([np.ones(9), means.z])
    weights, leaving = np.linalg.pinv(design)[1], np.eye(9) - design @ np.linalg.pinv(design)
    among = leaving * np.outer(weights, weights)
    variance = np.sum((weights * (leaving @ means.y)) ** 2) * (weights @ weights) / among.trace()
    df = among.trace() ** 2 / np.sum(among**2)
    assert fit.coefficients["se"][1] == pytest.approx(variance**0.5, rel=2e-3)
    assert _multiplier(fit.coefficients)[1] == pytest.approx(stats.t.ppf(0.975, df), rel=2e-3)
    assert fit.anova()["p_value"][0] == pytest.approx(fit.coefficients["p_value"][1], rel=1e-3)


def test_a_variable_of_eight_clusters_is_tested_at_its_size():
    fits = (ssanova.regression("y ~ linear(z)", _clustered(s, 8), cluster="g") for s in range(300))
    assert 0.015 < np.mean([fit.coefficients["p_value"][1] < 0.05 for fit in fits]) < 0.07


def test_the_clusters_own_levels_have_the_models_errors():
    rows = _clustered(0, 12, between=0)
    plain, clustered = (ssanova.regression("y ~ nominal(g)", rows, cluster=c) for c in (None, "g"))
    assert_allclose(clustered.coefficients["se"][1:], plain.coefficients["se"][1:], rtol=0.02)


def test_a_small_arm_does_not_unsteady_the_others():
    rows = _clustered(0, 42).assign(arm=lambda d: np.array([*"abc"])[np.digitize(d.g, [20, 40])])
    table = ssanova.regression("y ~ arm", rows, cluster="g").coefficients
    assert _multiplier(table)[1] < 2.1 and _multiplier(table)[2] > 5


def test_few_clusters_give_one_answer_by_any_route(tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    rows, formula = _clustered(0, 9, size=60), "y ~ linear(z) + linear(x)"
    fit = ssanova.regression(formula, rows, cluster="g")
    fit.save(tmp_path / "fit")
    shuffled = rows.sample(frac=1, random_state=0).assign(g=lambda d: -d.g)
    spread = ssanova.regression(formula, frames.from_pandas(shuffled, 3, sort=False), cluster="g")
    assert fit.estimate.sandwich.unsteadiness is not None
    for other in (spread, ssanova.load(tmp_path / "fit")):
        pd.testing.assert_frame_equal(other.coefficients, fit.coefficients, rtol=1e-5)


def test_draws_have_the_tails_of_the_intervals():
    rows = _clustered(0, 30).assign(arm=lambda d: d.g < 3)
    fit = ssanova.regression("y ~ arm", rows, cluster="g")
    limits, drawn = fit.intervals(rows[:1]), fit.draws(rows[:1], 20_000)
    assert _multiplier(limits)[0] > 3
    width = (limits["upper"] - limits["lower"]).iloc[0]
    assert np.ptp(np.quantile(drawn, [0.025, 0.975])) == pytest.approx(width, rel=0.1)


@pytest.mark.filterwarnings("ignore::ssanova.DataWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(5))
def test_a_term_that_the_clusters_levels_repeat_is_named(seed):
    rows = _clustered(seed, 12)
    fit = ssanova.regression("y ~ linear(z) + nominal(g) + linear(x)", rows, cluster="g")
    table = fit.anova().set_index("term")
    assert "inestimable" in table.loc["linear(z)", "note"]
    assert 0 < table.loc["linear(x)", "p_value"] < 1
