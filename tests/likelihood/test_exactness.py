"""At fixed λ and full rank, fits are the textbook solutions."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.linalg import block_diag
from scipy.special import softmax

import ssanova
from tests import closed_forms as closed

RIDGE = 0.01


def representer_solution(unpenalized, kernels, indicators):
    """Dense Newton on f_j = T d_j + K_j c_j, with the summed penalty Σ c_j'K_j c_j / 2."""
    n, k = indicators.shape
    blocks, penalties = [], []
    for kernel in kernels:
        values, vectors = np.linalg.eigh(kernel)
        blocks.append(np.hstack([np.ones((n, 1)), unpenalized, vectors * np.sqrt(values.clip(0))]))
        penalties += [0, *[RIDGE] * unpenalized.shape[1], *[1] * n]
    design, penalty = block_diag(*blocks), np.diag(penalties)
    beta = np.zeros(design.shape[1])
    for _ in range(30):
        logits = (design @ beta).reshape(k, n)
        everyone = softmax(np.vstack([np.zeros(n), logits]), axis=0)
        p = everyone[1:]
        weights = np.block(
            [[np.diag(p[a] * ((a == b) - p[b])) for b in range(k)] for a in range(k)]
        )
        gradient = design.T @ (indicators.T - p).ravel() - penalty @ beta
        beta += np.linalg.solve(design.T @ weights @ design + penalty, gradient)
    assert np.abs(gradient).max() < 1e-9
    return everyone.T


@pytest.mark.parametrize("seed", [0, 1])
def test_polychotomous_equals_the_representer_solution(seed):
    rng = np.random.default_rng(seed)
    n = 60
    a, b, g = rng.normal(size=n).round(1), rng.gamma(4, size=n).round(0), np.arange(n) % 3
    y = rng.permutation(np.repeat([0, 1, 2], [28, 18, 14]))
    frame = pd.DataFrame({"y": y, "a": a, "b": b, "g": np.array(["p", "q", "r"])[g]})
    formula = "y ~ a*b + g + a:g"
    smoothing = ssanova.polychotomous(formula, frame, lambdas=1.0, rank="full").smoothing
    parts = {
        "a": {"linear": closed.linear(a), "smooth": closed.cubic(a)},
        "b": {"linear": closed.linear(b), "smooth": closed.cubic(b)},
        "g": {"nominal": closed.nominal(g)},
    }
    matrices = [
        np.prod([parts[v][p] for v, p in zip(t.split(":"), c.split("×"), strict=True)], axis=0)
        for t, c in zip(smoothing["term"], smoothing["component"], strict=True)
    ]
    # Another λ for each component and logit, every one of them small enough to matter.
    smoothing["lambda"] = [np.trace(m) / n**2 * rng.uniform(0.1, 2) for m in matrices]
    fit = ssanova.polychotomous(formula, frame, lambdas=smoothing)

    scaled = np.array(matrices) / (2 * n * smoothing["lambda"].to_numpy())[:, None, None]
    kernels = [scaled[smoothing["class"] == label].sum(axis=0) for label in (1, 2)]
    columns = [(a - a.mean()) / a.std(), (b - b.mean()) / b.std()]
    whitened_levels = np.linalg.svd(closed.nominal(g))[0][:, :2] * np.sqrt(n)
    unpenalized = np.column_stack([*columns, whitened_levels])
    expected = representer_solution(unpenalized, kernels, np.equal.outer(y, [1, 2]) * 1.0)
    np.testing.assert_allclose(fit.predict_proba(frame), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("smoothing", [1e-8, 1e-5, 1e-2])
def test_one_gaussian_variable_equals_scipys_smoothing_spline(smoothing):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(3, 20, 120))
    y = np.sin(x) + rng.normal(scale=0.3, size=len(x))
    fit = ssanova.regression("y ~ x", {"x": x, "y": y}, lambdas=smoothing, rank="full")
    spline = make_smoothing_spline(x, y, lam=len(x) * smoothing * np.ptp(x) ** 3)
    between = np.linspace(x[0], x[-1], 500)
    np.testing.assert_allclose(fit.predict({"x": between}), spline(between), atol=1e-6, rtol=0)


def test_random_intercepts_equal_the_mixed_model_equations():
    rng = np.random.default_rng(0)
    n, n_groups, smoothing = 900, 120, 0.002
    group, x = np.arange(n) % n_groups, rng.normal(size=n)
    y = x + rng.normal(size=n_groups)[group] + rng.normal(size=n)
    frame = pd.DataFrame({"y": y, "x": x, "group": group})
    fit = ssanova.regression("y ~ linear(x) + random(group)", frame, lambdas=smoothing)
    design = np.column_stack([np.ones(n), x, np.eye(n_groups)[group]])
    penalty = np.diag([0, 0, *[n * smoothing] * n_groups])
    beta = np.linalg.solve(design.T @ design + penalty, design.T @ y)
    np.testing.assert_allclose(fit.predict(frame), design @ beta, atol=1e-7)
    assert fit.predict({"x": 0.5, "group": 999}).iloc[0] == pytest.approx(beta[0] + beta[1] / 2)
