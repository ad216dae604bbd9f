"""A fit to a Dask frame is the fit to the same rows in memory."""

import numpy as np
import pandas as pd
import pytest

import ssanova
from ssanova.families import FAMILIES
from ssanova.frames.distributed import DaskSource
from ssanova.likelihood.fingerprints import are_distinct, signs
from ssanova.losses import IndependentLoss, Observations
from ssanova.table import PART_ROWS, MemorySource, Table

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

CRITERIA = ["gacv", "gacv-classic", "rangacv", "reml", "cv"]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def passes(monkeypatch):
    results, reduce = [], DaskSource.reduce

    def noted(*arguments):
        results.append(reduce(*arguments))
        return results[-1]

    monkeypatch.setattr(DaskSource, "reduce", noted)
    return results


def simulate(n):
    rng = np.random.default_rng(0)
    a, b, clinic = rng.uniform(0, 1, n), rng.gamma(4, 0.25, n), rng.integers(0, 60, n)
    f = np.sin(5 * a) + 0.3 * b + 0.3 * np.cos(clinic)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "noise": rng.normal(size=n),
            "clinic": clinic,
            "site": np.where(a < 0.15, "north", rng.choice(["east", "west"], n)),
            "w": rng.uniform(0.2, 3, n),
            "copies": rng.integers(0, 4, n),
            "kind": np.array(["p", "q", "r"])[rng.gumbel([f, -f, 0 * f]).argmax(axis=0)],
            "y": f + rng.normal(size=n),
            "events": rng.negative_binomial(3, 3 / (3 + np.exp(f))),
            "cost": rng.gamma(3, np.exp(f) / 3),
            "hits": rng.binomial(5, 1 / (1 + np.exp(-f))),
        }
    )


def partitioned(frame, by="a", cuts=(0.001, 0.1, 0.1, 0.6)):
    """Sorted, in uneven partitions of which one is empty."""
    frame = frame.sort_values(by, ignore_index=True)
    ends = [0, *(int(cut * len(frame)) for cut in cuts), len(frame)]
    return dd.from_map(lambda a, b: frame[a:b], ends[:-1], ends[1:], meta=frame[:0])


def assert_same_fit(model, formula, frame, by="a", **options):
    here, there = (model(formula, each, **options) for each in (frame, partitioned(frame, by)))
    assert (there.n_rows, there.n, there.training_frame) == (here.n_rows, here.n, None)
    new = frame[frame["copies"] > 0].head(500)
    method = "predict_proba" if model is ssanova.polychotomous else "predict"
    np.testing.assert_allclose(*(getattr(f, method)(new) for f in (here, there)), rtol=0, atol=1e-3)
    np.testing.assert_allclose(here.components()["se"], there.components()["se"], atol=1e-3)
    return there


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("by", ["a", "kind"])
def test_classes_by_every_criterion(criterion, by):
    assert_same_fit(ssanova.polychotomous, "kind ~ a + b", simulate(900), by, criterion=criterion)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_regression_by_every_criterion_beyond_one_block(criterion):
    frame = simulate(PART_ROWS + 500)
    assert_same_fit(ssanova.regression, "y ~ a + b", frame, "y", criterion=criterion)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("kind ~ a * b", {"weights": "w", "priors": {"p": 0.6, "q": 0.3, "r": 0.1}}),
        ("kind ~ a + b * site", {"counts": "copies"}),
        ("kind ~ a + random(clinic)", {}),
        ("kind ~ thinplate(a, b)", {}),
        ("kind ~ a + noise", {"select": True}),
        ("kind ~ 1", {}),
        ("y ~ gaussian(a, b) + periodic(noise, period=1)", {}),
        ("y ~ a + ordinal(copies)", {"weights": "w", "cluster": "clinic"}),
        ("events ~ a + offset(log(w))", {"family": "poisson"}),
        ("events ~ a + b", {"family": "negative_binomial"}),
        ("cost ~ a + b", {"family": "gamma"}),
        ("cost ~ a", {"family": "inverse_gaussian", "lambdas": 1e-4}),
        ("hits ~ a + site", {"family": "binomial", "trials": "five"}),
    ],
)
def test_terms_and_options(formula, options):
    model = ssanova.polychotomous if formula.startswith("kind") else ssanova.regression
    assert_same_fit(model, formula, simulate(900).assign(five=5), **options)


def test_competing_risks():
    frame = simulate(900)
    here, there = (
        ssanova.competing_risks("kind ~ a + site", each, time="cost", censored="r")
        for each in (frame, partitioned(frame, "cost"))
    )
    risks = (fit.cumulative_incidence(frame, 1.0) for fit in (here, there))
    np.testing.assert_allclose(*risks, rtol=0, atol=1e-3)
    lazy = there.cumulative_incidence(dd.from_pandas(frame, npartitions=2), 1.0)
    np.testing.assert_allclose(lazy.compute(), there.cumulative_incidence(frame, 1.0))


def test_a_large_fit_tunes_widths_on_its_sample(monkeypatch, passes):
    monkeypatch.setattr("ssanova.likelihood.pilot.LARGE_N", 10_000)
    fit = assert_same_fit(ssanova.regression, "y ~ gaussian(a, b)", frame := simulate(12_000))
    assert len(passes) <= 16
    parts = fit.components(frame).query("term == 'gaussian(a, b)'")
    assert parts["estimate"].mean() == pytest.approx(0, abs=1e-8)


def test_the_shape_takes_few_passes(passes):
    ssanova.regression("events ~ a", partitioned(simulate(2000)), family="negative_binomial")
    assert len(passes) <= 25


def test_parquet_with_missing_values(tmp_path):
    frame = simulate(900).assign(b=lambda rows: rows["b"].mask(rows["a"] > 0.9))
    partitioned(frame).to_parquet(tmp_path)
    with pytest.warns(ssanova.DataWarning, match=f"dropped {frame['b'].isna().sum()} of 900"):
        fits = [
            ssanova.polychotomous("kind ~ b + site", each)
            for each in (frame, dd.read_parquet(tmp_path))
        ]
    np.testing.assert_allclose(*(fit.predict_proba(frame) for fit in fits), rtol=0, atol=1e-3)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_prediction_is_lazy(method):
    frame = simulate(300)
    predict = getattr(ssanova.polychotomous("kind ~ a + site", frame), method)

    def unreadable(_):
        raise OSError("read too soon")

    lazy = predict(dd.from_map(unreadable, [0], meta=frame[:0]))
    with pytest.raises(OSError, match="too soon"):
        lazy.compute()
    found, expected = predict(dd.from_pandas(frame, npartitions=3)).compute(), predict(frame)
    assert found.index.equals(expected.index)
    if method == "predict":
        assert found.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(found[expected.columns], expected, atol=1e-12)


@pytest.mark.parametrize("labels", [("é", "b"), (True, False), (3, 7)])
def test_predicted_classes_can_be_written_to_parquet(labels, tmp_path):
    frame = simulate(300)
    frame["label"] = np.where(frame["a"].rank() % 100 > 50, *labels)
    fit = ssanova.polychotomous("label ~ a", frame)
    frame.loc[frame.index[3], "a"] = np.nan
    fit.predict(dd.from_pandas(frame, npartitions=3)).to_frame().to_parquet(tmp_path)
    found, expected = pd.read_parquet(tmp_path)["label"], fit.predict(frame)
    assert np.flatnonzero(found.isna()).tolist() == [3]
    assert found.dropna().tolist() == expected.dropna().tolist()


def test_msvm_refuses_before_any_pass(passes):
    with pytest.raises(ssanova.DataError, match="cannot be distributed"):
        ssanova.msvm("kind ~ a", partitioned(simulate(100)))
    assert not passes


def as_table(x):
    ones = np.ones(len(x))
    return Table({"x": np.asarray(x, dtype=float)}, ones, ones, ones, 0 * ones)


def test_noise_by_value_is_white_even_on_a_regular_grid():
    n = 40_000
    noise = np.vstack([signs(as_table(np.arange(n)), seed, 16) for seed in (0, 1)])
    series = np.vstack([np.ones(n), noise, np.roll(noise, 1, axis=1)])
    assert np.abs(series @ series.T / n - np.eye(len(series))).max() < 5 / np.sqrt(n)


def test_copies_of_rows_are_noticed_within_and_across_parts():
    def distinct(*parts):
        n = sum(map(len, parts))
        data = Observations(MemorySource(tuple(map(as_table, parts))), n, n, False)
        return are_distinct(IndependentLoss(FAMILIES["gaussian"], data))

    x = np.arange(100_000.0)
    assert distinct(x, x + 0.5)
    assert not distinct(x, x)
    assert not distinct(x, np.append(x + 0.5, np.full(500, -1)))


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ .", {"interactions": "auto"}), ("y ~ (.)**2", {})],
    ids=["found", "written"],
)
def test_many_pairs_are_those_in_memory(formula, options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (600, 8))).add_prefix("x")
    frame["y"] = rng.normal(3 * frame["x0"] * np.sin(3 * frame["x1"]))
    fits = [
        ssanova.regression(formula, each, **options)
        for each in (frame, dd.from_pandas(frame, npartitions=2))
    ]
    np.testing.assert_allclose(*(fit.predict(frame) for fit in fits), atol=1e-6)
