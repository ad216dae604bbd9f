"""Simulated classes with known probabilities."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def draw():
    """draw(n, logits, n_variables): uniform x0, x1, ... and the class y."""

    def drawn(n, logits=lambda x: [0, 4 * np.sin(6 * x[0]), 8 * x[1] - 4], n_variables=2, seed=0):
        generator = np.random.default_rng(seed)
        x = generator.random((n_variables, n))
        scores = np.array(np.broadcast_arrays(*logits(x)))
        labels = (scores + generator.gumbel(size=scores.shape)).argmax(axis=0)
        return pd.DataFrame(x.T).add_prefix("x").assign(y=labels)

    return drawn
