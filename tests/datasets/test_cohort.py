import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssanova.datasets import cohort_probabilities, simulated_cohort
from ssanova.errors import DataError


def test_the_seed_decides_the_cohort():
    people, truth = simulated_cohort(200, truth=True)
    pd.testing.assert_frame_equal(people, simulated_cohort(200))
    pd.testing.assert_frame_equal(truth, cohort_probabilities(people))
    assert not people.equals(simulated_cohort(200, random_state=1))


def test_outcomes_follow_the_stated_truth_in_each_fifth_of_risk():
    people, truth = simulated_cohort(100_000, truth=True)
    for outcome, p in truth.items():
        fifths = pd.qcut(p, 5, labels=False)
        excess = ((people["outcome"] == outcome) - p).groupby(fifths).sum()
        variance = (p * (1 - p)).groupby(fifths).sum()
        assert (excess.abs() < 4 * np.sqrt(variance)).all()


def test_age_does_not_interact_but_hba1c_and_pressure_do():
    levels = {"age": [45, 75], "hba1c": [6, 10], "sbp": [115, 165]}
    grid = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame()
    p = cohort_probabilities(grid)
    log_odds = np.log(p["heart"] / p["alive"]).to_numpy().reshape(2, 2, 2)
    assert np.ptp(log_odds[1] - log_odds[0]) < 1e-12
    assert np.diff(np.diff(log_odds[0], axis=0)).item() > 0.5


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(0, 120), st.floats(2, 25), st.floats(40, 300))
def test_any_person_has_a_distribution(age, hba1c, sbp):
    person = pd.DataFrame({"sbp": sbp, "age": age, "hba1c": hba1c}, index=["someone"])
    p = cohort_probabilities(person).loc["someone"]
    assert (p > 0).all()
    assert p.sum() == pytest.approx(1)


@pytest.mark.parametrize("n", [0, -5, 2.5, "100"])
def test_a_bad_size_is_named(n):
    with pytest.raises(DataError, match=repr(n)):
        simulated_cohort(n)


def test_a_missing_column_is_named():
    with pytest.raises(DataError, match="'sbp' is missing"):
        cohort_probabilities(pd.DataFrame({"age": [60], "hba1c": [7]}))
