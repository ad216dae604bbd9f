import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax


def _simulate(n, seed):
    rng = np.random.default_rng(seed)
    x, sex = rng.uniform(20, 80, n), rng.choice(["f", "m"], n)
    z, region = rng.normal(x / 60, 1), rng.choice(["east", "north", "west"], n)
    group = rng.integers(0, 60, n)
    f = 0.02 * (x - 50) + 0.4 * (sex == "m") + np.sin(z) + rng.normal(0, 0.4, 60)[group]
    probabilities = softmax([0.6 + 0 * f, f - 0.6, -0.7 * f], axis=0).T
    mean = np.exp(0.5 + 0.4 * f)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "sex": sex,
            "region": region,
            "group": group,
            "w": rng.uniform(1, 5, n),
            "tries": 4 + group % 3,
            "y": np.array(["a", "b", "c"])[rng.multinomial(1, probabilities).argmax(axis=1)],
            "gaussian": rng.normal(5 + f),
            "binomial": rng.binomial(4 + group % 3, 1 / (1 + np.exp(-f))),
            "poisson": rng.poisson(mean),
            "negative_binomial": rng.negative_binomial(3, 3 / (3 + mean)),
            "gamma": rng.gamma(4, mean / 4),
            "inverse_gaussian": rng.wald(mean, 8),
        }
    )


@pytest.fixture(scope="session")
def simulate():
    """Simulated people, with three classes in `y` and a response named after each family."""
    return _simulate


@pytest.fixture
def people():
    return _simulate(1200, 0)


@pytest.fixture(scope="session")
def textbook():
    """An unpenalized multinomial regression: its coefficients, Hessian and rows' scores."""

    def fit(design, codes, weights=1.0):
        y = np.eye(codes.max() + 1)[codes][:, 1:]
        beta, w = np.zeros((y.shape[1], design.shape[1])), np.broadcast_to(weights, len(y))
        for _ in range(25):
            p = softmax(np.pad(design @ beta.T, ((0, 0), (1, 0))), axis=1)[:, 1:]
            curvature = p[:, :, None] * (np.eye(len(beta)) - p[:, None])
            hessian = np.einsum("n,nab,ni,nj->aibj", w, curvature, design, design)
            hessian = hessian.reshape(beta.size, -1)
            scores = np.einsum("n,na,ni->nai", w, y - p, design).reshape(len(y), -1)
            beta += np.linalg.solve(hessian, scores.sum(axis=0)).reshape(beta.shape)
        return beta, hessian, scores

    return fit
