"""`random(a, b)` against a column that names each combination."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssanova
from ssanova.errors import DataError, FormulaError


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    cell = np.arange(22).repeat(6)  # of 4 × 6, so that two combinations never occur
    x = rng.normal(size=len(cell))
    y = rng.normal(size=22)[cell] + rng.normal(size=22)[cell] * x + rng.normal(size=len(cell))
    a = np.array(list("pqrs"))[cell // 6]
    return pd.DataFrame({"a": a, "b": cell % 6, "cell": cell, "x": x, "y": y})


@pytest.fixture(scope="module")
def fit(rows):
    return ssanova.regression("y ~ linear(x)*random(a, b)", rows)


def test_it_is_the_fit_to_a_column_of_combinations(fit, rows):
    plain = ssanova.regression("y ~ linear(x)*random(cell)", rows)
    assert_allclose(fit.predict(rows), plain.predict(rows), atol=1e-6)
    assert_allclose(fit.anova()["p_value"], plain.anova()["p_value"], rtol=1e-4)
    assert fit.components()["a:b"].dropna().unique()[:2].tolist() == ["p:0", "p:1"]


def test_labels_match_across_dtypes(fit, rows):
    for b in (rows["b"].astype(float), rows["b"].astype(str), rows["b"].astype("category")):
        assert_allclose(fit.predict(rows.assign(b=b)), fit.predict(rows))


def test_new_combinations_and_new_members_get_the_populations_line(fit):
    new = pd.DataFrame({"a": ["s", "t", "p", None], "b": [5, 0, 9, 0], "x": 1.0})
    assert_allclose(fit.predict(new), [fit.coefficients["estimate"].sum()] * 3 + [np.nan])
    assert fit.predict(new[3:]).isna().all()


def test_labels_that_would_join_alike_stay_apart(rows):
    a, b = np.array([("u:v", "w"), ("u", "v:w"), ("u", "w")])[rows["cell"] % 3].T
    assert "3 in random(a, b)" in str(ssanova.regression("y ~ random(a, b)", rows.assign(a=a, b=b)))


def test_partitions_that_each_lack_some_combinations_give_the_same_fit(fit, rows):
    parts = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=2)
    found = ssanova.regression("y ~ random(a, b)", parts).predict(rows)
    assert_allclose(found, ssanova.regression("y ~ random(cell)", rows).predict(rows), atol=1e-6)


def test_a_file_keeps_them_unless_one_is_small(rows, tmp_path):
    fit = ssanova.regression("y ~ random(a, b)", rows)
    fit.save(path := tmp_path / "fit.ssanova")
    assert_allclose(ssanova.load(path).predict(rows), fit.predict(rows))
    with pytest.raises(DataError, match="a group of 'a:b' has only 2 rows"):
        ssanova.regression("y ~ random(a, b)", rows[4:]).save(path)


def test_scikit_learn_predicts_held_out_combinations(rows):
    selection = pytest.importorskip("sklearn.model_selection")
    model = pytest.importorskip("ssanova.sklearn").SSANOVARegressor("linear(x)*random(a, b)")
    split = (rows["cell"] > 0).to_numpy()
    halves = [(np.flatnonzero(split), np.flatnonzero(~split))]
    found = selection.cross_validate(
        model, rows[["a", "b", "x"]], rows["y"], cv=halves, scoring="neg_mean_squared_error"
    )
    constant, slope = ssanova.regression("y ~ linear(x)*random(cell)", rows[split]).coefficients[
        "estimate"
    ]
    errors = (rows["y"] - constant - slope * rows["x"])[~split]
    assert_allclose(-found["test_score"], np.mean(errors**2), rtol=1e-4)


def test_a_column_of_the_same_name_is_refused(rows):
    with pytest.raises(FormulaError, match="called 'a:b', as a column is"):
        ssanova.regression("y ~ random(a, b)", rows.assign(**{"a:b": 1}))
