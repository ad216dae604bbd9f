"""Coverage of intervals, and size of tests.

Each case is 500 simulated cohorts of 2,000 people in four classes, fitted with the defaults as
`outcome ~ age + hba1c * sbp + noise`. The rare classes are 1.5%, 4.5% and 10% of a cohort. `noise`
and the interaction are absent from the truth. Curves are judged on the default grid, which runs to
the last row of each tail, and averaged over the three variables and three logits. Figures are
percentages; a rate near 5% has a standard error of 1.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import ndtri

import ssanova
from benchmarks.cohorts import CLASSES, TRUTHS, Truth, simulate, true_logits
from benchmarks.harness import Row, Table, at_least, between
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


def run() -> Iterator[Table]:
    for number, (shape, classes) in enumerate(CASES, start=1):
        found = defaultdict(list)
        for seed in range(100_000 * number, 100_000 * number + RUNS):
            for name, share in _judge(seed, TRUTHS[shape], classes).items():
                found[name].append(share)
        rows = [Row(name, figure=100 * fmean(found[name]), target=t) for name, t in TARGETS.items()]
        yield Table(f"A {shape} truth, {classes} classes", rows, figure="percent")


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
