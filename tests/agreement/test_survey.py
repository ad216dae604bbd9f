"""Subpopulations against the answers of R's survey 4.5, which survey.R wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ssanova

pytestmark = pytest.mark.filterwarnings("ignore:dropped")

ANSWERS = pd.read_csv(Path(__file__).with_name("survey.csv"))
SCHOOLS = pd.read_csv(Path(__file__).with_name("schools.csv")).assign(
    won=lambda d: 1 * (d.awards == "Yes"), band=lambda d: d.dnum // 25
)
DESIGNS = {
    "weights": ("stratified", {}),
    "strata": ("stratified", {"strata": "stype"}),
    "clusters": ("clustered", {"cluster": "dnum"}),
    "nested": ("stratified", {"cluster": "dnum", "strata": "stype"}),
    "lonely": ("clustered", {"cluster": "dnum", "strata": "band"}),
}
TERMS = "linear(ell) + linear(enroll)"


def _design(name, most_meals=45):
    sample, options = DESIGNS[name]
    schools = SCHOOLS[SCHOOLS["sample"] == sample]
    return schools.assign(inside=schools.meals <= most_meals), {"weights": "pw", **options}


def _check(fit, design, family, most_meals=45):
    is_case = (ANSWERS[["design", "family", "most_meals"]] == [design, family, most_meals]).all(
        axis=1
    )
    table, expected = fit.coefficients, ANSWERS[is_case]
    assert_allclose(table[["estimate", "se"]], expected[["estimate", "se"]], rtol=1e-3)
    multiplier = (table["upper"] - table["estimate"]) / table["se"]
    assert_allclose(multiplier, stats.t.ppf(0.975, expected["df"]), rtol=1e-3)


@pytest.mark.parametrize("most_meals", [100, 45])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("design", DESIGNS)
def test_subset(design, family, most_meals):
    schools, options = _design(design, most_meals)
    formula = f"{'won' if family == 'binomial' else 'api00'} ~ {TERMS}"
    fit = ssanova.regression(formula, schools, family=family, subset="inside", **options)
    _check(fit, design, family, most_meals)


@pytest.mark.parametrize("column", ["pw", "won"])
@pytest.mark.parametrize("design", ["strata", "lonely"])
def test_zero_weights_and_missing_values_keep_the_design(design, column):
    schools, options = _design(design)
    schools[column] = schools[column].where(schools.inside, 0 if column == "pw" else np.nan)
    _check(ssanova.polychotomous(f"won ~ {TERMS}", schools, **options), design, "binomial")


@pytest.mark.parametrize("design", ["strata", "nested"])
def test_dask_partitions_wholly_outside_the_subset_count(design):
    frames = pytest.importorskip("dask.dataframe")
    schools, options = _design(design)
    spread = frames.from_pandas(schools.sort_values("meals", ignore_index=True), 5)
    fit = ssanova.regression(f"api00 ~ {TERMS}", spread, subset="inside", **options)
    _check(fit, design, "gaussian")


def test_counts_outside_the_subset_are_repeated_rows():
    schools, options = _design("strata")
    schools["copies"] = np.arange(len(schools)) % 3
    repeated = schools.loc[schools.index.repeat(schools.copies)]
    one, other = (
        ssanova.regression("api00 ~ 1", data, subset="inside", counts=counts, **options)
        for data, counts in [(schools, "copies"), (repeated, None)]
    )
    pd.testing.assert_frame_equal(one.coefficients, other.coefficients)


def test_competing_risks_count_the_clusters_outside_a_subset():
    schools = _design("weights")[0].assign(area=np.arange(200) % 10, inside=lambda d: d.area < 4)
    options = {"time": "enroll", "censored": 0, "cluster": "area", "subset": "inside"}
    options["weights"] = "pw"
    within, apart = (
        ssanova.competing_risks("won ~ linear(ell)", data, **options).estimate.sandwich.meat
        for data in (schools, schools[schools.inside])
    )
    # The constant's scores sum to zero, so only the factor n/(n − 1) differs.
    assert within[0, 0] / apart[0, 0] == pytest.approx((10 / 9) / (4 / 3))


def test_without_a_design_a_subset_is_a_selection_of_rows():
    schools = _design("weights")[0][["api00", "ell", "inside"]]
    expected = ssanova.regression("api00 ~ ell", schools[schools.inside])
    schools["ell"] = schools.ell.astype(object).where(schools.inside, "not asked")
    blanks = schools.inside.astype("boolean").where(schools.inside)
    for formula, subset in [("api00 ~ .", "inside"), ("api00 ~ ell", blanks)]:
        fit = ssanova.regression(formula, schools, subset=subset)
        pd.testing.assert_frame_equal(fit.components(), expected.components())


@pytest.mark.parametrize(
    ("subset", "message"),
    [("ell", "True or False"), ([False] * 200, "no row"), ([0, 1], "each of the 200 rows")],
)
def test_bad_subsets(subset, message):
    with pytest.raises(ssanova.DataError, match=message):
        ssanova.regression("api00 ~ meals", _design("weights")[0], subset=subset)


def test_strata_that_all_have_one_cluster_say_nothing():
    schools, options = _design("clusters")
    fit = ssanova.regression("api00 ~ 1", schools, strata="dnum", **options)
    assert "39 degrees of freedom" in repr(fit)


@pytest.mark.parametrize("model", ["polychotomous", "msvm", "competing_risks"])
def test_summaries_count_people(model, tmp_path):
    schools, _ = _design("weights")
    options = {"time": "enroll", "censored": "No"} if model == "competing_risks" else {}
    fit = getattr(ssanova, model)("awards ~ linear(ell)", schools, weights="pw", **options)
    fit.save(tmp_path / "fit", include_rows=True)
    for text in map(repr, (fit, ssanova.load(tmp_path / "fit"))):
        for _, own in schools.groupby("awards"):
            assert f"{len(own)}; {own.pw.sum() / schools.pw.sum():.1%} weighted" in text
