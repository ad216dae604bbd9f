"""Simulated series whose noise is correlated, and in which the term `x` has no effect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import poisson

import ssanova
from ssanova.arrays import FloatArray


def correlated(generator: np.random.Generator, gaps: FloatArray, correlation: float) -> FloatArray:
    """Standard normal noise. An infinite gap starts a new series."""
    noise, carried = generator.normal(size=len(gaps)), correlation**gaps
    for row in range(1, len(gaps)):
        noise[row] = carried[row] * noise[row - 1] + np.sqrt(1 - carried[row] ** 2) * noise[row]
    return noise


def simulated_series(
    generator: np.random.Generator, n: int, rho: float, is_even: bool = True
) -> pd.DataFrame:
    gaps = np.ones(n) if is_even else generator.exponential(size=n)
    x, noise = correlated(generator, gaps, 0.9), correlated(generator, gaps, rho)
    return pd.DataFrame({"t": gaps.cumsum(), "x": x, "y": noise})


def _trend(generator: np.random.Generator) -> pd.DataFrame:
    frame = simulated_series(generator, 300, 0.6)
    return frame.assign(y=frame["y"] + 2 * np.sin(frame["t"] / 50))


def _cut(generator: np.random.Generator, cut: Callable[[FloatArray], FloatArray]) -> pd.DataFrame:
    frame = simulated_series(generator, 300, 0.7)
    return frame.assign(y=cut(ndtr(frame["y"].to_numpy())))


def _subjects(generator: np.random.Generator) -> pd.DataFrame:
    """The treatment starts halfway through, in half of the subjects."""
    subject, t = np.divmod(np.arange(240), 12)
    noise = correlated(generator, np.where(t, 1, np.inf), 0.6) + generator.normal(size=20)[subject]
    return pd.DataFrame({"subject": subject, "t": t, "x": subject % 2 * (t > 5), "y": noise})


def _differing(generator: np.random.Generator, in_level: float, in_slope: float) -> pd.DataFrame:
    """`x` and `z` belong to the series, whose levels and slopes have these deviations."""
    series, t = np.divmod(np.arange(240), 20)
    level, slope, z = generator.normal(size=(3, 12))[:, series]
    y = correlated(generator, np.where(t, 1, np.inf), 0.6)
    y += in_level * level + in_slope * slope * (t - 9.5)
    return pd.DataFrame({"series": series, "t": t, "x": series % 2, "z": z, "y": y})


@dataclass(frozen=True)
class NullCase:
    name: str
    draw: Callable[[np.random.Generator], pd.DataFrame]
    terms: str  # the first is tested
    noise: str = "ar1(t)"
    family: str = "gaussian"

    def rejects(self, seed: int, allows_for_noise: bool) -> bool:
        frame = self.draw(np.random.default_rng(seed))
        formula = f"y ~ {self.terms}" + f" + {self.noise}" * allows_for_noise
        if self.family == "classes":
            terms = ssanova.polychotomous(formula, frame).anova()
        else:
            terms = ssanova.regression(formula, frame, family=self.family).anova()
        return bool(terms["p_value"].iloc[0] < 0.05)


NULL_CASES = (
    NullCase("a slope in time, n = 100", lambda g: simulated_series(g, 100, 0.7), "linear(t)"),
    NullCase("a curve in time, n = 200", lambda g: simulated_series(g, 200, 0.7), "t"),
    NullCase(
        "a curve in uneven times, n = 200", lambda g: simulated_series(g, 200, 0.7, False), "t"
    ),
    NullCase("a slow predictor beside a trend, n = 300", _trend, "linear(x) + t"),
    NullCase(
        "a treatment in 20 subjects",
        _subjects,
        "x + linear(t) + random(subject)",
        "ar1(t, by=subject)",
    ),
    *(
        NullCase(name, partial(_differing, in_level=a, in_slope=b), terms, "ar1(t, by=series)")
        for name, a, b, terms in [
            ("a treatment of 12 like series", 0, 0, "x"),
            ("a treatment of 12 series whose levels differ", 0.6, 0, "x"),
            ("a curve between 12 series whose levels differ", 0.6, 0, "z"),
            ("a slope in 12 series whose slopes differ", 0, 0.07, "linear(t)"),
        ]
    ),
    NullCase("counts, n = 300", lambda g: _cut(g, poisson(4).ppf), "linear(x)", family="poisson"),
    NullCase(
        "binary, n = 300", lambda g: _cut(g, lambda u: 1.0 * (u < 0.3)), "x", family="binomial"
    ),
    NullCase(
        "three classes, n = 300",
        lambda g: _cut(g, lambda u: 3 * u // 1),
        "linear(x)",
        family="classes",
    ),
)
