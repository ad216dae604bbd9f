"""ssanova against the stored answers of gss and mgcv. docs/agreement.md explains the bounds."""

import numpy as np
import pytest
from scipy.signal import argrelmin

import ssanova
from tests import closed_forms
from tests.agreement import cases, compare
from tests.agreement.compare import answer, distance, fit, fit_matched
from tests.agreement.default_cases import DEFAULTS
from tests.agreement.frames import lakes


def each(selection, past_bound=None):
    """`past_bound` gives, by case, why it is known to miss."""
    marks = {
        name: pytest.mark.xfail(reason=why, raises=AssertionError)
        for name, why in (past_bound or {}).items()
    }
    return pytest.mark.parametrize(
        "case", [pytest.param(c, id=c.name, marks=marks.get(c.name, ())) for c in selection]
    )


def test_stored_answers_are_those_of_the_cases():
    names = [case.name for case in cases.MATCHED + DEFAULTS]
    assert names == list(compare.stored()["answers"])


@each(cases.MATCHED)
def test_same_lambdas_give_the_same_fit(case):
    assert distance(case, fit_matched(case)).largest < compare.MATCHED_BOUND


@each(cases.MATCHED, {"negative binomial": "we use the observed information, mgcv the expected"})
def test_same_lambdas_give_the_same_standard_errors(case):
    assert compare.matched_distance(case).se_error < compare.MATCHED_BOUND


@each(cases.MATCHED)
def test_the_bound_notices_lambdas_that_are_a_tenth_too_large(case):
    assert distance(case, fit_matched(case, 1.1)).largest > compare.MATCHED_BOUND


@each([cases.CLASSIC_GACV, *cases.GCV, *cases.INTERACTIONS])
def test_criterion_equals_the_score_of_gss(case):
    expected = pytest.approx(answer(case)["score"], rel=compare.SCORE_BOUND)
    assert fit_matched(case).tuning.value == expected


@each(cases.REML)
def test_reml_rises_as_that_of_mgcv(case):
    ours, theirs = compare.reml_rises(case)
    assert ours == pytest.approx(theirs, abs=compare.REML_BOUND)


@each(cases.SAME_CRITERION, {"periodic": "GCV has two minima, and gss stops at the higher"})
def test_same_criterion_tunes_to_the_same_fit(case):
    assert distance(case, compare.fit_same_criterion(case)).largest < compare.SAME_CRITERION_BOUND


def test_a_second_minimum_of_gcv_explains_the_periodic_spline_of_gss():
    (case,) = (c for c in cases.GCV if c.name == "periodic")
    days = compare.frame(case.table)
    y, n = np.log(days["upo3"].to_numpy()), len(days)
    eigenvalues, vectors = np.linalg.eigh(closed_forms.periodic(days["day"].to_numpy(), 366))
    shrinkage = eigenvalues / (eigenvalues + n * np.logspace(-11, -4, 701)[:, None])
    fits = y.mean() + shrinkage * (vectors.T @ (y - y.mean())) @ vectors.T
    squares, edf = np.sum((y - fits) ** 2, axis=1), 1 + shrinkage.sum(axis=1)
    gcv = squares / n / (1 - 1.4 * edf / n) ** 2
    (minima,) = argrelmin(gcv)
    lowest, smoothest = gcv.argmin(), minima[-1]
    assert gcv[lowest] < gcv[smoothest] == pytest.approx(answer(case)["score"], rel=1e-5)

    variance = squares[lowest] / (n - edf[lowest])
    se = np.sqrt(variance * (1 / n + vectors**2 @ shrinkage[lowest]))
    gaps = np.abs(compare.fit_same_criterion(case).predict(days) - fits[lowest]) / se
    assert gaps.max() < compare.SAME_CRITERION_BOUND
    assert distance(case, fit(case)).largest < compare.DEFAULTS_LARGEST_BOUND


@each(DEFAULTS, {"thin plate, 3 coordinates (mgcv)": "REML smooths far less than GCV here"})
def test_defaults_agree_within_the_peers_uncertainty(case):
    found = distance(case, fit(case))
    assert found.typical < compare.DEFAULTS_TYPICAL_BOUND
    assert found.largest < compare.DEFAULTS_LARGEST_BOUND


def test_criterion_and_rank_explain_the_thin_plate_of_mgcv():
    (case,) = (c for c in DEFAULTS if c.name == "thin plate, 3 coordinates (mgcv)")
    ours = fit(case, criterion="reml", rank="full")
    assert distance(case, ours).largest < compare.SAME_CRITERION_BOUND


def test_expected_information_explains_the_negative_binomial_of_mgcv():
    (case,) = (c for c in cases.MATCHED if c.name == "negative binomial")
    ours, days = fit_matched(case), compare.frame(case.table)
    mean = ours.predict(days).to_numpy()
    x = ours.estimate.design.features({c: days[c].to_numpy(float) for c in ("sbtp", "hmdt")})
    information = x * (mean / (1 + mean / ours.shape)) @ x.T + np.diag(ours.estimate.precision)
    se = np.sqrt(np.sum(x * np.linalg.solve(information, x), axis=0))
    expected = pytest.approx(answer(case)["se"], rel=compare.MATCHED_BOUND)
    assert se[compare.compared_rows(case.table)] == expected


@pytest.mark.parametrize(("terms", "n"), [("logcal", 10), ("thinplate(geog.x, geog.y)", 30)])
def test_gcv_does_not_interpolate_a_few_rows(terms, n):
    few = lakes().drop_duplicates("cal").drop_duplicates("geog.x").head(n)
    assert 1.4 * ssanova.regression(f"ph ~ {terms}", few).edf < n
