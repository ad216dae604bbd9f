"""Coverage of intervals, and size of tests.

Each case is 500 simulated cohorts of 2,000 people in four classes, fitted with the defaults as
`outcome ~ age + hba1c * sbp + noise`. The rare classes are 1.5%, 4.5% and 10% of a cohort. `noise`
and the interaction are absent from the truth. Curves are judged on the default grid, which runs to
the last row of each tail, and averaged over the three variables and three logits. Figures are
percentages; a rate near 5% has a standard error of 1.

Each regression is 200 simulated samples, judged at its own rows; noise has unit variance, and the
numbers are uniform unless it is said otherwise. The peer is `gam` by REML, with `k = 14` and
`unconditional = TRUE`. Widths are means on the link's scale. A ridge has normal columns with equal
slopes, and is judged at new rows. The tables of noise are fitted as `y ~ .`, and each rate is of
1,800 tests or more.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import ssanova
from benchmarks.cohorts import CLASSES, TRUTHS, Truth, simulate, true_logits
from benchmarks.harness import Grid, at_least, between, timed_r
from ssanova.arrays import FloatArray

RUNS = 500
PEOPLE = 2_000
JUDGED_PEOPLE = 200
PRESENT = ["age", "hba1c", "sbp"]
ABSENT = {"noise": "absent main effect", "hba1c:sbp": "absent interaction"}
CASES = [("strongly nonlinear", "common"), ("strongly nonlinear", "rare"), ("linear", "rare")]
TARGETS = {
    "intervals cover the curves": between(93, 98),
    "intervals cover the probabilities": between(93, 98),
    "bands hold a whole curve": at_least(92),
    **{f"intervals cover an {name}": at_least(93) for name in ABSENT.values()},
    **{f"an {name} is rejected": between(2, 8) for name in ABSENT.values()},
}
CURVE_RUNS, NOISE_TESTS, COVERS = 200, 1800, between(93, 97)


def _four_curves(x: FloatArray) -> FloatArray:
    """Of Gu and Wahba. The fourth is zero."""
    peaks = 0.2 * x[2] ** 11 * (10 * (1 - x[2])) ** 6 + 1e4 * x[2] ** 3 * (1 - x[2]) ** 10
    return np.asarray(2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1]) + peaks - 7.8)


def _faint_wave(x: FloatArray) -> FloatArray:
    return np.asarray(0.3 * np.sin(12 * x[0]))


class Case(NamedTuple):
    n: int
    truth: Callable[[FloatArray], FloatArray]
    width: int = 1
    family: str = "gaussian"
    draw: str = "random"  # a method of NumPy's generator
    terms: str = "."

    def sample(self, seed: int) -> tuple[pd.DataFrame, FloatArray]:
        rng = np.random.default_rng([seed, self.n, 1])
        x = getattr(rng, self.draw)(size=(self.width, self.n))
        f, is_binary = self.truth(x), self.family == "binomial"
        y = 1.0 * (rng.logistic(size=self.n) < f) if is_binary else f + rng.normal(size=self.n)
        return pd.DataFrame(x.T).add_prefix("x").assign(y=y), f

    def fit(self, rows: pd.DataFrame) -> Any:
        return ssanova.regression(f"y ~ {self.terms}", rows, family=self.family)


CURVES = {
    "a line, 200 rows": Case(200, lambda x: x[0]),
    "sin 6x, 200 rows": Case(200, lambda x: np.sin(6 * x[0])),
    "2(x − ½)², 200 rows": Case(200, lambda x: 2 * (x[0] - 0.5) ** 2),
    "log x, 300 rows": Case(300, lambda x: np.log(x[0])),
    "2 log(x + 0.001), 2,000 rows": Case(2000, lambda x: 2 * np.log(x[0] + 1e-3)),
    "1 + log x, 1,000 binary rows": Case(1000, lambda x: 1 + np.log(x[0]), family="binomial"),
    "the log of a lognormal, 500 rows": Case(500, lambda x: np.log(x[0]), draw="lognormal"),
    "a kink, 400 rows": Case(400, lambda x: 4 * (x[0] - 0.6).clip(0)),
    "a narrow peak, 400 rows": Case(400, lambda x: 2 * np.exp(-200 * (x[0] - 0.4) ** 2)),
    "a faint wave, 200 rows": Case(200, _faint_wave),
    "three curves in 4 columns, 400 rows": Case(400, lambda x: _four_curves(x) / 2, 4),
    "three curves in 10 columns, 400 rows": Case(400, lambda x: _four_curves(x) / 2, 10),
    "tanh(a + b) of normals as `a*b`, 700 rows": Case(
        700, lambda x: np.tanh(x[0] + x[1]), 2, draw="normal", terms="x0*x1"
    ),
    **{
        f"`ridge` of 520 columns, 150 {kind}rows": Case(
            150, lambda x: x.sum(axis=0) / 12, 520, family, "normal", "ridge(.)"
        )
        for kind, family in [("", "gaussian"), ("binary ", "binomial")]
    },
}
HIDDEN_WAVE = Case(200, lambda x: _faint_wave(x) + x[1] + np.sin(3 * x[2]), 4)
PEERS_WIDEST = 4  # columns; it is slow with more
SHAPES = [(100, 90), (30, 20), (300, 10)]
RESPONSES = {"a number": 0, "two classes": 2, "three classes": 3}

# The family, and responses of no effect in a generator's method and its arguments.
HEAVY_TAILS = {
    "t₃ noise": ("gaussian", "standard_t", 3),
    "lognormal noise": ("gaussian", "lognormal", 0, 1),
    "gamma of shape ½": ("gamma", "gamma", 0.5, 1),
    "overdispersed counts": ("poisson", "negative_binomial", 0.3, 0.1),
    "10% events": ("binomial", "binomial", 1, 0.1),
}
LONE_ROWS = {"36 of 40 levels have one row": "level", "a curve in a lognormal": "skewed"}


def run() -> Iterator[Grid]:
    grid = Grid("Four classes")
    for number, (shape, classes) in enumerate(CASES, start=1):
        found = defaultdict(list)
        for seed in range(100_000 * number, 100_000 * number + RUNS):
            for name, share in _judge(seed, TRUTHS[shape], classes).items():
                found[name].append(share)
        for name, target in TARGETS.items():
            grid.put(name, f"{shape}, {classes} classes", 100 * fmean(found[name]), target)
    yield grid
    grid = Grid("Pure noise is significant at 5%")
    for (n, width), (name, k) in product(SHAPES, RESPONSES.items()):
        grid.put(f"{n} rows, {width} columns", name, _rejected(n, width, k), between(3, 7.5))
    yield grid
    grid = Grid("Noise with heavy tails is significant at 5%, in 1,000 samples of 400 rows")
    for (name, noise), (design, term) in product(HEAVY_TAILS.items(), LONE_ROWS.items()):
        grid.put(name, design, _rejected_by_outliers(term, *noise), between(3, 7.5))
    yield grid
    grid = Grid("Regressions: intervals cover the mean")
    for name, case in CURVES.items():
        share, mean_width = _ours(case)
        grid.put(name, "ssanova", 100 * share, COVERS)
        if case.terms == "." and case.width <= PEERS_WIDEST:
            peers_share, peers_width = _peers(case)
            grid.put(name, "mgcv", 100 * peers_share)
            grid.put(name, "width over mgcv's", mean_width / peers_width)
    grid.put("the faint wave's own curve, in 4 columns", "ssanova", _hidden_wave(), COVERS)
    yield grid


def _ours(case: Case) -> tuple[float, float]:
    """The share of the truth that is covered, and the mean width."""
    shares, widths = [], []
    for seed in range(CURVE_RUNS):
        rows, f = case.sample(seed)
        fit = case.fit(rows)
        if case.width > case.n:
            rows, f = case.sample(CURVE_RUNS + seed)
        with warnings.catch_warnings(action="ignore"):  # of new rows outside the training range
            limits = fit.intervals(rows, scale="link")
        shares.append(((limits["lower"] <= f) & (f <= limits["upper"])).mean())
        widths.append((limits["upper"] - limits["lower"]).mean())
    return fmean(shares), fmean(widths)


def _peers(case: Case) -> list[float]:
    samples = map(case.sample, range(CURVE_RUNS))
    every = pd.concat(rows.assign(truth=f, run=run) for run, (rows, f) in enumerate(samples))
    terms = " + ".join(f"s(x{j}, k = 14)" for j in range(case.width))
    job = f"""rowMeans(sapply(split(every, every$run), function(d) {{
        g <- gam(y ~ {terms}, {case.family}, d, method = "REML")
        p <- predict(g, se.fit = TRUE, unconditional = TRUE)
        half <- qnorm(0.975) * p$se.fit
        c(mean(abs(p$fit - d$truth) <= half), 2 * mean(half))
    }}))"""
    return list(timed_r(job, {"every": every}, setup="library(mgcv)", report="fit", runs=1).value)


def _hidden_wave() -> float:
    shares = []
    for seed in range(CURVE_RUNS):
        rows = HIDDEN_WAVE.sample(seed)[0]
        part = HIDDEN_WAVE.fit(rows).components().query("term == 'x0'")
        truth, of_rows = (_faint_wave(each[["x0"]].to_numpy().T) for each in (part, rows))
        truth -= of_rows.mean()
        shares.append(((part["lower"] <= truth) & (truth <= part["upper"])).mean())
    return 100 * fmean(shares)


def _rejected(n: int, width: int, n_classes: int) -> float:
    found: list[float] = []
    for seed in range(-(-NOISE_TESTS // width)):
        rng = np.random.default_rng([seed, n, 2])
        rows = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x")
        rows["y"] = rng.integers(0, n_classes, n) if n_classes else rng.normal(size=n)
        fit = (ssanova.polychotomous if n_classes else ssanova.regression)("y ~ .", rows)
        found += fit.anova()["p_value"].tolist()
    return 100 * float(np.mean(np.less(found, 0.05)))


def _rejected_by_outliers(term: str, family: str, method: str, *arguments: float) -> float:
    found = []
    for seed in range(1000):
        rng = np.random.default_rng([seed, 3])
        levels = pd.Categorical(np.append(np.arange(40), rng.integers(0, 4, 360)))
        y = getattr(rng, method)(*arguments, 400)
        rows = pd.DataFrame({"level": levels, "skewed": rng.lognormal(size=400), "y": y})
        found.append(ssanova.regression(f"y ~ {term}", rows, family=family).anova()["p_value"][0])
    return 100 * float(np.mean(np.less(found, 0.05)))


def _judge(seed: int, truth: Truth, classes: str) -> dict[str, float]:
    people, probabilities = simulate(PEOPLE, seed, truth, classes)
    people["noise"] = np.random.default_rng([seed, 1]).normal(people["age"] / 40)
    fit = ssanova.polychotomous("outcome ~ age + hba1c * sbp + noise", people, reference=CLASSES[0])
    parts = dict(list(fit.components(simultaneous=True).groupby("term")))
    true = {name: _true_curves(people, truth, name, parts[name]) for name in PRESENT}
    covered, held = {}, []
    for term, part in parts.items():
        errors = (part["estimate"] - true.get(term, 0)).abs()
        covered[term] = float((errors <= ndtri(0.975) * part["se"]).mean())
        if term in PRESENT:
            held += (
                (errors <= part["upper"] - part["estimate"]).groupby(part["class"]).all().tolist()
            )
    intervals = fit.intervals(people[:JUDGED_PEOPLE])
    actual = probabilities[:JUDGED_PEOPLE].to_numpy().ravel()
    p_values = fit.anova().set_index("term")["p_value"]
    figures = [
        fmean(covered[name] for name in PRESENT),
        float(((intervals["lower"] <= actual) & (actual <= intervals["upper"])).mean()),
        fmean(held),
        *(covered[term] for term in ABSENT),
        *(float(p_values[term] < 0.05) for term in ABSENT),
    ]
    return dict(zip(TARGETS, figures, strict=True))


def _true_curves(people: pd.DataFrame, truth: Truth, name: str, part: pd.DataFrame) -> FloatArray:
    """An additive truth along one variable, centred over the cohort, logit after logit."""
    grid = part[name].to_numpy()[: len(part) // (len(CLASSES) - 1)]
    along = dict.fromkeys(PRESENT, 0.0) | {name: np.concatenate([grid, people[name]])}
    curves, of_people = np.split(true_logits(pd.DataFrame(along), truth)[:, 1:], [len(grid)])
    return np.ravel((curves - of_people.mean(axis=0)).T)
