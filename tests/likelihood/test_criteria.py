"""The criteria against dense formulas and brute force, and the search against a grid."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import ssanova
from ssanova.likelihood import criteria, search
from tests import closed_forms

LAMBDAS = np.logspace(-7.5, -1.5, 7)
ALPHA, RIDGE = 1.4, 0.01  # as docs/methods.md gives them


def simulated(n, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    logits = np.array([0 * x, 2 * np.sin(7 * x), 1.5 * np.cos(5 * x) - 0.3])[:n_classes]
    y = rng.multinomial(1, softmax(logits, axis=0).T).argmax(axis=1)
    return pd.DataFrame({"y": y, "x": x})


def log_loss(fit, frame):
    return -np.log(fit.predict_proba(frame).to_numpy()[np.arange(len(frame)), frame["y"]]).mean()


class DenseFit:
    """The exact cubic spline fit of "y ~ x", from the textbook kernel. Logits are stacked."""

    def __init__(self, frame, lambda_, rank=None):
        x, n = frame["x"].to_numpy(), len(frame)
        classes = frame["y"].value_counts().index.to_numpy()  # the largest is the baseline
        self.y = np.equal.outer(classes[1:], frame["y"].to_numpy()).astype(float)
        eigenvalues, vectors = np.linalg.eigh(closed_forms.cubic(x))
        is_kept = eigenvalues >= (eigenvalues[-rank] if rank else 1e-12)
        smooth = vectors[:, is_kept] * np.sqrt(eigenvalues[is_kept])
        self.x = np.column_stack([np.ones(n), (x - x.mean()) / x.std(), smooth])
        self.penalty = np.r_[0, RIDGE, np.full(is_kept.sum(), 2 * n * lambda_)]
        self.beta = self.newton(np.ones(n), np.zeros((len(self.y), len(self.penalty))), 20)

    def probabilities(self, beta):
        return softmax(np.vstack([np.zeros(len(self.x)), beta @ self.x.T]), axis=0)[1:]

    def weights(self, beta):
        """W_i, as (logits, logits, rows)."""
        p = self.probabilities(beta)
        return np.eye(len(p))[:, :, None] * p - p * p[:, None]

    def information(self, counts, beta):
        blocks = [[self.x.T * counts * w @ self.x for w in row] for row in self.weights(beta)]
        return np.block(blocks) + np.diag(np.tile(self.penalty, len(beta)))

    def newton(self, counts, beta, n_steps):
        for _ in range(n_steps):
            gradient = (self.y - self.probabilities(beta)) * counts @ self.x - self.penalty * beta
            step = np.linalg.solve(self.information(counts, beta), gradient.ravel())
            beta = beta + step.reshape(beta.shape)
        return beta

    def losses(self, beta):
        f = beta @ self.x.T
        return np.log1p(np.exp(f).sum(axis=0)) - (self.y * f).sum(axis=0)

    @property
    def loss(self):
        return self.losses(self.beta).mean()

    def leave_one_out(self):
        others = 1 - np.eye(len(self.x))
        return np.mean([self.losses(self.newton(c, self.beta, 5))[i] for i, c in enumerate(others)])

    def influence(self):
        """H = ∂f/∂y, as (logits, rows, logits, rows)."""
        k, n = self.y.shape
        stacked = np.kron(np.eye(k), self.x)
        solved = np.linalg.solve(self.information(np.ones(n), self.beta), stacked.T)
        return (stacked @ solved).reshape(k, n, k, n)

    def published_gacv(self, noise=None):
        """Xiang and Wahba's, in blocks. With `noise`, each trace tr(B) is the mean of ε'Bε."""
        (k, n), influence = self.y.shape, self.influence()
        traced = np.eye(n) if noise is None else noise.T @ noise / len(noise)
        mean_h = np.einsum("aibj,ij->ab", influence, traced) / n
        mean_hw = np.einsum("aicj,cbj,ij->ab", influence, self.weights(self.beta), traced) / n
        residuals = self.y - self.probabilities(self.beta)
        moves = np.linalg.solve(np.eye(k) - mean_hw, mean_h @ residuals)
        return self.loss + ALPHA * np.sum(self.y * moves) / n

    def default_gacv(self):
        k, n = self.y.shape
        edf = np.einsum("aibi,bai->", self.influence(), self.weights(self.beta))
        return self.loss + ALPHA * edf / (n - edf / k)


def value_at(frame, lambda_, criterion, rank="full", **options):
    return ssanova.polychotomous(
        "y ~ x", frame, lambdas=lambda_, rank=rank, criterion=criterion, **options
    ).tuning.value


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("lambda_", LAMBDAS[::2])
def test_both_gacvs_equal_their_dense_formulas(n_classes, lambda_):
    frame = simulated(80, n_classes).round({"x": 2})
    dense = DenseFit(frame, lambda_)
    for name, expected in {
        "gacv": dense.default_gacv(),
        "gacv-classic": dense.published_gacv(),
    }.items():
        found = value_at(frame, lambda_, name)
        assert found - dense.loss == pytest.approx(expected - dense.loss, rel=1e-5), name


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rangacv_has_the_mean_and_spread_of_sixteen_draws_of_noise(n_classes):
    frame, n_seeds = simulated(80, n_classes), 100
    dense, rng = DenseFit(frame, 1e-5), np.random.default_rng(0)
    expected = [dense.published_gacv(rng.choice([-1.0, 1.0], (16, 80))) for _ in range(200)]
    found = [value_at(frame, 1e-5, "rangacv", random_state=seed) for seed in range(n_seeds)]
    error = np.std(expected) / np.sqrt(n_seeds)
    assert np.mean(found) == pytest.approx(dense.published_gacv(), abs=3 * error)
    # Three standard errors of a ratio of two deviations.
    assert np.std(found) == pytest.approx(np.std(expected), rel=3 * np.sqrt(1 / 200 + 1 / 400))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gacv_tracks_leave_one_out(n_classes):
    frame = simulated(200, n_classes)
    fits = [DenseFit(frame, each, rank=12) for each in LAMBDAS]
    observed = np.array([each.loss for each in fits])
    brute = np.array([each.leave_one_out() for each in fits])
    for name in ("gacv", "gacv-classic", "rangacv"):
        values = np.array([value_at(frame, each, name, rank=12) for each in LAMBDAS])
        charges = (values - observed) / ALPHA
        assert brute[np.argmin(observed + charges)] < brute.min() + 0.5 / len(frame), name
        if name == "gacv":
            np.testing.assert_allclose(charges, brute - observed, rtol=0.25)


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
