"""What the prior on the λs does. For a Gaussian response, "gacv-classic" is GCV without it."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import softmax

import ssanova

SEEDS = range(12)


@cache
def additive_fits(criterion):
    """Three interactions fitted where the truth has none: each fit's error and smoothing."""
    errors, tables = [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
        truth = np.sin(frame.a) + frame.b / 2
        frame["y"] = rng.normal(truth)
        fit = ssanova.regression("y ~ a*b + a*c + b*c", frame, criterion=criterion)
        errors.append(np.mean((fit.predict(frame) - truth) ** 2))
        tables.append(fit.smoothing)
    return np.mean(errors), pd.concat(tables)


def test_the_prior_lowers_the_error_of_needless_interactions():
    assert additive_fits("gacv")[0] < 0.85 * additive_fits("gacv-classic")[0]


def test_many_needless_interactions_are_switched_off():
    table = additive_fits("gacv")[1].query("term.str.contains(':')")
    edf = table["edf"].to_numpy().reshape(-1, 4).sum(axis=1)
    assert np.mean(edf < 0.01) > 0.25


def test_an_interaction_without_signal_is_shrunk_more_in_its_smooth_parts():
    edf = additive_fits("gacv")[1].groupby("component")["edf"].median()
    assert edf["smooth×smooth"] < edf["linear×linear"] / 3


def test_one_curve_in_several_logits_is_smoothed_alike():
    spreads = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=400)
        logits = np.column_stack([np.full(400, 0.7), *[0.6 * np.sin(6 * x)] * 3])
        y = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
        lambdas = ssanova.polychotomous("y ~ x", {"x": x, "y": y}).smoothing["lambda"]
        spreads.append(np.log10(lambdas.max() / lambdas.min()))
    assert np.mean(spreads) < np.log10(20)


def test_the_prior_yields_to_a_strong_interaction_in_one_part():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (2000, 2)), columns=list("ab"))
    truth = frame.a * np.cos(5 * frame.b)
    frame["y"] = rng.normal(truth, 0.3)
    with_prior, without = (
        np.mean((ssanova.regression("y ~ a*b", frame, criterion=name).predict(frame) - truth) ** 2)
        for name in ("gacv", "gacv-classic")
    )
    assert with_prior < 1.05 * without
