"""Terms that others repeat, against the same model without the repetition."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ssanova

NUMBERS = ["estimate", "lower", "upper", "p_value"]


@pytest.fixture
def visits():
    generator, subject = np.random.default_rng(0), np.arange(360) % 6
    rows = pd.DataFrame({"subject": subject, "x": generator.normal(size=360)})
    rows["sex"] = np.where(subject < 3, "f", "m")
    f = 0.5 * rows["x"] + 0.2 * subject - 0.5
    return rows.assign(gaussian=generator.normal(f), binomial=generator.logistic(size=360) < f)


def person(subject, sex):
    return {"subject": [subject], "sex": [sex], "x": [0.0]}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_trait_of_subjects_beside_their_effects(visits, family, tmp_path):
    terms = f"{family} ~ linear(x) + nominal(subject)"
    plain = ssanova.regression(terms, visits, family=family)
    ssanova.regression(f"{terms} + sex", visits, family=family).save(tmp_path / "fit")
    fit = ssanova.load(tmp_path / "fit")

    table, is_lost = fit.coefficients, [False] * 4 + [True] * 4
    assert table["note"].eq("inestimable").tolist() == is_lost
    assert table.loc[is_lost, [*NUMBERS, "se"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(table[NUMBERS][:4], plain.coefficients[NUMBERS][:4], atol=1e-3)

    sides = person(4, "m"), person(0, "f")
    pd.testing.assert_frame_equal(fit.contrast(*sides), plain.contrast(*sides), atol=0, rtol=0.01)
    assert fit.contrast(person(0, "m"), person(0, "f"))[NUMBERS].isna().all(axis=None)
    swapped = fit.contrast(visits.assign(sex="m"), visits.assign(sex="f"), average=True)
    assert swapped[NUMBERS].isna().all(axis=None)
    pd.testing.assert_frame_equal(fit.intervals(visits), plain.intervals(visits), atol=1e-3)
    assert fit.intervals(person(0, "m"))[["lower", "upper"]].isna().all(axis=None)

    tests = fit.anova()
    assert tests["note"].tolist() == ["", "partly inestimable", "inestimable"]
    assert tests["p_value"].isna().tolist() == [False, False, True]
    assert fit.components().groupby("term")["se"].count()["sex"] == 0
    assert "inestimable, wholly or in part, as other terms repeat them: nominal(subject), sex" in (
        " ".join(str(fit).split())
    )


def test_what_is_left_of_a_term_gets_the_f_test(visits):
    def squares(columns):
        design = pd.get_dummies(visits[columns].astype(str)).to_numpy(float)
        y = visits["gaussian"].to_numpy()
        return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) ** 2)

    whole = squares(["subject"])
    expected = stats.f.sf((squares(["sex"]) - whole) / 4 / (whole / 354), 4, 354)
    fit = ssanova.regression("gaussian ~ nominal(subject) + sex", visits)
    assert fit.anova()["p_value"][0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("model", ["regression", "polychotomous"])
@pytest.mark.parametrize(
    "formula", ["a + b + c", "linear(u) + linear(copy)", "linear(u) + a + linear(total)"]
)
def test_repeated_columns_and_the_dummy_trap(visits, model, formula):
    u = np.random.default_rng(1).normal(size=360)
    rows = visits.assign(u=u, copy=1000 + 3 * u, y=visits["gaussian"])
    rows[list("abc")] = pd.get_dummies(rows["subject"] % 3, dtype=int)
    rows["total"] = rows["u"] + rows["a"]
    if model == "polychotomous":
        rows["y"] = pd.qcut(rows["y"], 3, labels=list("pqr"))
    fit = getattr(ssanova, model)(f"y ~ linear(x) + {formula}", rows)
    table = fit.coefficients.query("term != '(intercept)'")
    assert table["se"].notna().tolist() == (table["term"] == "linear(x)").tolist()
    assert fit.anova()["note"].tolist()[1:] == ["inestimable"] * (formula.count("+") + 1)
    assert fit.intervals(rows).notna().all(axis=None)


def test_figures_name_an_inestimable_term(visits):
    fit = ssanova.regression("gaussian ~ x + nominal(subject) + sex", visits)
    figure = fit.plot(simultaneous=True)
    titles = [ax.get_title("left") + ax.get_title() for ax in figure.axes]
    assert ["nestimable" in title for title in titles] == [False, True, True]
    assert np.abs([ax.get_ylim() for ax in figure.axes]).max() < 5
    plt.close(figure)
    plt.close(fit.plot_contrast("sex"))
    plt.close(fit.plot_effect("sex"))


def test_columns_that_are_only_close_stay_estimable(visits):
    near = visits["x"] + np.random.default_rng(1).normal(0, 1e-3, 360)
    fit = ssanova.regression("gaussian ~ linear(x) + linear(near)", visits.assign(near=near))
    assert "note" not in fit.coefficients and fit.coefficients["se"].notna().all()
