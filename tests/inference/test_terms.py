"""Tests, shares, projections, concurvity and the criterion's profile."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, rel_entr

import ssanova


def _residual(design, vector):
    return vector - design @ np.linalg.lstsq(design, vector, rcond=None)[0]


def test_shares_and_projections_of_a_gaussian_fit(people):
    fit = ssanova.regression("gaussian ~ x + z + region", people)
    parts = fit.components(people).pivot(columns="term", values="estimate")
    parts -= parts.mean()
    design, whole = fit.estimate.design, parts.sum(axis=1)
    features = design.features(fit.estimand.read(people).values).T
    table, concurvity = fit.anova().set_index("term"), fit.concurvity().set_index("term")
    for term in table.index:
        own, others = parts[term], np.delete(features, design.term_columns(term), axis=1)
        lost = np.sum(_residual(others, own) ** 2)
        assert_allclose(table["importance"][term], own @ whole / (whole @ whole), rtol=1e-6)
        assert_allclose(table["kl_ratio"][term], lost / (whole @ whole), rtol=1e-4)
        assert_allclose(concurvity["concurvity"][term], 1 - lost / (own @ own), rtol=1e-3)
        closest = features[:, np.r_[0, design.term_columns(concurvity["closest"][term])]]
        alone = 1 - np.sum(_residual(closest, own) ** 2) / (own @ own)
        assert_allclose(concurvity["closest_share"][term], alone, rtol=1e-3)
    columns = ["edf", "p_value", "importance", "kl_ratio"]
    assert_allclose(fit.anova(by_class=True)[columns], table[columns], rtol=1e-4)


def test_the_kl_ratio_is_near_that_of_an_exact_projection(people):
    fit = ssanova.regression("binomial ~ z + sex", people, family="binomial", trials="tries")
    p, tries = fit.predict(people).to_numpy(), people.tries.to_numpy()
    design = fit.estimate.design
    others = np.delete(
        design.features(fit.estimand.read(people).values).T, design.term_columns("sex"), 1
    )
    beta = np.zeros(others.shape[1])
    for _ in range(20):
        q = expit(others @ beta)
        beta += np.linalg.solve(
            others.T * tries * q * (1 - q) @ others, others.T @ (tries * (p - q))
        )
    lost, whole = (
        tries @ (rel_entr(p, r) + rel_entr(1 - p, 1 - r)) for r in (q, p @ tries / tries.sum())
    )
    assert_allclose(fit.anova()["kl_ratio"][1], lost / whole, rtol=0.05)


def test_an_interaction_that_was_smoothed_away_stands_in_for_nothing():
    lakes = ssanova.datasets.lake_acidity()
    added, crossed = (
        ssanova.regression(f"ph ~ log(cal) {sign} thinplate(geog.x, geog.y)", lakes)
        for sign in "+*"
    )
    assert_allclose(crossed.anova()["kl_ratio"][:2], added.anova()["kl_ratio"], rtol=0.2)
    assert crossed.concurvity()["closest"][0] == added.concurvity()["closest"][0]


def test_a_function_of_another_variable_is_concurve(people):
    people["bend"] = (people.x - 50) ** 2
    table = ssanova.regression("gaussian ~ x + linear(bend) + z", people).concurvity()
    assert table["concurvity"][1] > 0.99
    assert table["closest"][1] == "x"
    assert table["concurvity"][2] < 0.2


def test_the_joint_test_ignores_the_reference_and_edf_add_up(people):
    first, second = (ssanova.polychotomous("y ~ x * z", people, reference=r) for r in "ac")
    assert_allclose(first.anova()["p_value"], second.anova()["p_value"])
    for fit in (first, second):
        by_class = fit.anova(by_class=True)
        assert_allclose(by_class.groupby("term", sort=False)["edf"].sum(), fit.anova()["edf"], 0.02)
        assert_allclose(by_class.groupby("class")["importance"].sum(), 1)


def test_absent_terms_have_uniform_p_values_and_present_ones_are_found():
    rng, found = np.random.default_rng(5), []
    for _ in range(80):
        x, z = rng.uniform(-2, 2, (2, 300))
        data = {"x": x, "z": z, "g": np.arange(300) % 60, "y": x**2 + rng.normal(size=300)}
        found.append(ssanova.regression("y ~ x + z + random(g) + x:z", data).anova()["p_value"])
    present, *absent = np.transpose(found)
    assert present.max() < 1e-10
    assert all(stats.kstest(p, "uniform").pvalue > 0.005 for p in absent)


def test_fine_detail_is_found():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    data = {"x": x, "y": 0.5 * np.cos(40 * np.pi * x) + rng.normal(size=3000)}
    assert ssanova.regression("y ~ x", data, rank=64).anova()["p_value"].item() < 1e-10


@pytest.mark.parametrize("n_groups", [10, 80])
def test_balanced_random_intercepts_get_the_f_test(n_groups):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 0.3, (n_groups, 1)) + rng.normal(size=(n_groups, 6))
    data = {"y": y.ravel(), "g": np.arange(n_groups).repeat(6)}
    found = ssanova.regression("y ~ random(g)", data, lambdas=1e-7).anova()["p_value"].item()
    assert_allclose(found, stats.f_oneway(*y).pvalue, rtol=1e-3)


def test_projections_beside_groups_treat_them_as_noise(people):
    fit = ssanova.regression("gaussian ~ x + z + region + random(group)", people)
    parts = fit.components(people).pivot(columns="term", values="estimate")
    design, (between, within) = fit.estimate.design, fit.variances["sd"]
    features = design.features(fit.functions.predictors.read(people).values).T
    fixed = features[:, : design.term_columns("random(group)").start]
    same = np.equal.outer(*[people["group"].to_numpy()] * 2)
    white = np.linalg.inv(np.linalg.cholesky(np.eye(len(same)) + same * (between / within) ** 2))
    table, constant = fit.anova().set_index("term"), white @ fixed[:, :1]
    whole = np.sum(_residual(constant, white @ parts[["x", "z", "region"]].sum(axis=1)) ** 2)
    for term in ("x", "z", "region"):
        others = white @ np.delete(fixed, design.term_columns(term), axis=1)
        lost = np.sum(_residual(others, white @ parts[term]) ** 2)
        assert_allclose(table["kl_ratio"][term], lost / whole, rtol=1e-4)
    lost = np.sum(_residual(fixed, parts["random(group)"]) ** 2)
    total = len(parts) * parts.sum(axis=1).var(ddof=0)
    assert_allclose(table["kl_ratio"]["random(group)"], lost / total, rtol=1e-4)


@pytest.mark.parametrize("formula", ["gaussian ~ x + z", "gaussian ~ x + z + random(group)"])
def test_the_profile_is_the_criterion_of_refits(people, formula):
    term = "z"
    fit = ssanova.regression(formula, people)
    for _, row in fit.criterion_profile().query("term == @term")[::5].iterrows():
        lambdas = fit.smoothing
        lambdas.loc[lambdas["term"] == term, "lambda"] = row["lambda"]
        refit = ssanova.regression(formula, people, lambdas=lambdas)
        assert_allclose(row["value"], refit.tuning.value, rtol=1e-7)


def test_a_model_without_terms_has_empty_tables(people):
    fit = ssanova.polychotomous("y ~ 1", people)
    assert fit.anova().empty and fit.concurvity().empty and fit.criterion_profile().empty
    assert fit.coefficients["term"].tolist() == ["(intercept)"] * 2


def test_a_separated_outlier_is_no_evidence(simulate):
    people = simulate(400, 4)
    clean = ssanova.polychotomous("y ~ z * x", people[1:]).anova()["p_value"][0]
    people.loc[0, "z"] = 3e4
    assert ssanova.polychotomous("y ~ z * x", people).anova()["p_value"][0] > clean / 1e3
