import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    """Simulated, with numbers that float32 holds exactly."""
    rng = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.choice(["alive", "décès", "heart"], n),
            "age": rng.integers(20, 90, n),
            "hba1c": rng.integers(32, 96, n) / 8,
            "sex": rng.choice(["female", "male"], n),
            "smokes": rng.random(n) < 0.4,
            "w": rng.integers(1, 5, n).astype(float),
        }
    )


@pytest.fixture
def assert_same():
    """Two readings have the same schema, totals and rows, wherever the rows are held."""

    def arrays(table):
        named = {"response": table.response, "counts": table.counts, "weights": table.weights}
        return [pd.DataFrame({**table.values, **table.roles, **named, "offset": table.offset})]

    def check(left, right):
        assert left.schema == right.schema
        assert (left.n_rows, left.n, left.n_dropped) == (right.n_rows, right.n, right.n_dropped)
        frames = [
            pd.concat(each.source.reduce(arrays), ignore_index=True) for each in (left, right)
        ]
        pd.testing.assert_frame_equal(*frames, rtol=1e-13, atol=0)

    return check
