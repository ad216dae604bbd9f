"""The estimator, under scikit-learn and under scikit-survival's scorers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ssanova import DataError

model_selection = pytest.importorskip("sklearn.model_selection")

from ssanova.sklearn import SSANOVASurvival  # noqa: E402


@pytest.fixture(scope="module")
def rows(people):
    y = np.rec.fromarrays([people["cause"] == "a", people["years"]], names="died,years")
    return people[["x", "group"]], y


def test_curves_are_the_models_own(rows):
    X, y = rows
    estimator, times = SSANOVASurvival("x + x:years").fit(X, y), [0, 0.77, 10]
    expected = np.transpose([estimator.model_.survival(X[:3], time) for time in times])
    assert_allclose(
        [curve(times) for curve in estimator.predict_survival_function(X[:3])], expected
    )
    hazards = estimator.predict_cumulative_hazard_function(X[:3], return_array=True)
    assert_allclose(hazards[:, -1], -np.log(expected[:, -1]))
    with pytest.raises(DataError, match="within follow-up"):
        estimator.predict_survival_function(X[:1])[0](11)


def test_a_search_finds_the_predictor(rows):
    search = model_selection.GridSearchCV(SSANOVASurvival(), {"formula": ["group", "x"]}, cv=2)
    assert search.fit(*rows).best_params_ == {"formula": "x"}
    with pytest.raises(DataError, match="structured array"):
        SSANOVASurvival().fit(rows[0], rows[1]["years"])


def test_scikit_survival_scores_it_as_it_does_its_own_cox_model(rows):
    metrics = pytest.importorskip("sksurv.metrics")
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    X, y, times = rows[0][["x"]].to_numpy(), rows[1], np.arange(1, 9)
    for wrap in (
        lambda own: own,
        lambda own: metrics.as_concordance_index_ipcw_scorer(own, tau=8),
        lambda own: metrics.as_cumulative_dynamic_auc_scorer(own, times),
        lambda own: metrics.as_integrated_brier_score_scorer(own, times),
    ):
        ours, theirs = (
            model_selection.cross_val_score(wrap(own), X, y, cv=2, error_score="raise")
            for own in (SSANOVASurvival("linear(x0)"), CoxPHSurvivalAnalysis())
        )
        assert_allclose(ours, theirs, rtol=2e-3)
