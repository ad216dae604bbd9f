"""Simulated four-class cohorts whose true probabilities are known."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from benchmarks.peers import Model
from ssanova.arrays import FloatArray

MORTALITY = Model("outcome", ("age", "hba1c", "sbp"), (("hba1c", "sbp"),))
CLASSES = ["alive", "diabetes", "heart", "other"]
SHARES = {"common": (0.45, 0.15, 0.18, 0.22), "rare": (0.84, 0.015, 0.045, 0.10)}

# From standardised age, HbA1c and pressure to the three logits, without their constants.
Truth = Callable[[FloatArray, FloatArray, FloatArray], list[FloatArray]]


def linear(age: FloatArray, hba1c: FloatArray, sbp: FloatArray) -> list[FloatArray]:
    return [
        0.6 * age + 0.8 * hba1c + 0.1 * sbp,
        1.1 * age + 0.25 * hba1c + 0.4 * sbp,
        0.9 * age - 0.15 * sbp,
    ]


def nonlinear(age: FloatArray, hba1c: FloatArray, sbp: FloatArray) -> list[FloatArray]:
    return [
        0.5 * age + 2.5 * expit(3 * hba1c - 1) + 0.6 * np.sin(1.8 * sbp),
        0.7 * age + 0.8 * np.sin(2.5 * age) + 1.2 * np.sqrt(0.3 + sbp**2),
        0.4 * age + 0.45 * age**2 - 1.3 * np.exp(-2 * hba1c**2) - 0.7 * np.tanh(2 * sbp),
    ]


def one_sided(age: FloatArray, hba1c: FloatArray, sbp: FloatArray) -> list[FloatArray]:
    """Each interaction is curved in one of its variables and straight in the other."""
    return [
        0.6 * age + 0.6 * hba1c + 0.7 * sbp * np.sin(1.5 * hba1c),
        0.9 * age + 0.15 * age**2 + 0.4 * sbp + hba1c * (np.exp(-(sbp**2)) - 0.55),
        0.8 * age + 0.2 * hba1c,
    ]


TRUTHS = {"linear": linear, "strongly nonlinear": nonlinear, "one-sided interaction": one_sided}


def simulate(
    n: int, seed: int, truth: Truth = one_sided, classes: str = "common"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw a cohort, and return it with its true probabilities."""
    generator = np.random.default_rng(seed)
    people = _people(n, generator)
    probabilities = softmax(true_logits(people, truth) + _constants(truth, classes), axis=1)
    codes = generator.multinomial(1, probabilities).argmax(axis=1)
    people["outcome"] = pd.Categorical.from_codes(codes, pd.Index(CLASSES))
    return people, pd.DataFrame(probabilities, columns=CLASSES)


def _people(n: int, generator: np.random.Generator) -> pd.DataFrame:
    """Correlated predictors, two of them skewed, none rounded: ties would make fits cheaper."""
    age = generator.uniform(30, 85, n)
    hba1c = 4.5 + generator.gamma(4, 0.7, n)
    sbp = (105 + 0.35 * age + 0.8 * hba1c) * generator.lognormal(0, 0.125, n)
    return pd.DataFrame({"age": age, "hba1c": hba1c, "sbp": sbp})


def true_logits(people: pd.DataFrame, truth: Truth) -> FloatArray:
    standardised = (people.to_numpy() - [57.5, 7.3, 132]) / [16, 1.4, 17.5]
    return np.column_stack([np.zeros(len(people)), *truth(*standardised.T)])


def _constants(truth: Truth, classes: str) -> FloatArray:
    """Find the constants that give the classes their shares, by proportional fitting."""
    logits = true_logits(_people(4000, np.random.default_rng(0)), truth)
    constants = np.zeros(len(CLASSES))
    for _ in range(20):
        constants += np.log(SHARES[classes] / softmax(logits + constants, axis=1).mean(axis=0))
    return constants
