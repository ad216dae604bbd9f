"""Whole fits: right under censoring, entry and ties, and alike however the data come."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssanova
from benchmarks.follow_up import DESIGNS, flchain_causes, simulate
from ssanova import DataError, FormulaError


@pytest.mark.parametrize("design", DESIGNS)
def test_mean_risk_is_near_the_truth(design):
    people, truth = simulate(design, 40_000, seed=5)
    fit = ssanova.competing_risks("cause ~ x", people, time="time", entry="entry", censored=0)
    for horizon in (0.3, 2.2, 7.7):
        error = fit.cumulative_incidence(people, horizon) - truth(horizon)
        assert error.mean().abs().max() < 0.01


@pytest.mark.parametrize(
    "times", ["futime", "ceil(futime / 365)", "floor(futime / 365)", "futime * (futime > 1500)"]
)
def test_without_predictors_it_follows_aalen_johansen(times):
    people = flchain_causes()
    people["time"] = people.eval(times, engine="python")
    fit = ssanova.competing_risks("cause ~ 1", people, time="time", censored=None)
    for horizon in people["time"].quantile([0, 0.05, 0.15, 0.3, 0.6, 0.9], interpolation="lower"):
        bins = fit.calibration(people, horizon=horizon)
        assert_allclose(bins["predicted"], bins["observed"], atol=0.01)


def test_a_single_cause_without_censoring(fit_of):
    years = np.random.default_rng(0).weibull(1.5, 3000)
    fit = fit_of("cause ~ 1", {"cause": ["died"] * len(years), "years": years}, censored=[])
    for horizon in (0.2, 1, 2, years.max()):
        risk = fit.cumulative_incidence({}, horizon)["died"].item()
        assert risk == pytest.approx((years <= horizon).mean(), abs=0.01)


def test_an_effect_that_changes_is_found_and_a_steady_one_is_not(fit_of, fit):
    generator, n = np.random.default_rng(0), 3000
    treated = generator.random(n) < 0.5
    years = generator.exponential(size=n) ** np.where(treated, 0.5, 1)
    trial = {"treated": treated, "years": years.clip(max=2), "cause": (years < 2) * 1}
    changing = fit_of("cause ~ treated + treated:years", trial, censored=0)
    assert changing.anova().set_index("term")["p_value"]["treated:years"] < 1e-6
    risks = changing.cumulative_incidence({"treated": [False, True]}, 0.5)[1]
    assert_allclose(risks, 1 - np.exp([-0.5, -0.25]), atol=0.025)
    assert fit.anova().set_index("term")["p_value"]["x:years"] > 0.01


@pytest.mark.parametrize(
    "options",
    [
        *({"criterion": name} for name in ("gacv-classic", "rangacv", "reml", "cv")),
        {"select": True},
        {"n_intervals": 60},
        {"weights": "weight", "cluster": "clinic"},
    ],
    ids=str,
)
def test_options_give_much_the_same_risks(fit_of, people, options):
    usual, other = (fit_of(**each).cumulative_incidence(people, 5) for each in ({}, options))
    assert (usual - other).abs().mean().max() < 0.02


def test_order_labels_and_units_do_not_matter(fit_of, fit, people):
    expected = fit.cumulative_incidence(people, 5)
    other = people[::-1].assign(
        cause=people["cause"].map({"a": "z", "b": "b"}),
        years=pd.to_timedelta(people["years"] * 365, unit="D"),
    )
    again = fit_of(fit.formula, other, censored=None)
    risks = again.cumulative_incidence(people.drop(columns="years"), pd.Timedelta(days=5 * 365))
    assert_allclose(risks[["z", "b"]], expected, atol=1e-5)
    assert again.edges.iloc[-1] == pd.Timedelta(days=3650)


def test_counts_are_copies_and_lambdas_can_be_reused(fit_of, fit, people):
    counts = 1 + people.index % 3
    options = {"lambdas": fit.smoothing, "weights": "weight"}
    copies = fit_of(fit.formula, people.loc[people.index.repeat(counts)], **options)
    counted = fit_of(fit.formula, counts=np.array(counts), **options)
    pd.testing.assert_frame_equal(*(f.intervals(people[:5], horizon=5) for f in (copies, counted)))


def test_splitting_follow_up_at_an_edge_changes_no_row_of_the_likelihood(fit_of, people):
    whole = people.assign(years=np.ceil(people["years"]), entry=0)
    late = whole.query("years > 4").assign(entry=4)
    early = whole.assign(years=whole["years"].clip(upper=4))
    early.loc[late.index, "cause"] = "alive"
    fits = [
        fit_of("cause ~ linear(x) + linear(years)", rows, entry="entry", cluster=rows.index)
        for rows in (whole, pd.concat([early, late]))
    ]
    pd.testing.assert_frame_equal(*(f.intervals(people[:5], horizon=5) for f in fits), atol=1e-4)


def test_dask_gives_the_same_fit_and_lazy_risks(fit_of, fit, people):
    parts = pytest.importorskip("dask.dataframe").from_pandas(people, npartitions=3)
    risks = fit_of(fit.formula, parts).cumulative_incidence(parts, 5).compute()
    assert_allclose(risks, fit.cumulative_incidence(people, 5), atol=1e-6)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("years", -2, "row 7: time is -2"),
        ("years", np.nan, "time .* is missing in row 7"),
        ("entry", 99, r"row 7: entry \(99\) is after exit"),
        ("entry", -1, "row 7: entry is -1"),
        ("cause", None, "blank in row 7"),
    ],
)
def test_bad_rows_are_named(fit_of, people, column, value, message):
    data = people.assign(entry=0.0)
    data.loc[7, column] = value
    with pytest.raises(DataError, match=message):
        fit_of(data=data, entry="entry")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"years": 0}, {}, "nobody is followed"),
        ({"years": pd.Timestamp("2020")}, {}, "subtract the date"),
        ({"years": lambda d: d["years"].round().astype("category")}, {}, "categor"),
        ({"entry": pd.Timedelta(0)}, {"entry": "entry"}, "durations and the other numbers"),
        ({}, {"time": [1, 2]}, "name of a column"),
        ({}, {"censored": ["alive", "b"]}, "one label"),
        ({}, {"n_intervals": 0}, "n_intervals"),
    ],
)
def test_unusable_follow_up_is_refused(fit_of, people, changes, options, message):
    with pytest.raises(DataError, match=message):
        fit_of(data=people.assign(**changes), **options)


@pytest.mark.parametrize("term", ["I(x + years)", "gaussian(x, years)", "offset(log(years))"])
def test_time_must_be_a_factor_of_its_own(fit_of, term):
    with pytest.raises(FormulaError, match="time"):
        fit_of(f"cause ~ {term}")
