"""Series that differ in level, slope or season by more than `ar1()` allows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import ssanova
from tests.series.test_ar1 import correlations, panel

pytestmark = pytest.mark.filterwarnings("error::ssanova.ConvergenceWarning")


@pytest.mark.parametrize(
    ("n_groups", "size", "n_treated"),
    [(6, 30, 3), (30, 30, 1), (45, 1000, 20)],  # the last fills two blocks
)
def test_series_with_levels_of_their_own_get_the_t_test_of_their_means(n_groups, size, n_treated):
    generator, (g, t) = np.random.default_rng(0), np.divmod(np.arange(n_groups * size), size)
    y = generator.normal(size=(n_groups, size)) + generator.normal(size=(n_groups, 1))
    fit = ssanova.regression(
        "y ~ arm + ar1(t, by=g)", {"g": g, "t": t, "arm": g < n_treated, "y": y.ravel()}
    )
    # Generalised least squares takes a weighted mean of each series, and compares those.
    weights = np.r_[1, np.full(size - 2, 1 - fit.estimate.serial.correlation), 1]
    expected = ttest_ind(*np.split(y @ weights / weights.sum(), [n_treated]))
    row = fit.coefficients.iloc[1]
    assert row["estimate"] / row["se"] == pytest.approx(expected.statistic, rel=1e-3)
    assert [row["p_value"], fit.anova()["p_value"][0]] == pytest.approx(
        [expected.pvalue] * 2, abs=0.01
    )
    assert f"the {n_groups} series' levels" in str(fit)


def test_series_with_slopes_of_their_own_get_the_sandwich_of_a_gee():
    generator, (g, t) = np.random.default_rng(0), np.divmod(np.arange(1200), 30)
    y = generator.normal(size=(40, 30)) + np.outer(generator.normal(size=40), t[:30] / 9 - 1.6)
    fit = ssanova.regression("y ~ linear(t) + ar1(t, by=g)", {"g": g, "t": t, "y": y.ravel()})
    rows = pd.DataFrame({"g": 0, "t": t[:30]})
    weights = np.linalg.solve(correlations(rows, fit.estimate.serial.correlation), t[:30] - 14.5)
    slopes = y @ weights / (weights @ t[:30])
    assert fit.coefficients["se"].iloc[1] == pytest.approx(slopes.std(ddof=1) / 40**0.5, rel=0.01)
    assert "differences between the 40 series" in str(fit)


def test_a_curve_does_not_follow_the_series_levels():
    def edf(seed):
        frame = panel(seed, between=1).eval("y = y - x")
        frame["z"] = np.random.default_rng(seed + 100).normal(size=12)[frame["g"]]
        return ssanova.regression("y ~ z + ar1(t, by=g)", frame).estimate.edf.sum()

    assert np.mean([*map(edf, range(10))]) < 3.5  # 12 would pass through every level


def test_the_allowance_for_levels_ignores_the_classes_order():
    frame = panel(n_groups=14, size=30, between=1).eval("arm = g % 2 == 0")
    frame["y"] = np.digitize(frame["y"] - frame["x"], [-0.7, 0.7])
    fits = [ssanova.polychotomous("y ~ arm + ar1(t, by=g)", frame, reference=k) for k in (0, 1)]
    assert fits[0].estimate.serial.levels
    assert fits[0].anova()["p_value"][0] == pytest.approx(fits[1].anova()["p_value"][0], rel=0.01)


@pytest.mark.parametrize("slopes", [0, 1])
def test_the_series_differences_are_saved_unless_they_show_a_short_series(slopes, tmp_path):
    frame, formula = (
        panel(n_groups=10, size=60, between=3).eval("y = y + sin(t / 4)"),
        "y ~ t + ar1(t, by=g)",
    )
    frame["y"] += np.random.default_rng(0).normal(size=600)
    frame["y"] += slopes * (frame["g"] % 3 - 1) * (frame["t"] - 30) / 5
    fit = ssanova.regression(formula, frame)
    fit.save(path := tmp_path / "fit.ssanova")
    assert fit.estimate.sandwich if slopes else fit.estimate.serial.levels
    pd.testing.assert_frame_equal(ssanova.load(path).anova(), fit.anova())
    short = frame.drop(frame.index[frame["g"] == 0][2:])
    with pytest.raises(ssanova.DataError, match="has only 2 rows"):
        ssanova.regression(formula, short).save(path)


def test_series_with_seasons_of_their_own_get_the_sandwich_beside_their_levels():
    generator, (g, t) = np.random.default_rng(0), np.divmod(np.arange(600), 20)
    levels, heights = generator.normal(size=(2, 30))[:, g]
    y = 2 * levels + heights * np.cos(2 * np.pi * t / 5) + generator.normal(size=600)
    rows = {"g": g, "t": t, "phase": t % 5, "y": y}
    assert ssanova.regression(
        "y ~ periodic(phase, period=5) + ar1(t, by=g)", rows
    ).estimate.sandwich
