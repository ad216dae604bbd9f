"""How the data are written down must not change the fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ssanova

FORMULA = "outcome ~ age + hba1c + sbp + hba1c:sbp"
DETERMINISTIC = ["gacv", "gacv-classic", "reml"]
quickly = settings(derandomize=True, max_examples=8, deadline=None)
seeds = st.integers(0, 10_000)


def cohort(seed, n=600, balanced=False):
    people = ssanova.datasets.simulated_cohort(8 * n if balanced else n, random_state=seed)
    people["outcome"] = people["outcome"].astype(str)
    return people.groupby("outcome").head(100) if balanced else people


def probabilities(people, new=None, formula=FORMULA, **options):
    fit = ssanova.polychotomous(formula, people, **options)
    return fit.predict_proba(people if new is None else new)


def assert_same(a, b):
    np.testing.assert_allclose(a, b[a.columns], atol=1e-3, rtol=0)


@quickly
@given(seeds, st.sampled_from(DETERMINISTIC), st.booleans())
def test_order_units_reference_and_names_together(seed, criterion, balanced):
    people = cohort(seed, balanced=balanced)
    names = {"alive": "z", "diabetes": "y", "heart": "a", "other": "m"}
    other = people.assign(
        age=people.age * 365.25,
        hba1c=10.929 * (people.hba1c - 2.15),
        sbp=people.sbp / 7.5,
        outcome=people.outcome.map(names),
    )
    got = probabilities(
        other.sample(frac=1, random_state=seed),
        other,
        "outcome ~ sbp:hba1c + sbp + age + hba1c",
        reference="y",
        criterion=criterion,
    )
    assert_same(probabilities(people, criterion=criterion).rename(columns=names), got)


@pytest.mark.parametrize("n", [500, 12_000])
def test_the_names_of_the_columns(n):
    people = cohort(1, n)
    renamed = people.rename(columns={"age": "z", "hba1c": "y", "sbp": "x"})
    assert_same(probabilities(people), probabilities(renamed, formula="outcome ~ z + y*x"))


def test_order_and_units_of_many_unrounded_rows():
    people = cohort(0, 15_000)
    people[["age", "sbp"]] += np.random.default_rng(0).uniform(size=(len(people), 2))
    other = people.assign(sbp=people.sbp / 7.5)
    assert_same(probabilities(people), probabilities(other.sort_values("age"), other))


@quickly
@given(seeds)
def test_two_levels_as_text_boolean_or_number(seed):
    people = cohort(seed)
    is_male = np.random.default_rng(seed).random(len(people)) < 0.4
    codings = (is_male, is_male * 1, np.where(is_male, "a man", "a woman"))
    for options in ({}, {"lambdas": 1e-4}):
        formula = "outcome ~ age*sex + hba1c"
        first, *others = (
            probabilities(people.assign(sex=s), None, formula, **options) for s in codings
        )
        for other in others:
            assert_same(first, other)


@quickly
@given(seeds, st.sampled_from(DETERMINISTIC))
def test_counts_equal_repeated_rows(seed, criterion):
    people = cohort(seed, 400)
    counts = np.random.default_rng(seed).integers(1, 4, len(people))
    repeated = people.loc[people.index.repeat(counts)]
    assert_same(
        probabilities(people, counts=counts, criterion=criterion),
        probabilities(repeated, people, criterion=criterion),
    )


def test_cross_validation_deals_counted_copies_as_it_deals_repeated_rows():
    people = cohort(0, 300)
    options = {"formula": "outcome ~ age + sbp", "criterion": "cv", "rank": 6}
    repeated = probabilities(people.loc[people.index.repeat(2)], people, **options)
    assert_same(probabilities(people, counts=np.full(300, 2), **options), repeated)


@quickly
@given(seeds)
def test_zero_weights_delete_rows_and_the_scale_of_weights_is_nothing(seed):
    people, rng = cohort(seed), np.random.default_rng(seed)
    people["w"] = rng.uniform(0.2, 3, len(people)) * (rng.random(len(people)) < 0.8)
    kept = people[people.w > 0]
    assert_same(probabilities(people, kept, weights="w"), probabilities(kept, weights=1e6 * kept.w))


def test_equal_weights_are_no_weights():
    people = cohort(0)
    assert_same(probabilities(people), probabilities(people, weights=np.full(len(people), 7.0)))


@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_units_of_a_response(family, scale):
    days = ssanova.datasets.ozone()

    def means(frame):
        return ssanova.regression("upo3 ~ sbtp*ibht", frame, family=family).predict(days)

    np.testing.assert_allclose(
        means(days.assign(upo3=days.upo3 * scale)) / scale, means(days), 1e-4
    )


def test_trials_equal_single_rows():
    rng = np.random.default_rng(0)
    doses = pd.DataFrame({"dose": np.arange(15.0), "m": 40})
    doses["y"] = rng.binomial(40, 0.5 + 0.4 * np.sin(doses.dose / 3))
    single = doses.loc[doses.index.repeat(40)]
    single["y"] = (np.tile(np.arange(40), 15) < single.y) * 1
    for criterion in DETERMINISTIC:
        options = {"family": "binomial", "criterion": criterion}
        grouped = ssanova.regression("y ~ dose", doses, trials="m", **options).predict(doses)
        expected = probabilities(single, doses, "y ~ dose", criterion=criterion)[1]
        np.testing.assert_allclose(grouped, expected, atol=1e-3)
