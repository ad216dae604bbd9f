"""`ar1()` against dense generalised least squares, and in company with everything else."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from scipy.stats import binom, nbinom, poisson

import ssanova

pytestmark = pytest.mark.filterwarnings("error::ssanova.ConvergenceWarning")
LINES = "y ~ linear(x) + linear(t)"


def correlations(frame, rho):
    """Dense. `rho` is for one unit of time."""
    same = np.equal.outer(frame["g"].to_numpy(), frame["g"].to_numpy())
    return same * rho ** np.abs(np.subtract.outer(frame["t"].to_numpy(), frame["t"].to_numpy()))


def panel(seed=0, n_groups=12, size=15, rho=0.6, is_even=False, between=0.0):
    """Shuffled, with gaps. `e` is the noise, of unit variance."""
    generator, n = np.random.default_rng(seed), n_groups * size
    gaps = generator.choice([1, 1, 1, 2], n) if is_even else generator.exponential(size=n) + 0.05
    t, g = gaps.reshape(n_groups, size).cumsum(axis=1).ravel(), np.arange(n) // size
    frame = pd.DataFrame({"g": g, "t": t, "x": generator.normal(size=n)})
    frame["e"] = np.linalg.cholesky(correlations(frame, rho)) @ generator.normal(size=n)
    frame["y"] = frame["x"] + frame["e"] + between * generator.normal(size=n_groups)[g]
    return frame.sample(frac=1, random_state=seed)


def columns(frame):
    return np.column_stack([np.ones(len(frame)), frame["x"], frame["t"]])


def least_squares(design, y, covariance):
    """The coefficients, their errors, the dispersion, and −2 log restricted likelihood."""
    solved, n_free = np.linalg.solve(covariance, np.column_stack([design, y])), len(y) - 3
    information = design.T @ solved[:, :-1]
    beta = np.linalg.solve(information, design.T @ solved[:, -1])
    dispersion = (y - design @ beta) @ (solved[:, -1] - solved[:, :-1] @ beta) / n_free
    volume = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
    errors = np.sqrt(dispersion * np.linalg.inv(information).diagonal())
    return beta, errors, dispersion, n_free * np.log(dispersion) + volume


def unit_correlation(fit):
    serial = fit.estimate.serial
    return serial.correlation ** (1 / serial.step if serial.step != 1 else 1)


@pytest.mark.parametrize(
    ("rho", "is_even", "between"), [(0.6, False, 0), (-0.5, True, 0), (0.6, False, 1)]
)
def test_it_is_the_dense_restricted_likelihoods_fit(rho, is_even, between):
    frame = panel(rho=rho, is_even=is_even, between=between)
    fit = ssanova.regression(f"{LINES} + ar1(t, by=g)" + " + random(g)" * between, frame)

    def dense(point):
        covariance = correlations(frame, point[0]) + between * point[1] * correlations(frame, 1.0)
        return least_squares(columns(frame), frame["y"].to_numpy(), covariance)

    ends = [(-0.9 if is_even else 0.01, 0.95), (0, 9)]
    best = minimize(lambda point: dense(point)[3], [0.3, 1], bounds=ends).x
    beta, errors, dispersion, _ = dense(best)
    assert unit_correlation(fit) == pytest.approx(best[0], abs=0.005)
    assert fit.coefficients["estimate"].to_numpy() == pytest.approx(beta, abs=2e-3)
    assert fit.coefficients["se"].to_numpy() == pytest.approx(errors, rel=0.01)
    assert fit.dispersion == pytest.approx(dispersion, rel=0.01)
    assert fit.estimate.serial.lower < np.sign(rho) * abs(rho) ** fit.estimate.serial.step
    assert fit.estimate.serial.upper > np.sign(rho) * abs(rho) ** fit.estimate.serial.step


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma", "binomial"])
def test_other_families_solve_the_estimating_equations(family, monkeypatch):
    # The model's own errors.
    monkeypatch.setattr("ssanova.serial.loss.with_differing_series", lambda _, own, __: own)
    frame = panel(n_groups=20).assign(exposure=lambda d: d["g"] % 3 / 5)
    f, u = 0.5 + 0.4 * frame["x"] + frame["exposure"], ndtr(frame["e"])
    frame["y"] = {
        "poisson": poisson.ppf(u, np.exp(f)),
        "negative_binomial": nbinom.ppf(u, 2, 2 / (2 + np.exp(f))),
        "gamma": -np.log1p(-u) * np.exp(f),
        "binomial": 1.0 * (u < expit(f)),
    }[family]
    fit = ssanova.regression(f"{LINES} + offset(exposure) + ar1(t, by=g)", frame, family=family)
    mean = fit.predict(frame).to_numpy()
    slope = mean * (1 - mean) if family == "binomial" else mean
    scale = np.sqrt(fit.estimate.family.variance(mean)) / slope
    covariance = correlations(frame, unit_correlation(fit)) * np.outer(scale, scale)
    step, errors, dispersion, _ = least_squares(
        columns(frame), (frame["y"].to_numpy() - mean) / slope, covariance
    )
    errors /= np.sqrt(dispersion) if family == "binomial" else 1
    assert fit.family == family and 0.2 < unit_correlation(fit) < 0.7
    assert np.abs(step / errors).max() < 0.1
    assert fit.coefficients["se"].to_numpy() == pytest.approx(errors, rel=0.02)
    assert family != "negative_binomial" or 1.2 < fit.shape < 3.5


@pytest.mark.parametrize("between", [0, 2])
def test_two_classes_are_a_binomial_response(between):
    frame = panel(n_groups=8, between=between).assign(y=lambda d: 1 * (d["y"] > 0.5))
    formula = f"{LINES} + ar1(t, by=g)"
    classes = ssanova.polychotomous(formula, frame).coefficients
    binomial = ssanova.regression(formula, frame, family="binomial").coefficients
    assert classes[["estimate", "se"]].to_numpy() == pytest.approx(
        binomial[["estimate", "se"]].to_numpy(), rel=0.01, abs=1e-3
    )


def test_lasting_classes_have_the_errors_of_a_markov_chain():
    generator, n = np.random.default_rng(0), 3000
    # A class is drawn afresh at 30% of the times, so indicators have the correlation 0.7.
    y = generator.choice(3, n, p=[0.5, 0.3, 0.2])[np.cumsum(generator.random(n) < 0.3)]
    frame = pd.DataFrame({"t": np.arange(n), "y": y})
    fit = ssanova.polychotomous("y ~ ar1(t)", frame)
    counts = np.bincount(y)
    expected = np.sqrt((1 / counts[0] + 1 / counts[1:]) * 1.7 / 0.3)
    assert fit.coefficients["se"].to_numpy() == pytest.approx(expected, rel=0.06)


def long_series(n=600, seed=0):
    generator, t = np.random.default_rng(seed), np.arange(n)
    f = 2 * np.sin(6 * t / n)
    noise = lfilter([0.6], [1, -0.8], generator.normal(size=n))
    return pd.DataFrame({"t": t, "f": f, "y": f + noise, "x": generator.normal(size=n)})


def test_the_trend_is_smooth_and_prediction_intervals_hold_all_the_noise():
    frame = long_series()
    fit = ssanova.regression("y ~ t + ar1(t)", frame)
    assert fit.edf < 9 and ssanova.regression("y ~ t", frame).edf > 12
    means, new = fit.intervals(frame), fit.intervals(frame, prediction=True)
    assert frame["f"].between(means["lower"], means["upper"]).mean() > 0.9
    assert frame["y"].between(new["lower"], new["upper"]).mean() > 0.93
    assert "ar1(t): correlation 0.8" in str(fit) or "ar1(t): correlation 0.7" in str(fit)


@pytest.mark.parametrize(("shift", "rho", "rank"), [(0.05, 0.0, None), (0.15, 0.4, 60)])
def test_a_sharp_signal_is_told_from_the_noise(shift, rho, rank):
    t = np.linspace(0, 1, 2000)
    doppler = np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + shift))
    noise = lfilter([0.1], [1, -rho], np.random.default_rng(0).normal(size=2000))
    fit = ssanova.regression("y ~ t + ar1(t)", {"t": t, "y": doppler + noise}, rank=rank)
    assert np.std(fit.predict({"t": t}) - doppler) < 0.05
    assert fit.estimate.serial.correlation == pytest.approx(rho, abs=0.12)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_level_without_events_has_about_the_exact_limit(family):
    arm = np.arange(300) % 3 == 0
    y = np.where(arm, 0, np.random.default_rng(0).poisson(2, 300))
    frame = {"t": np.arange(300), "arm": arm, "y": y if family == "poisson" else 1 * (y > 1)}
    fit = ssanova.regression("y ~ arm + ar1(t)", frame, family=family)
    assert 0.015 < fit.intervals({"arm": [True]})["upper"].item() < 0.045  # 3 in 100, one-sided
    assert fit.anova()["p_value"].item() < 1e-10


def test_few_effective_rows_widen_the_limits_beyond_the_normals():
    table = ssanova.regression("y ~ ar1(t)", long_series(60).eval("y = y - f")).coefficients
    assert (table["upper"] - table["estimate"]).item() > 2.3 * table["se"].item()


def test_dates_units_and_order_change_nothing():
    frame = long_series(200)
    fit = ssanova.regression("y ~ x + ar1(t)", frame)
    dated = frame.assign(when=pd.to_datetime(frame["t"], unit="h")).sample(frac=1, random_state=0)
    for time in ("when", "I(t / 7)", "I(-t)"):
        other = ssanova.regression(f"y ~ x + ar1({time})", dated)
        pd.testing.assert_frame_equal(other.intervals({"x": [0, 1]}), fit.intervals({"x": [0, 1]}))


def test_a_row_without_a_time_is_dropped_and_the_dot_leaves_the_series_out():
    frame = panel()[["y", "x", "t", "g"]]
    frame.iloc[0, 2] = frame.iloc[1, 2] = np.nan
    with pytest.warns(ssanova.DataWarning):
        fit = ssanova.regression("y ~ . + ar1(t, by=g)", frame)
    assert fit.data.n_dropped == 2 and fit.anova()["term"].tolist() == ["x"]


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "reml"},
        {"criterion": "cv"},
        {"criterion": "gacv-classic"},
        {"select": True},
        {"dispersion": 1.0},
        {"subset": np.arange(180) % 9 > 0},
        {"cluster": "g"},
        {"weights": np.linspace(1, 2, 180)},
    ],
    ids=str,
)
@pytest.mark.parametrize("groups", ["", " + random(g)"])
def test_it_works_under_the_other_options(options, groups):
    fit = ssanova.regression(f"y ~ x + t + ar1(t, by=g){groups}", panel(), **options)
    assert unit_correlation(fit) == pytest.approx(0.6, abs=0.15)
    assert np.diff(fit.predict({"x": [-1, 1], "t": [5, 5], "g": [0, 0]})) == pytest.approx(
        2, abs=0.2
    )
    assert fit.anova()["p_value"][0] < 1e-6


@pytest.mark.parametrize("groups", ["", " + linear(t)*random(g) - linear(t)"])
def test_it_survives_files_and_pickles(groups, tmp_path):
    frame = panel(between=1)
    fit = ssanova.regression(f"y ~ x + t + ar1(t, by=g){groups}", frame)
    fit.save(tmp_path / "fit.ssanova", include_rows=True)
    for other in (ssanova.load(tmp_path / "fit.ssanova"), pickle.loads(pickle.dumps(fit))):
        assert str(other) == str(fit) and other.schema.formula == fit.schema.formula
        for table in (
            lambda each: each.intervals(frame, prediction=True),
            lambda each: each.anova(),
            lambda each: each.residual_correlation(data=frame),
        ):
            pd.testing.assert_frame_equal(table(other), table(fit))


def test_saving_is_refused_where_the_hessian_gives_away_the_ends_of_a_series(tmp_path):
    frame, path = long_series(), tmp_path / "fit.ssanova"
    fit = ssanova.regression("y ~ linear(x) + ar1(t)", frame)
    rho, z = (
        fit.estimate.serial.correlation,
        (frame["x"] - frame["x"].mean()) / frame["x"].std(ddof=0),
    )
    ends = fit.estimate.hessian.dense[0, 1] * (1 + rho) / rho
    assert ends == pytest.approx(z.iloc[0] + z.iloc[-1])
    with pytest.raises(ssanova.DataError, match="first and last rows of its 1 series"):
        fit.save(path)
    ssanova.regression("y ~ t + ar1(t)", frame).save(path)
    ssanova.regression("y ~ linear(x) + ar1(t, by=g)", panel()).save(path)


def test_a_constant_response_is_fitted():
    frame = long_series(50).assign(y=5.0)
    assert ssanova.regression("y ~ x + ar1(t)", frame).predict({"x": [0]}).item() == pytest.approx(
        5
    )


@pytest.mark.parametrize("y", [np.arange(50.0), np.random.default_rng(0).normal(size=50).cumsum()])
def test_a_perfect_line_and_a_random_walk_have_finite_intervals(y):
    fit = ssanova.regression("y ~ t + ar1(t)", {"t": np.arange(50), "y": y})
    limits = fit.intervals({"t": [25]}).iloc[0]
    assert y.min() < limits["estimate"] < y.max() and np.isfinite(limits["upper"])


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("ar1(t)", {}, r"rows \d+ and \d+ have the same t; .* ar1\(t, by=subject\)"),
        ("ar1(t, by=g)", {"counts": np.full(180, 2)}, "takes no counts"),
        ("ar1(t, by=row)", {}, "at least 3 rows that follow another"),
        ("ar1(row) + random(g)", {}, r"several groups of random\(g\)"),
        ("ar1(word)", {}, "'word'"),
        ("ar1(t) + ar1(x)", {}, "only one ar1"),
        ("x*ar1(t)", {}, "cannot stand in an interaction"),
        ("ar1(t, g)", {}, r"ar1\(time, by=subject\)"),
        ("ar1(t, by=log(g))", {}, "takes a column"),
        ("ar1(y)", {}, "the response cannot"),
    ],
)
def test_errors_name_the_cause(terms, options, message):
    frame = panel(is_even=True).assign(row=np.arange(180), word="a")
    with pytest.raises((ssanova.DataError, ssanova.FormulaError), match=message):
        ssanova.regression(f"y ~ {terms}", frame, **options)


def test_models_without_serial_noise_refuse_it():
    frame = panel().assign(y=lambda d: 1 * (d["y"] > 0))
    with pytest.raises(ssanova.FormulaError, match=r"msvm .* remove ar1\(t, by=g\)"):
        ssanova.msvm("y ~ x + ar1(t, by=g)", frame)
    with pytest.raises(ssanova.FormulaError, match=r"competing_risks .* remove ar1\(x\)"):
        ssanova.competing_risks("y ~ ar1(x)", frame, time="t", censored=0)
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(ssanova.DataError, match=r"ar1\(x\) needs .* \.compute\(\)"):
        ssanova.regression("y ~ ar1(x)", dask.from_pandas(frame, npartitions=2))


def test_residual_correlations_are_those_of_shifted_columns():
    frame = long_series().sample(frac=1, random_state=0)
    fit = ssanova.regression("y ~ t + ar1(t)", frame)
    table, residuals = fit.residual_correlation(), fit.residuals()["response"].sort_index()
    expected = [residuals.autocorr(lag) for lag in table["lag"]]
    assert table["correlation"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert table["fitted"].to_numpy() == pytest.approx(unit_correlation(fit) ** table["lag"])
    ax = fit.plot_residuals(correlation=True).axes[0]
    assert ax.get_xlabel() == "Lag along t"
    assert ax.collections[-1].get_offsets()[:, 1].tolist() == table["correlation"].tolist()


@pytest.mark.parametrize("n", [600, 20_000])
def test_the_summary_names_a_series(n):
    frame = long_series(n).eval("y = y - f").sample(frac=1, random_state=0)
    text = " ".join(str(ssanova.regression("y ~ x + linear(t)", frame)).split())
    assert "neighbours in t have a correlation of 0." in text and "need ar1(t)" in text


def test_the_summary_names_series_within_groups_and_is_silent_without_any():
    frame = panel(n_groups=40, rho=0.8, is_even=True)
    text = " ".join(str(ssanova.regression("y ~ x + t + random(g)", frame)).split())
    assert "need ar1(t, by=g)" in text
    by_group = frame.assign(z=frame["g"].factorize()[0] + frame["t"] / 1000)
    assert "neighbours" in str(ssanova.regression("y ~ linear(z)", by_group))
    assert "neighbours" not in str(ssanova.regression("y ~ linear(z)", by_group, cluster="g"))
    for seed in range(10):
        plain = panel(seed, rho=1e-30, between=1)
        assert "neighbours" not in str(ssanova.regression("y ~ x + t + random(g)", plain))


def sticky_classes(n):
    """Class "a" comes in long spells, while "b" and "c" take each other's place at random."""
    rng = np.random.default_rng(0)
    is_a = (np.cumsum(rng.random(n) < 0.1) % 2).astype(bool)
    return pd.DataFrame({"t": np.arange(n), "y": np.where(is_a, "a", rng.choice(["b", "c"], n))})


@pytest.mark.parametrize("n", [3000, 40_000])  # one block of rows, and two
def test_each_contrast_of_classes_has_the_error_of_its_own_persistence(n):
    rows = sticky_classes(n)
    fit = ssanova.polychotomous("y ~ linear(t) + ar1(t)", rows, reference="b")
    errors = fit.coefficients.set_index(["class", "term"])["se"] * rows["t"].std() * n**0.5
    # The log odds of "a" have a variance of 4, times (1 + 0.8)/(1 − 0.8); those of "c" to "b", 8.
    assert errors["c", "linear(t)"] == pytest.approx(8**0.5, rel=0.1)
    assert errors["a", "linear(t)"] == pytest.approx((4 * 9 + 8 / 4) ** 0.5, rel=0.1)


def test_a_level_without_events_has_the_limit_of_its_correlated_rows():
    rows = sticky_classes(1500).assign(arm=np.repeat(list("uvw"), 500))
    rows["y"] = (rows["y"] == "a") & (rows["arm"] != "w")
    fit = ssanova.regression("y ~ arm + ar1(t)", rows, family="binomial")
    rho = fit.estimate.serial.correlation
    upper = fit.intervals({"arm": ["w"], "t": [0]})["upper"].item()
    assert rho > 0.7 and upper == pytest.approx(3 / 500 * (1 + rho) / (1 - rho), rel=0.15)


GROUPED = "y ~ linear(x) + linear(t) + arm + random(g) + ar1(t, by=g)"


def grouped(seed, draw, between=1.5, rho=0.7):
    """`draw` gives the responses from their quantiles and their functions."""
    generator, g = np.random.default_rng(seed), np.arange(40).repeat(8)
    x = generator.normal(size=320)
    f = x + between * generator.normal(size=40)[g]
    noise = lfilter([(1 - rho**2) ** 0.5], [1, -rho], generator.normal(size=(40, 40)))
    y = draw(ndtr(noise[:, -8:].ravel()), f)
    return {"g": g, "t": np.arange(320) % 8, "x": x, "arm": g % 2, "y": y}


def test_few_trials_beside_groups_are_refused():
    rows = grouped(0, lambda u, f: u < expit(f))
    with pytest.raises(ssanova.DataError, match=r"one outcome .* leave out the random terms"):
        ssanova.polychotomous(GROUPED, rows)
    with pytest.raises(ssanova.DataError, match=r"random\(g\) would give biased .* one outcome"):
        ssanova.regression(GROUPED, rows, family="binomial")
    with pytest.raises(ssanova.DataError, match="has 3 trials"):
        ssanova.regression(GROUPED, rows, family="binomial", trials=np.full(320, 3))


def test_correlated_shares_in_groups_that_differ_widely_settle():
    rows = grouped(4, lambda u, f: binom.ppf(u, 20, expit(f)))
    fit = ssanova.regression(GROUPED, rows, family="binomial", trials=np.full(320, 20))
    assert 1 < fit.variances["sd"][0] < 2 and fit.dispersion < 3


def test_small_counts_beside_groups_keep_their_variance_and_large_ones_their_excess():
    small = grouped(0, lambda u, f: poisson.ppf(u, np.exp(f - 2)), between=1, rho=0)
    assert ssanova.regression(GROUPED, small, family="poisson").dispersion == 1
    large = grouped(0, lambda u, f: nbinom.ppf(u, np.exp(f + 3) / 3, 1 / 4), between=1, rho=0.4)
    assert 3 < ssanova.regression(GROUPED, large, family="poisson").dispersion < 5


@pytest.mark.filterwarnings("ignore::ssanova.ConvergenceWarning")
@pytest.mark.parametrize("seed", [0, 17, 28])
def test_classes_that_time_all_but_decides_do_not_diverge(seed):
    chicks = ssanova.datasets.chick_weight()
    chicks["size"] = pd.qcut(chicks["weight"], 3).astype(str)
    chosen = np.random.default_rng(seed).choice(50, 12, replace=False) + 1
    rows = chicks[chicks["Chick"].astype(int).isin(chosen)]
    fit = ssanova.polychotomous("size ~ Time + nominal(Diet) + ar1(Time, by=Chick)", rows)
    assert np.abs(fit.estimate.coefficients).max() < 100
    assert fit.anova()["p_value"][0] < 0.01
