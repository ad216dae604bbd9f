"""Simulated follow-up with a known answer."""

import numpy as np
import pandas as pd
import pytest

import ssanova


@pytest.fixture(scope="session")
def people():
    """Two causes with constant hazards, 40% censoring, and columns for every option."""
    generator = np.random.default_rng(0)
    n = 1200
    x = generator.normal(size=n)
    waits = generator.exponential(size=(2, n)) / [0.1 * np.exp(0.8 * x), 0.05 * np.exp(-0.4 * x)]
    leaving = generator.exponential(12, n).clip(max=10)
    return pd.DataFrame(
        {
            "x": x,
            "group": generator.choice(["p", "q", "r"], n),
            "years": np.minimum(waits.min(axis=0), leaving),
            "cause": np.where(
                waits.min(axis=0) > leaving, "alive", np.array(["a", "b"])[waits.argmin(0)]
            ),
            "weight": generator.uniform(0.3, 3, n),
            "clinic": generator.integers(0, 60, n),
        }
    )


@pytest.fixture(scope="session")
def fit_of(people):
    def fit(formula="cause ~ x", data=people, **options):
        options = {"time": "years", "censored": "alive"} | options
        return ssanova.competing_risks(formula, data, **options)

    return fit


@pytest.fixture(scope="session")
def fit(fit_of):
    return fit_of("cause ~ x + group + x:years")
