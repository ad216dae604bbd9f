"""The public function: results, invariances, awkward data and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ssanova

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.DataWarning")

MIXED = "y ~ gaussian(x0, x1) + x2 * group"


@pytest.fixture(scope="module")
def data(draw):
    frame = draw(120, n_variables=3).assign(group=["u", "v", "w"] * 40)
    return frame.assign(y=frame["y"].map(dict(enumerate("abc")))).set_axis(range(500, 620))


@pytest.fixture(scope="module")
def fit(data):
    return ssanova.msvm(MIXED, data)


def test_scores_sum_to_zero_even_far_away(fit, data):
    new = pd.concat([data, data.assign(x0=1e3, x2=-50.0)])
    scores = fit.decision_function(new)
    assert list(scores.columns) == fit.classes == ["a", "b", "c"]
    assert np.abs(scores.sum(axis=1)).max() < 1e-8
    assert fit.predict(new).tolist() == scores.idxmax(axis=1).tolist()
    assert not hasattr(fit, "predict_proba")


def test_components_average_zero_and_sum_to_the_scores(fit, data):
    parts = fit.components(data)
    total = parts.groupby([parts.index, "class"])["estimate"].sum().unstack()
    assert np.allclose(total, fit.decision_function(data))
    means = parts.groupby(["term", "class"])["estimate"].mean()
    assert np.allclose(means[["gaussian(x0, x1)", "x2", "group"]], 0, atol=1e-8)
    assert fit.components()[["se", "lower", "upper"]].isna().all(axis=None)


def test_summary_and_confusion_table(fit, data):
    assert (
        fit.confusion.to_numpy().tolist()
        == pd.crosstab(data["y"], fit.predict(data)).to_numpy().tolist()
    )
    assert "duality gap" in str(fit) and "Confusion table" in str(fit)
    assert fit.duality_gap <= 1e-4 and fit.tuning.converged
    assert fit.tuning.value in fit.tuning.path["value"].tolist()


def test_support_vectors_are_the_rows_that_reach_a_margin(fit, data):
    wrong = fit.decision_function(data).mask(pd.get_dummies(data["y"])).max(axis=1)
    is_support = data.index.isin(fit.support_vectors.index)
    assert wrong[is_support].min() > -0.51 and wrong[~is_support].max() < -0.49
    assert len(fit.estimate.gaussians[0].centres) == fit.n_support == is_support.sum()


def test_a_copy_predicts_without_the_training_frame(fit, data):
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.decision_function(data).equals(fit.decision_function(data))
    with pytest.raises(ssanova.DataError, match="keeps no training frame"):
        _ = copy.support_vectors


def test_smoothing_reproduces_the_fit(fit, data):
    again = ssanova.msvm(MIXED, data, lambdas=fit.smoothing)
    assert np.allclose(again.decision_function(data), fit.decision_function(data), atol=1e-3)
    assert again.tuning.evaluations == 0


def test_edf_is_the_same_from_rows_as_from_features(draw, monkeypatch):
    def edf():
        return ssanova.msvm("y ~ x0 + x1", draw(100), lambdas=1e-4).smoothing["edf"].to_numpy()

    from_features = edf()
    monkeypatch.setattr("ssanova.svm.sample.KernelSample.is_dense", True)
    assert edf() == pytest.approx(from_features, abs=0.05)
    assert from_features.sum() > 4


def test_sigma_is_tuned_at_a_fixed_lambda(draw):
    fit = ssanova.msvm(
        "y ~ gaussian(x0)", draw(200, lambda x: [0, 4 * np.sin(25 * x[0])]), lambdas=1e-3
    )
    assert fit.smoothing["lambda"].to_numpy() == pytest.approx(1e-3)
    assert fit.smoothing["sigma"].iloc[0] < 0.6


def test_a_gaussian_in_an_interaction_shares_its_width(draw):
    data = draw(300, lambda x: [0, 5 * np.sin(9 * x[0]) * np.sign(x[1] - 0.5)])
    data["side"] = data.pop("x1") > 0.5
    fit = ssanova.msvm("y ~ gaussian(x0) * side", data)
    assert np.mean(fit.predict(data) == data["y"]) > 0.82
    widths = {m.basis.kernel.sigma for m in fit.estimate.design.marginals if m.factor != "side"}
    assert widths == set(fit.smoothing["sigma"].dropna())


@pytest.mark.parametrize("formula", ["y ~ gaussian(x0, x1)", "y ~ x0 + x1"])
def test_order_names_units_and_scales_do_not_matter(data, formula):
    expected = ssanova.msvm(formula, data).decision_function(data).to_numpy()
    renamed = data.assign(y=data["y"].map({"a": 3, "b": 2, "c": 1}), x0=1e4 * data["x0"] + 7)
    other = ssanova.msvm(
        formula,
        renamed.sample(frac=1, random_state=1),
        weights=np.full(120, 250.0),
        costs={1: 64, 2: 64, 3: 64},
    )
    assert np.allclose(other.decision_function(renamed).iloc[:, ::-1], expected, atol=1e-2)


@pytest.mark.parametrize("criterion", ["gacv", "cv"])
def test_counts_are_repeated_rows(data, criterion):
    counts, formula = np.arange(120) % 3 + 1, "y ~ gaussian(x0, x1)"
    counted = ssanova.msvm(formula, data, counts=counts, criterion=criterion)
    repeated = ssanova.msvm(formula, data.loc[data.index.repeat(counts)], criterion=criterion)
    assert np.allclose(counted.decision_function(data), repeated.decision_function(data), atol=1e-3)


@pytest.mark.parametrize("formula", ["y ~ gaussian(.)", "y ~ ."])
def test_constant_columns_wide_data_and_a_class_of_two(formula):
    labels = np.r_[[0] * 9, [1] * 9, 2, 2]
    points = (
        np.random.default_rng(0).normal(size=(20, 25)) + 3 * np.eye(3)[labels].repeat(9, 1)[:, :25]
    )
    frame = pd.DataFrame(points).add_prefix("x").assign(constant=1.0, y=labels)
    assert ssanova.msvm(formula, frame).predict(frame).tolist() == labels.tolist()


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ flat", "y ~ gaussian(flat)"])
def test_without_information_the_costliest_class_wins(formula):
    frame = pd.DataFrame({"y": list("aaaaabbbcc"), "flat": 2.0})
    assert set(ssanova.msvm(formula, frame).predict(frame)) == {"a"}
    fit = ssanova.msvm(formula, frame, costs={"c": 4})
    assert set(fit.predict(frame)) == {"c"}
    assert "Loss of each error" in str(fit) and "never predicted: a, b;" in str(fit)


def test_an_incomplete_new_row_gets_no_class(fit, data):
    assert fit.predict(data.head(2).assign(x0=[np.nan, 0.5])).isna().tolist() == [True, False]
    assert fit.predict(data.head(0)).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"a": -1}}, "not negative"),
        ({"costs": np.ones((2, 5))}, "must be a DataFrame"),
        ({"priors": {"a": 1, "b": 1, "z": 1}}, "not a class"),
        ({"priors": {"a": 1, "b": -1, "c": 1}}, "not negative"),
        ({"strata": "group"}, "strata only beside cluster"),
        ({"criterion": "reml"}, "criterion must be one of"),
        ({"criterion": lambda fit: None}, "must return a number"),
        ({"lambdas": 0}, "positive number"),
        ({"lambdas": 1, "select": True}, "cannot be combined"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(ssanova.DataError, match=message):
        ssanova.msvm("y ~ x0", data, **options)


def test_lambdas_that_differ_by_class_are_refused(fit, data):
    frame = fit.smoothing
    frame.loc[0, "lambda"] *= 2
    with pytest.raises(ssanova.DataError, match="all classes share"):
        ssanova.msvm(MIXED, data, lambdas=frame)


def test_offsets_and_dask_are_refused(data):
    with pytest.raises(ssanova.FormulaError, match="no offset"):
        ssanova.msvm("y ~ x0 + offset(x1)", data)
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(ssanova.DataError, match="cannot be distributed"):
        ssanova.msvm("y ~ x0", dask.from_pandas(data, npartitions=2))


def test_the_progress_bar_shows_on_request(data, capsys):
    ssanova.msvm("y ~ x0", data)
    assert capsys.readouterr().err == ""
    ssanova.msvm("y ~ x0", data, progress=True)
    assert "solving, duality gap" in capsys.readouterr().err


def test_too_many_features_are_refused(data, monkeypatch):
    monkeypatch.setattr("ssanova.svm.design._MOST_FEATURE_BYTES", 1000)
    with pytest.raises(ssanova.DataError, match="120 distinct rows are past the limit"):
        ssanova.msvm("y ~ x0", data)
