"""Simulated regressions whose true function is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.peers import Model
from ssanova.arrays import FloatArray

FAMILIES = ("gaussian", "binomial", "poisson")
MODELS = {
    4: Model("y", ("x1", "x2", "x3"), (("x2", "x3"),)),
    15: Model("y", tuple(f"x{index}" for index in range(1, 16))),
}


def simulate(family: str, n_terms: int, n: int, seed: int) -> tuple[pd.DataFrame, FloatArray]:
    """Draw uniform predictors and a response; return them, and the truth on the link scale."""
    generator = np.random.default_rng(seed)
    names = list(MODELS[n_terms].mains)
    x = generator.uniform(size=(len(names), n))
    truth = 0.7 * np.sin(2 * np.pi * x[0]) + 1.2 * np.exp(-20 * (x[1] - 0.4) ** 2) + x[2] ** 2 - 0.8
    if n_terms == 4:
        truth += 0.6 * np.sin(np.pi * (x[1] - 0.5)) * np.cos(1.5 * np.pi * x[2])
    else:  # four more curves, three lines and five terms without effect
        truth += 0.4 * np.tanh(8 * (x[3] - 0.5)) + 0.3 * np.cos(3 * np.pi * x[4])
        truth += 2 * (x[5] - 0.5) ** 2 + 0.3 * np.log(0.1 + x[6])
        truth += 0.6 * x[7] - 0.4 * x[8] + 0.2 * x[9] - 0.2
    frame = pd.DataFrame(x.T, columns=names)
    if family == "gaussian":
        frame["y"] = generator.normal(truth)
    elif family == "binomial":
        frame["y"] = generator.binomial(1, expit(truth))
    else:
        frame["y"] = generator.poisson(np.exp(truth))
    return frame, truth
