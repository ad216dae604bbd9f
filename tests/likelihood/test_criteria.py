"""The criteria against brute force, and the search against a grid."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import ssanova
from ssanova.likelihood import criteria, search

LAMBDAS = np.logspace(-7.5, -1.5, 7)


def simulated(n, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    logits = np.array([0 * x, 2 * np.sin(7 * x), 1.5 * np.cos(5 * x) - 0.3])[:n_classes]
    y = rng.multinomial(1, softmax(logits, axis=0).T).argmax(axis=1)
    return pd.DataFrame({"y": y, "x": x})


def log_loss(fit, frame):
    return -np.log(fit.predict_proba(frame).to_numpy()[np.arange(len(frame)), frame["y"]]).mean()


def leave_one_out(fit, frame):
    """Refit without each row in turn, by a dense Newton on the fit's features and penalty."""
    estimate = fit.estimate
    features = estimate.design.features({"x": frame["x"].to_numpy()})
    y = np.equal.outer(estimate.family.codes, frame["y"].to_numpy())
    precision, losses = estimate.precision, []
    for row in range(len(frame)):
        kept, beta = np.delete(features, row, axis=1), estimate.coefficients.copy()
        for _ in range(5):
            p = softmax(np.vstack([0 * kept[0], beta @ kept]), axis=0)[1:]
            weights = np.eye(len(p))[:, :, None] * p - p * p[:, None]
            hessian = np.block([[kept * w @ kept.T for w in each] for each in weights])
            gradient = (np.delete(y[1:], row, axis=1) - p) @ kept.T - precision * beta
            step = np.linalg.solve(hessian + np.diag(precision.ravel()), gradient.ravel())
            beta += step.reshape(beta.shape)
        losses.append(-np.log(softmax(np.r_[0, beta @ features[:, row]])[y[:, row]]))
    return np.mean(losses)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gacv_tracks_leave_one_out(n_classes, monkeypatch):
    monkeypatch.setattr(criteria, "ALPHA", 1.0)
    frame = simulated(200, n_classes)
    fit = partial(ssanova.polychotomous, "y ~ x", frame, rank=12)
    fits = [fit(lambdas=each) for each in LAMBDAS]
    observed = np.array([log_loss(each, frame) for each in fits])
    brute = np.array([leave_one_out(each, frame) for each in fits])
    # The published form overcharges the wildest fits, whose leverages are large where w is small.
    for name, tolerance in {"gacv": 0.25, "gacv-classic": 0.75, "rangacv": 0.75}.items():
        values = np.array([fit(lambdas=each, criterion=name).tuning.value for each in LAMBDAS])
        np.testing.assert_allclose(values - observed, brute - observed, tolerance, err_msg=name)
        assert brute[values.argmin()] < brute.min() + 0.5 / len(frame)


def test_gaussian_gacv_is_gcv():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=40)

    def smoothed(y):
        return ssanova.regression("y ~ x", {"x": x, "y": y}, lambdas=1e-5, rank=10)

    y = np.sin(6 * x) + rng.normal(size=40)
    trace = sum(smoothed(unit).predict({"x": x})[i] for i, unit in enumerate(np.eye(40)))
    fit = smoothed(y)
    gcv = np.mean((y - fit.predict({"x": x})) ** 2) / (1 - 1.4 * trace / 40) ** 2
    assert (fit.edf, fit.tuning.value) == pytest.approx((trace, gcv))


@pytest.mark.parametrize("name", criteria.CRITERIA)
@pytest.mark.parametrize("seed", [1, 2])
def test_the_search_finds_the_least_value_on_a_grid(name, seed):
    frame = simulated(400, 2, seed)
    fit = partial(ssanova.polychotomous, "y ~ x", frame, criterion=name, rank=10)
    least = min(fit(lambdas=each).tuning.value for each in np.logspace(-8, -3, 16))
    tuned = fit()
    assert tuned.tuning.converged
    assert tuned.tuning.criterion == name
    at_its_choice = fit(lambdas=tuned.smoothing).tuning.value
    assert tuned.tuning.value == pytest.approx(at_its_choice, abs=0.2 / len(frame))
    assert at_its_choice < least + 0.3 / len(frame)


def test_the_classic_criterion_is_gcv_without_the_prior():
    fit = partial(ssanova.regression, "upo3 ~ sbtp*ibht + hmdt*dgpg", ssanova.datasets.ozone())
    classic = fit(criterion="gacv-classic")
    assert classic.tuning.criterion == "gacv-classic"
    assert classic.tuning.value == pytest.approx(fit(lambdas=classic.smoothing).tuning.value)
    assert classic.tuning.value < fit().tuning.value


def test_cv_is_near_the_loss_on_new_rows():
    fit = ssanova.polychotomous("y ~ x", simulated(3000, 3), criterion="cv")
    with pytest.warns(ssanova.DataWarning):
        assert fit.tuning.value == pytest.approx(log_loss(fit, simulated(50_000, 3, 1)), abs=0.03)


def test_a_users_function_is_minimised():
    fit = ssanova.polychotomous("y ~ x", simulated(300, 3), criterion=lambda f: (f.edf - 15) ** 2)
    assert fit.edf == pytest.approx(15, abs=0.3)
    assert fit.tuning.criterion == "user"
    assert fit.tuning.value == pytest.approx((fit.edf - 15) ** 2, abs=0.01)
    with pytest.raises(ssanova.DataError, match=r"must return a number.*None"):
        ssanova.polychotomous("y ~ x", simulated(50, 2), criterion=lambda _: None)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(search, "MOST_ROUNDS", 1)
    with pytest.warns(ssanova.ConvergenceWarning, match="search for λ did not converge"):
        fit = ssanova.polychotomous("y ~ x", simulated(400, 3))
    assert not fit.tuning.converged
    assert "DID NOT CONVERGE" in str(fit)


def test_the_path_ends_at_the_fit():
    fit = ssanova.polychotomous("y ~ x", simulated(400, 2))
    last = fit.tuning.path.iloc[-1]
    assert last["value"] == fit.tuning.value < fit.tuning.path["value"].iloc[0]
    assert last.iloc[2] == pytest.approx(fit.smoothing["lambda"].item())
