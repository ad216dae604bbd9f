import numpy as np
import pytest

from ssanova.datasets import simulated_clouds


def test_sizes_are_those_of_the_study():
    clouds = simulated_clouds()
    counts = clouds["sky"].value_counts().to_dict()
    assert counts == {"clear": 81, "water cloud": 202, "ice cloud": 461}
    assert clouds.select_dtypes("number").shape == (744, 12)
    assert not clouds.equals(simulated_clouds(random_state=1))


@pytest.mark.parametrize("seed", range(5))
def test_profiles_are_physical(seed):
    clouds = simulated_clouds(random_state=seed)
    assert clouds.filter(regex="^R").to_numpy().min() > 0
    assert clouds.filter(regex="^R").to_numpy().max() < 1.05  # sensor noise
    assert np.abs(clouds.filter(regex="^BT").to_numpy() - 255).max() < 60
    typical = (
        clouds.assign(ratio=clouds["R5"] / clouds["R6"]).groupby("sky", observed=True).median()
    )
    assert typical["R2"].idxmin() == "clear"
    assert typical["BT31"].is_monotonic_decreasing
    assert typical.loc["ice cloud", "ratio"] > typical.loc["water cloud", "ratio"]


def test_classes_overlap_so_that_a_cost_moves_the_boundary():
    svm = pytest.importorskip("sklearn.svm")
    clouds = simulated_clouds()
    x = np.column_stack([clouds["R2"], np.log10(clouds["R5"] / clouds["R6"])])
    x, sky = x / x.std(axis=0), clouds["sky"].to_numpy(dtype=str)
    plain, costly = (
        svm.SVC(class_weight={"clear": cost}).fit(x[:370], sky[:370]).predict(x[370:])
        for cost in (1, 4)
    )
    assert 0.05 < np.mean(plain != sky[370:]) < 0.25
    assert np.sum(costly == "clear") > 1.4 * np.sum(plain == "clear")
