"""No text overlaps another or leaves the figure, however awkward the model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ssanova
from ssanova.plots.series import spread
from ssanova.plots.style import extent, fitted

LONG = "Mean systolic blood pressure at the second visit, seated"


@pytest.fixture(scope="module")
def wide():
    generator = np.random.default_rng(1)
    rows = pd.DataFrame(generator.normal(size=(600, 36))).add_prefix("x")
    codes = np.clip(2 * rows["x0"] + rows["x1"] + generator.normal(5.5, 2, 600), 0, 11).astype(int)
    return rows.assign(
        cause=[f"Diseases of the circulatory system, chapter {code}" for code in codes],
        job=[
            f"Professional and technical occupations {i}" for i in generator.integers(9, size=600)
        ],
        region=[f"region {i}" for i in generator.integers(8, size=600)],
        big=1e12 + 1e3 * rows["x2"],
        tiny=1e-12 * rows["x3"],
    )


@pytest.fixture(scope="module")
def twelve(wide):
    return ssanova.polychotomous("cause ~ x0 + x1 + job", wide, lambdas=1e-2)


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit, **k: fit.plot(**k),
        lambda fit, **k: fit.plot_risk("x0", **k),
        lambda fit, **k: fit.plot_risk("x0", by="x1", stacked=False, **k),
        lambda fit, **k: fit.plot_risk("job", **k),
        lambda fit, **k: fit.plot_contrast("x0", **k),
        lambda fit, **k: fit.plot_calibration(**k),
        lambda fit, **k: fit.plot_boundary("x0", "x1", **k),
        lambda fit, **k: fit.plot_boundary("x0", "job", **k),
        lambda fit, **k: fit.plot_pairs(**k),
        lambda fit, **k: fit.plot_tuning(**k),
    ],
)
def test_twelve_classes_with_long_names(twelve, proofread, draw):
    texts = proofread(draw(twelve, labels={"x0": f"{LONG} (mmHg)", "x1": LONG.upper()}))
    assert len({text for text in texts if "chapter" in text or "…" in text}) >= 11


def test_fifteen_terms(wide, proofread):
    names = [f"x{i}" for i in range(15)]
    rows = wide.assign(y=np.digitize(wide["x0"] + wide["x20"], [-1, 0, 1]))
    fit = ssanova.polychotomous("y ~ " + " + ".join(names), rows, lambdas=1e-2)
    figure = fit.plot(labels={name: f"{LONG} {name}" for name in names})
    assert len(figure.axes) == 15
    assert sum(text.endswith("x14") for text in proofread(figure)) == 1


def test_a_gaussian_term_in_36_columns_gets_a_line_along_each(wide, proofread):
    rows = wide.filter(like="x").head(120).assign(y=lambda d: np.digitize(d["x0"], [-0.5, 0.5]))
    figure = ssanova.msvm("y ~ gaussian(., sigma=5)", rows, lambdas=1e-3).plot()
    proofread(figure)
    assert [ax.get_xlabel() for ax in figure.axes] == [f"x{i}" for i in range(36)]
    rises = [np.ptp(ax.lines[-1].get_ydata()) for ax in figure.axes]
    assert np.argmax(rises) == 0


@pytest.mark.parametrize("terms", ["job * region", "x1 * job", "big * tiny", "x1 * x2 * region"])
def test_interactions(wide, proofread, terms):
    figure = ssanova.regression(f"x0 ~ {terms}", wide, lambdas=1e-3).plot()
    assert any("×" in text for text in proofread(figure))


def test_the_usual_figures(risk_fit, mean_fit, machine, proofread):
    figures = [
        risk_fit.plot(),
        risk_fit.plot_risk("age", by="sex"),
        risk_fit.plot_risk("hba1c", stacked=False, log=True),
        mean_fit.plot(),
        mean_fit.plot_effect("seen", by="sex", prediction=True),
        mean_fit.plot_surface("seen", "wait"),
        mean_fit.plot_residuals(),
        machine.plot(),
        machine.plot_tuning(),
    ]
    assert all(map(proofread, figures))


def test_dollars_and_underscores_print_as_typed(people, proofread):
    names = {"alive": "_alive", "heart": "$5^_$6", "other": r"a\$b", "diabetes": "$"}
    rows = people.assign(outcome=people["outcome"].astype(str).map(names))
    rows = rows.rename(columns={"age": "$x_{$"})
    fit = ssanova.polychotomous("outcome ~ `$x_{$` + sbp", rows.head(600), lambdas=1e-3)
    for figure in fit.plot_risk("$x_{$"), fit.plot_boundary("$x_{$", "sbp"):
        assert {*names.values(), "$x_{$"} <= set(proofread(figure))


def test_the_proofreader_sees_faults(risk_fit, proofread):
    figure = risk_fit.plot_risk("age")
    stray = figure.text(0.99, 0.5, "over the edge")
    with pytest.raises(AssertionError, match="leaves"):
        proofread(figure)
    stray.set(position=(0.3, 0.005), text="over the label of the x axis", fontsize=14)
    stray.set_verticalalignment("bottom")
    with pytest.raises(AssertionError, match="overlaps"):
        proofread(figure)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 0.08)), min_size=1, max_size=12))
def test_spread_names_keep_their_order_and_stay_apart(boxes):
    targets, heights = np.array(boxes).T
    order = np.argsort(targets, kind="stable")
    centres, half = spread(targets, heights)[order], heights[order] / 2
    edges = np.concatenate([[0], np.column_stack([centres - half, centres + half]).ravel(), [1]])
    assert (np.diff(edges) > -1e-12).all()


def test_names_that_fit_are_not_moved_and_others_share_the_move():
    moved = spread(np.array([0.5, 0.1, 0.52]), np.full(3, 0.1))
    assert moved == pytest.approx([0.46, 0.1, 0.56])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("abW é_-\n", max_size=150), st.floats(60, 300), st.integers(1, 3))
def test_fitted_text_keeps_to_its_room(text, room, lines):
    result = fitted(text, room, 9, lines)
    assert extent(result, 9)[0] <= room and result.count("\n") < lines
    assert "…" in result or "".join(result.split()) == "".join(text.split())
