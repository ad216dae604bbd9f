"""Aalen-Johansen against R's survival, and the scores against their uncensored definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssanova
from ssanova.survival.validation import aalen_johansen, causes_by, censoring_weights, concordance
from ssanova.table import Table

# From survival's summary(survfit(Surv(...) ~ 1), times = horizon): pstate, then std.err.
SURVFIT = {
    "days": (
        [0.0819366798697, 0.0636073353429, 0.0894094749350],
        [0.00316657941452, 0.00281733036991, 0.00330842385133],
    ),
    "weighted years": (
        [0.1157939391543, 0.0765942388291, 0.1200338061219],
        [0.00506910613555, 0.00406525299088, 0.00521032791659],
    ),
    "age": (
        [0.169225737624, 0.187216685992, 0.195654845694],
        [0.00784870092493, 0.00898731323365, 0.00788460767630],
    ),
}


def flchain_as(case):
    rows = ssanova.datasets.flchain().query("futime > 0" if case == "age" else "futime >= 0")
    cause = rows["chapter"].map({"Circulatory": 0, "Neoplasms": 1}).fillna(2)
    days, age, ones = (
        rows["futime"].to_numpy(float),
        365.0 * rows["age"].to_numpy(),
        np.ones(len(rows)),
    )
    roles, weights, horizon = {
        "days": ({"time": days}, ones, 3652),
        "weighted years": ({"time": np.ceil(days / 365)}, rows["kappa"].to_numpy(), 10),
        "age": ({"time": age + days, "entry": age}, ones, 85 * 365),
    }[case]
    return Table({}, np.where(rows["death"], cause, -1), ones, weights, 0 * ones, roles), horizon


@pytest.mark.parametrize("case", SURVFIT)
def test_aalen_johansen_agrees_with_survfit(case):
    people, horizon = flchain_as(case)
    observed = aalen_johansen(people, 3, 0, horizon)
    assert_allclose([observed.incidence, np.sqrt(observed.variance)], SURVFIT[case], rtol=1e-8)


@pytest.mark.parametrize("case", ["days", "weighted years"])
def test_censoring_weights_reproduce_aalen_johansen(case):
    people, horizon = flchain_as(case)
    mass = people.mass * censoring_weights(people, horizon)
    assert_allclose(causes_by(people, 3, horizon) @ mass / people.mass.sum(), SURVFIT[case][0])


def test_scores_without_censoring_are_the_plain_ones(fit, people):
    metrics = pytest.importorskip("sklearn.metrics")
    known = people.query("cause != 'alive' or years >= 5")
    risks = fit.cumulative_incidence(known, 5)
    scores = fit.evaluate(known, 5, weights="weight").set_index("class")
    for cause in "ab":
        pair = (known["cause"] == cause) & (known["years"] <= 5), risks[cause]
        for name, score in {
            "brier": metrics.brier_score_loss,
            "auc": metrics.roc_auc_score,
        }.items():
            expected = score(*pair, sample_weight=known["weight"])
            assert scores.loc[cause, name] == pytest.approx(expected)


def test_censoring_barely_moves_the_scores(fit):
    generator, n = np.random.default_rng(1), 40_000
    x = generator.normal(size=n).clip(-2, 2)
    waits = generator.exponential(size=(2, n)) / [0.1 * np.exp(0.8 * x), np.full(n, 0.05)]
    cause, years = np.array(["a", "b"])[waits.argmin(0)], waits.min(0)
    whole = pd.DataFrame({"x": x, "group": "p", "years": years, "cause": cause})
    leaving = generator.exponential(6, n)
    cut = whole.assign(
        years=np.minimum(years, leaving), cause=np.where(years > leaving, "alive", cause)
    )
    columns = ["brier", "null_brier", "auc"]
    assert_allclose(fit.evaluate(cut, 5)[columns], fit.evaluate(whole, 5)[columns], rtol=0.02)
    first, second = (fit.calibration(each, 4, horizon=5) for each in (cut, whole))
    assert_allclose(first["observed"], second["observed"], atol=0.015)
    assert (first["upper"] - first["lower"] > second["upper"] - second["lower"]).all()


def test_a_later_start_keeps_those_still_at_risk(fit, people):
    later = people.query("years > 2")
    assert (fit.evaluate(people, 6, start=2)["n"] == len(later)).all()
    bins = fit.calibration(people, 1, horizon=6, start=2)
    assert_allclose(bins["predicted"], fit.cumulative_incidence(later, 6, start=2).mean())
    assert bins["predicted"].between(bins["lower"], bins["upper"]).all()


def test_rows_that_cannot_validate_are_refused(fit, people):
    with pytest.raises(ssanova.DataError, match="none of these rows is followed"):
        fit.evaluate(people.query("years < 4").assign(cause="alive"), 5)
    with pytest.raises(ssanova.DataError, match="row 7: time is -1"):
        fit.calibration(people.assign(years=people["years"].mask(people.index == 7, -1)), horizon=5)


@pytest.mark.parametrize("seed", range(4))
def test_concordance_is_the_weighted_share_of_agreeing_pairs(seed):
    time, cause, risk, mass = (
        np.random.default_rng(seed).integers([[1], [-1], [0], [1]], [[9], [2], [20], [4]], (4, 150))
        * 1.0
    )
    people = Table({}, cause, np.ones(150), mass, 0 * mass, {"time": time})
    inverse = censoring_weights(people, 6) * (cause >= 0) * (time <= 6)
    case = (inverse * mass * (cause == 0))[:, None]
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (cause < 0))
    controls = np.where(outlasts, inverse[:, None], inverse * (cause == 1))
    agrees = (np.sign(risk[:, None] - risk) + 1) / 2
    expected = np.average(agrees, weights=case * controls * mass)
    assert concordance(risk, people, 0, inverse) == pytest.approx(expected)


def test_concordance_agrees_with_survival():
    """concordance(Surv(futime, death) ~ age, reverse = TRUE, timewt = "n/G2", ymax = 3652)."""
    people = ssanova.datasets.flchain()
    fit = ssanova.competing_risks("death ~ linear(age)", people, time="futime", censored=0)
    assert fit.evaluate(people, 3652)["concordance"].item() == pytest.approx(0.7795956, abs=1e-5)
