"""Landmarks lie among the data, are nobody's row, and serve as well as rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import ssanova
from ssanova.kernels.placement import place_landmarks


@pytest.mark.parametrize("seed", range(10))
def test_a_landmark_is_a_common_point_or_the_mean_of_five_others_used_once(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 60)
    people = rng.choice([1.0, 4.0, 5.0], n)
    # With a coordinate for each point, a landmark shows which points it was made of.
    points = np.column_stack([np.eye(n), rng.normal(size=(n, 2))])
    shares = place_landmarks(points, people, 100)[:, :n]
    is_common = people >= 5
    assert (shares[:, is_common].sum(axis=0) == 1).all()
    assert set(shares[:, ~is_common].ravel()) <= {0, 1 / 5}
    assert (np.count_nonzero(shares, axis=0) <= 1).all()
    assert len(shares) == is_common.sum() + (~is_common).sum() // 5


def surface(n, rounded=False):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(2, n)) * 4).round(0 if rounded else 9) / 4
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(a) * np.cos(b) + rng.normal(0, 0.3, n)})


@pytest.mark.parametrize("n", [112, 300])
@pytest.mark.parametrize("term", ["thinplate(a, b)", "gaussian(a, b, sigma=1)"])
def test_the_fit_is_within_a_fraction_of_a_standard_error_of_the_exact_one(term, n):
    rows = surface(n)
    exact = ssanova.regression(f"y ~ {term}", rows, rank="full")
    fit = ssanova.regression(f"y ~ {term}", rows, lambdas=exact.smoothing["lambda"].min())
    bounds = exact.intervals(rows)
    se = (bounds["upper"] - bounds["lower"]).to_numpy() / (2 * 1.96)
    errors = (fit.predict(rows) - exact.predict(rows)) / se
    assert np.sqrt(np.mean(errors**2)) < 0.3


def test_ties_on_a_grid_do_not_depend_on_order_or_units():
    rows = surface(400, rounded=True)
    moved = rows.assign(a=7 - rows["a"] / 3, b=1e3 + 0.7 * rows["b"]).sample(frac=1, random_state=0)
    fits = [
        ssanova.regression(f"y ~ gaussian({names}, sigma=0.3)", each, lambdas=1e-3).predict(each)
        for names, each in (("a, b", rows), ("b, a", moved))
    ]
    np.testing.assert_allclose(fits[1].sort_index(), fits[0], atol=1e-7)


def agreement(s, t):
    return 1 - cdist(s, t, "hamming")


def by_table(s, t):
    similarity = {(i, j): 0.5 ** abs(i - j) for i in range(-20, 21) for j in range(-20, 21)}
    return np.array([[similarity[u[0], v[0]] + similarity[u[1], v[1]] for v in t] for u in s])


@pytest.mark.parametrize("kernel", [agreement, by_table])
def test_a_kernel_defined_only_at_the_values_keeps_its_rows_and_says_so(kernel, tmp_path):
    rows = surface(300, rounded=True) * [4, 4, 1]
    options = {"kernels": {"k": kernel}, "lambdas": 1e-2}
    fit = ssanova.regression("y ~ k(a, b)", rows, **options)
    exact = ssanova.regression("y ~ k(a, b)", rows, rank="full", **options)
    assert np.std(fit.predict(rows) - exact.predict(rows)) < 0.1 * np.std(exact.predict(rows))
    with pytest.raises(ssanova.DataError, match=r"landmarks of k\(a, b\) are training rows"):
        fit.save(tmp_path / "fit")
