"""A search that holds some λs, and the last refinement of a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import ssanova
from ssanova.likelihood.search import LambdaSearch


@pytest.mark.parametrize("held", [0, 1])
def test_the_free_lambda_is_tuned_given_the_held_one(held, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(size=400), "b": rng.normal(size=400)})
    frame["y"] = rng.normal(np.sin(7 * frame.a) + np.sin(2 * frame.b))
    run = LambdaSearch.run

    def holding(search, here, *others):
        search.held[0, held] = True
        return run(search, here, *others)

    monkeypatch.setattr(LambdaSearch, "run", holding)
    fit = ssanova.regression("y ~ a + b", frame, rank=10)
    path = fit.tuning.path.iloc[:, 2:]
    assert path.iloc[:, held].nunique() == 1 < path.iloc[:, 1 - held].nunique()

    def gcv(log_lambda):
        table = fit.smoothing.copy()
        is_free = np.isclose(table["lambda"], path.iloc[-1, 1 - held], atol=0)
        table.loc[is_free, "lambda"] = np.exp(log_lambda)
        return ssanova.regression("y ~ a + b", frame, lambdas=table).tuning.value

    least = minimize_scalar(gcv, bounds=(-18, -5)).fun
    assert len(frame) / 2 * np.log(fit.tuning.value / least) == pytest.approx(0, abs=0.1)


def test_an_interpolating_fit_is_the_same_for_counts_and_repeated_rows():
    rng = np.random.default_rng(0)
    rows, new = (pd.DataFrame(rng.uniform(size=(n, 12))).add_prefix("x") for n in (6, 20))
    formula = "y ~ " + " + ".join(f"linear({name})" for name in rows)
    rows = rows.assign(y=rng.normal(size=6), n=rng.integers(2, 6, 6))
    counted = ssanova.regression(formula, rows, counts="n")
    repeated = ssanova.regression(formula, rows.loc[rows.index.repeat(rows.n)])
    np.testing.assert_allclose(counted.predict(new), repeated.predict(new), atol=1e-8, rtol=0)
