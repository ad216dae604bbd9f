"""Hazard ratios against Cox regression, and hazards against the truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.optimize import minimize

import ssanova
from benchmarks.follow_up import LOG_RATIOS, treated_cohort
from ssanova import DataError, DataWarning, FormulaError


def fit_time(terms, people, censored=0, **options):
    return ssanova.competing_risks(
        f"cause ~ {terms}", people, time="time", censored=censored, **options
    )


def cox(people, names):
    """Efron's partial likelihood, from its definition: the estimates and their errors."""
    x, time, died = (
        people[names].to_numpy(float),
        people["time"].to_numpy(),
        people["cause"].to_numpy() == 1,
    )
    moments, tied = np.unique(time[died], return_counts=True)
    shares, moments = (
        np.concatenate([np.arange(d) / d for d in tied]),
        moments.repeat(tied)[:, None],
    )
    weights = (time >= moments) * (people["entry"].to_numpy() < moments) * 1.0
    weights -= shares[:, None] * (died & (time == moments))
    beta = minimize(lambda b: np.log(weights @ np.exp(x @ b)).sum() - x[died].sum(0) @ b, [0, 0]).x
    weights *= np.exp(x @ beta)
    weights /= weights.sum(axis=1, keepdims=True)
    information = x.T * weights.sum(axis=0) @ x - (weights @ x).T @ (weights @ x)
    return beta, np.sqrt(np.linalg.inv(information).diagonal())


@pytest.mark.parametrize(
    ("baseline", "switches", "n", "is_tied"),
    [
        ("falling", False, 50, False),
        ("bathtub", False, 100, False),
        ("bathtub", True, 800, False),
        ("falling", False, 800, True),
    ],
)
def test_ratios_and_errors_are_those_of_cox_regression(baseline, switches, n, is_tied):
    people = treated_cohort(baseline, switches, n, seed=0)
    people["time"] = np.ceil(people["time"]) if is_tied else people["time"]
    ours = fit_time("linear(x) + treated", people, entry="entry").coefficients[1:]
    estimate, se = cox(people, list(LOG_RATIOS))
    assert (np.abs(ours["estimate"] - estimate) < se / 4).all()
    assert_allclose(ours["se"], se, rtol=0.05)


@pytest.mark.parametrize(
    ("baseline", "shape"),
    [*product(["time", "log(time)"], [0.15, 5]), ("linear(log(time))", 0.5)],
)
def test_a_weibull_hazard_is_followed_over_many_orders_of_magnitude(baseline, shape):
    time = np.random.default_rng(0).weibull(shape, 4000)
    fit = fit_time(baseline, {"time": time.clip(max=1.2), "cause": time < 1.2}, censored=False)
    at = {"t": np.quantile(time, [0.01, 0.1, 0.3, 0.6])}
    assert_allclose(1 - fit.survival(at, "t"), [0.01, 0.1, 0.3, 0.6], rtol=0.2, atol=0)
    assert_allclose(fit.hazard(at, "t")[True], shape * at["t"] ** (shape - 1), rtol=0.4)
    assert np.isfinite(fit.hazard({}, 0)).all(axis=None)


def test_a_steep_start_and_a_spike_are_followed():
    generator, n = np.random.default_rng(0), 6000
    kind, time = generator.random(n), np.ceil(generator.exponential(3000, n))
    time = np.select([kind < 0.03, kind < 0.08], [generator.integers(0, 31, n), 365], time)
    fit = fit_time("1", {"time": time.clip(max=3650), "cause": (time < 3650) * 1})
    for day in (0, 3, 30, 60, 364, 365, 400):
        share = np.mean(time <= day)
        assert 1 - fit.survival({}, day).item() == pytest.approx(share, abs=np.sqrt(share / n))


def test_selection_keeps_the_baseline(fit_of):
    assert fit_of("cause ~ x + group", select=True).dropped_terms == ["group"]


def test_time_lost_and_risk_are_integrals_of_risk_and_hazard(fit, people):
    times = pd.DataFrame({"x": 1.0, "group": "p", "t": np.linspace(1, 7, 400)})
    risks = fit.cumulative_incidence(times, "t", start=1)
    lost = fit.restricted_mean(times[:1], 7, start=1).iloc[0]
    assert_allclose(lost, trapezoid(risks, times["t"], axis=0), rtol=1e-4)
    density = fit.hazard(times, "t").mul(fit.survival(times, "t", start=1), axis=0)
    assert_allclose(risks.iloc[-1], trapezoid(density, times["t"], axis=0), rtol=0.03)
    limits = fit.intervals(times[:1], horizon=7, start=1, quantity="restricted_mean")
    assert_allclose(limits["estimate"], lost)
    assert limits["estimate"].between(limits["lower"], limits["upper"], "neither").all()


def test_a_hazard_ratio_needs_a_time_only_if_it_changes(fit):
    a, b = {"x": 1.0, "group": "q"}, {"x": 1.0, "group": "p"}
    table = fit.coefficients.query("level == 'q'")
    expected = table[["ratio", "ratio_lower", "ratio_upper"]]
    for found in (
        fit.contrast(a, b),
        fit.contrast(a, b, "hazard_ratio", horizon=3),
        fit.contrast_curve("group", "p").query("group == 'q'"),
    ):
        assert_allclose(found[["estimate", "lower", "upper"]], expected)
    for refused in (lambda: fit.contrast(a, b | {"x": 0.0}), lambda: fit.contrast_curve("x")):
        with pytest.raises(DataError, match="'x' changes with 'years'"):
            refused()
    curve = fit.contrast_curve("x", 0, scale="hazard_ratio", horizon=[1, 8], at={"x": 1})
    ratios = [fit.hazard(b, t) / fit.hazard(b | {"x": 0.0}, t) for t in (1, 8)]
    assert_allclose(curve["estimate"], pd.concat(ratios).T.to_numpy().ravel())
    with pytest.raises(DataError, match="needs horizon="):
        fit.contrast(a, b, "risk_ratio")
    with pytest.raises(DataError, match="quantity must be one of"):
        fit.risk_curves(quantity="odds")


def test_frailties_and_random_slopes_are_recovered():
    generator, group = np.random.default_rng(0), np.arange(1500) % 75
    x, (frailty, slope) = generator.normal(size=1500), generator.normal(0, [[0.8], [0.5]], (2, 75))
    time = generator.weibull(0.7, 1500) * np.exp(-(frailty[group] + (1 + slope[group]) * x) / 0.7)
    people = {"x": x, "g": group, "time": time.clip(max=3), "cause": (time < 3) * 1}
    fit = fit_time("linear(x) * random(g)", people, n_intervals=8)
    assert_allclose(fit.variances["sd"][:2], [frailty.std(), slope.std()], rtol=0.2)
    assert fit.coefficients["estimate"][1] == pytest.approx(1 + slope.mean(), abs=0.1)
    with pytest.raises(FormulaError, match="frailty does not change"):
        fit_time("linear(time) * random(g)", people)


@pytest.mark.parametrize(
    ("causes", "censored", "message"),
    [
        ([1, 2], 0, r"censored=0 never occurs in 'cause', which has 1, 2;.* censored=\[\]"),
        ([5.397605e-79, 1], 0, "which has 5.397605e-79, 1"),
        ([0, 1], None, "censored=None never occurs"),
        ([np.nan, 1], [], r"blank in some rows, but censored=\[\]"),
    ],
)
def test_censoring_must_be_as_declared(causes, censored, message):
    with pytest.raises(DataError, match=message):
        fit_time("1", {"time": np.arange(1, 41), "cause": causes * 20}, censored)


def test_those_who_want_a_baseline_in_each_stratum_are_told_how(fit_of):
    with pytest.warns(DataWarning, match=r"strata of a survey.* nominal\(group\)\*years"):
        fit_of(strata="group")
    with pytest.raises(FormulaError, match=r"nominal\(group\)\*time"):
        fit_of("cause ~ x + strata(group)")


def test_a_level_without_events_has_the_limit_of_a_poisson_count():
    time = np.random.default_rng(0).exponential(3, 400)
    people = pd.DataFrame(
        {"arm": ["a", "b"] * 200, "time": time.clip(max=1), "cause": (time < 1) * 1}
    )
    people.loc[people["arm"] == "b", ["time", "cause"]] = 1, 0
    limits = fit_time("arm", people).intervals({"arm": ["b"]}, horizon=1)
    assert limits["upper"].item() == pytest.approx(1.92 / 200, rel=0.6)


def test_an_effect_in_log_time_keeps_the_usual_baseline():
    """Weibull shapes of 1 and 2 have a hazard ratio of 2t."""
    generator, arm = np.random.default_rng(0), np.arange(4000) % 2
    people = {"arm": arm, "time": generator.weibull(1.0 + arm), "cause": np.ones(4000)}
    fit = fit_time("arm + arm:linear(log(time))", people, censored=[])
    assert fit.anova()["term"].tolist() == ["arm", "time", "arm:linear(log(time))"]
    ratios = fit.contrast(
        {"arm": 1, "t": [0.25, 1]}, {"arm": 0, "t": [0.25, 1]}, "hazard_ratio", horizon="t"
    )
    assert_allclose(ratios["estimate"], [0.5, 2], rtol=0.1)


def test_risks_wait_for_a_heap_that_follows_a_lull():
    counts = {1: 60, 2: 50, 3: 40, 6: 150, 8: 1, 9: 2, 12: 200, 17: 1, 18: 120, 24: 80}
    time = np.append(np.repeat([*counts], [*counts.values()]), np.full(296, 24))
    people = pd.DataFrame({"time": time, "cause": (np.arange(1000) < 704) * 1})
    horizons = np.arange(1, 25)
    # Nobody is censored before the end, so the risks are plain shares.
    shares = (time[:704, None] <= horizons).sum(axis=0) / 1000
    risks = fit_time("1", people).cumulative_incidence({"h": horizons}, "h")[1]
    assert (np.abs(risks - shares) < np.sqrt(shares * (1 - shares) / 1000)).all()


def test_the_last_person_does_not_raise_the_risk_throughout_a_long_tail():
    time = np.concatenate([np.linspace(1, 100, 200), np.linspace(110, 900, 99), [1000]])
    people = pd.DataFrame({"time": time, "cause": ((time <= 100) | (time == 1000)) * 1})
    risks = fit_time("1", people).cumulative_incidence({"h": [200, 500, 900]}, "h")[1]
    assert_allclose(risks, 2 / 3, atol=1.5 * np.sqrt(2 / 9 / 300))


def test_the_hazard_is_level_beyond_the_outer_midpoints():
    counts = {1: 60, 2: 5, 3: 90, 6: 150, 12: 200, 13: 5, 18: 120, 24: 80, 40: 3, 70: 2, 100: 1}
    fit = fit_time(
        "1", pd.DataFrame({"time": np.repeat([*counts], [*counts.values()]), "cause": 1}), []
    )
    edges = fit.edges.to_numpy()
    for outer in (edges[:2], edges[:-3:-1]):
        hazards = fit.hazard({"t": np.linspace(outer[0], outer.mean(), 5)}, "t")[1]
        assert_allclose(hazards, hazards.iloc[-1])


def test_a_baseline_in_log_time_has_the_hazard_that_its_risks_imply():
    counts = {1: 60, 2: 5, 3: 90, 6: 150, 12: 200, 13: 5, 18: 120, 24: 80, 40: 3, 70: 2, 100: 1}
    people = pd.DataFrame({"time": np.repeat([*counts], [*counts.values()]), "cause": 1})
    fit, times = fit_time("log(time)", people, []), {"t": np.linspace(0.01, 99, 2000)}
    implied = -np.diff(np.log(fit.survival(times, "t"))) / np.diff(times["t"])
    assert fit.hazard(times, "t")[1][100:].max() <= 1.01 * implied[100:].max()
