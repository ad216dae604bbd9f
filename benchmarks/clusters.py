"""Clustered rows.

Each real table, from R's packages, is cut into four parts of whole clusters, and each part is
predicted from the other three. An error is the held-out squared error over that of a constant;
counts are compared as log(1 + count). mgcv's `gam` has REML, and takes no account of the clusters.
The first ten tables and the simulation were watched while the method was chosen; the last four
were not.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import ssanova
from benchmarks.harness import Row, Table, at_most, between, number, r_data, timed, timed_r
from benchmarks.peers import MGCV, Split

PARTS, RUNS = 4, 10
# The data, the clusters' columns, the formula and the family.
TABLES = [
    ("dplyr::storms", "name year", "wind ~ thinplate(long, lat)*year", "gaussian"),
    ("datasets::ChickWeight", "Chick", "weight ~ Time + nominal(Diet)", "gaussian"),
    ("nlme::MathAchieve", "School", "MathAch ~ SES*MEANSES", "gaussian"),
    ("survival::pbcseq", "id", "albumin ~ age*day", "gaussian"),
    ("survival::pbcseq", "id", "hepato ~ age + day + albumin", "binomial"),
    ("gapminder::gapminder", "country", "lifeExp ~ log(pop)*log(gdpPercap) + year", "gaussian"),
    ("MASS::epil", "subject", "y ~ lbase + age", "poisson"),
    ("wooldridge::wagepan", "nr", "lwage ~ educ*exper + hours", "gaussian"),
    ("AER::Fatalities", "state", "fatal ~ log(pop) + beertax + income + unemp", "poisson"),
    ("plm::Grunfeld", "firm", "inv ~ value + capital", "gaussian"),
    ("AER::Guns", "state", "violent ~ income + afam + log(density) + year", "gaussian"),
    ("plm::Produc", "state", "unemp ~ log(gsp)*log(emp) + year", "gaussian"),
    ("lme4::grouseticks", "BROOD", "TICKS ~ HEIGHT + nominal(YEAR)", "poisson"),
    ("lme4::VerbAgg", "id", "r2 ~ Anger + nominal(btype)", "binomial"),
]
# Of `RealClusters.error` under release 0.1, with `cluster`, in the order of the tables.
FIRST_RELEASE = [
    *(1.536, 0.2855, 0.8271, 0.9571, 0.938, 0.3204, 0.7908),
    *(0.8271, 0.3103, 0.9906, 55.32, 0.8817, 0.5701, 0.9399),
]
# The clusters, their size, and their share of the noise's variance.
SIMULATED = [(8, 100, 0.5), (30, 30, 0.5), (30, 30, 0.9), (200, 5, 0.5), (50, 20, 0), (6, 100, 0)]
WAYS: list[dict[str, Any]] = [{}, {"cluster": "g", "criterion": "cv"}, {"cluster": "g"}]
NULL_RUNS = 1000
# The term tested, the clusters, how many are treated, and the deviation of their log sizes.
NULL_CASES = {
    "a slope between 8 clusters": ("linear(z)", 8, 0, 0),
    "a slope between 20 unequal clusters": ("linear(z)", 20, 0, 1),
    "a slope between 200 unequal clusters": ("linear(z)", 200, 0, 1),
    "a curve between 10 clusters": ("z", 10, 0, 0),
    "a treatment of 4 clusters in 8": ("treated", 8, 4, 0),
    "a treatment of 1 cluster in 20": ("treated", 20, 1, 0),
    "a treatment of 2 clusters in 20": ("treated", 20, 2, 0),
    "a treatment of 4 clusters in 40": ("treated", 40, 4, 0),
}
HEADINGS = 'no `cluster` | `cluster`, "cv" | `cluster`'


@dataclass(frozen=True)
class RealClusters:
    source: str
    cluster: str
    formula: str
    family: str

    @property
    def response(self) -> str:
        return self.formula.split()[0]

    @cached_property
    def splits(self) -> list[Split]:
        frame = r_data(*self.source.split("::"))
        frame = frame.assign(g=frame.groupby(self.cluster.split()).ngroup())
        frame = frame[["g", *(name for name in frame if name in re.findall(r"\w+", self.formula))]]
        frame = frame.dropna()
        if self.family == "binomial":
            frame[self.response] = pd.factorize(frame[self.response], sort=True)[0]
        return [(frame[frame.g % PARTS != k], frame[frame.g % PARTS == k]) for k in range(PARTS)]

    def error(self, **options: Any) -> float:
        fits = (
            (ssanova.regression(self.formula, train, family=self.family, **options), test)
            for train, test in self.splits
        )
        return self._relative([fit.predict(test) for fit, test in fits])

    def error_of_mgcv(self) -> float:
        frames = {}
        for k, (train, test) in enumerate(self.splits):
            frames[f"train{k}"], frames[f"test{k}"] = train, test
        terms = " + ".join(map(_in_mgcv, self.formula.split(" ~ ")[1].split(" + ")))
        job = f"""lapply(0:{PARTS - 1}, function(k) as.vector(predict(
            gam({self.response} ~ {terms}, {self.family}, get(paste0("train", k)), method = "REML"),
            get(paste0("test", k)), type = "response")))"""
        return self._relative(timed_r(job, frames, setup=MGCV, report="fit", runs=1).value)

    def _relative(self, predictions: list[Any]) -> float:
        scale = np.log1p if self.family == "poisson" else np.asarray
        sums = np.zeros(2)
        for (train, test), own in zip(self.splits, predictions, strict=True):
            guesses = (np.asarray(own, float), train[self.response].mean())
            sums += [np.sum((scale(each) - scale(test[self.response])) ** 2) for each in guesses]
        return float(sums[0] / sums[1])


def run() -> Iterator[Table]:
    # Without `cluster`, the storms' surface runs to the cap of its rank.
    warnings.filterwarnings("ignore", "the rank reached its cap")
    rows, errors = [], []
    for table, first in zip((RealClusters(*each) for each in TABLES), FIRST_RELEASE, strict=True):
        errors.append([*(table.error(**way) for way in WAYS), first, table.error_of_mgcv()])
        rows.append(_row(f"{table.source}, {table.response}", errors[-1]))
    means = [geometric_mean(column) for column in zip(*errors, strict=True)]
    rows.append(_row("geometric mean", means, means[2] / min(means[3:])))
    peers, figure = "release 0.1 | mgcv", "over the better peer's"
    yield Table("Error on new clusters", rows, ours=HEADINGS, peer=peers, figure=figure)

    rows = []
    for case in SIMULATED:
        own = [geometric_mean(_distance(*case, seed, way) for seed in range(RUNS)) for way in WAYS]
        rows.append(_row("{} clusters of {}, correlation {}".format(*case), own))
    note = (
        f"Squared distance from the truth, in geometric mean over {RUNS} samples. Two of the four "
        "variables belong to the cluster. With six clusters, their signal passes for noise."
    )
    yield Table("Simulated clusters", rows, note, ours=HEADINGS)

    rows = [
        Row(name, "", number(_size(*case, strata="one")), _size(*case), between(3, 7.5))
        for name, case in NULL_CASES.items()
    ]
    note = (
        f"Percentages of {NULL_RUNS:,} simulated samples, whose clusters have about 20 rows, and "
        "half of the noise's variance. Two clusters say so little of their own variance that "
        "their test is timid."
    )
    peer = "as a survey"
    yield Table("Size of 5% tests", rows, note, peer=peer, figure="with `cluster` alone", digits=2)

    frame = _simulated(2000, 25, 0.02, 0).assign(w=lambda d: 1 + d.x, kind=lambda d: d.y // 1.5)
    frame["kind"], rows = frame["kind"].clip(-1, 1), []
    for model, response in ((ssanova.regression, "y"), (ssanova.polychotomous, "kind")):
        formula = f"{response} ~ z + noise + t*x"
        plain, survey = (
            timed(lambda: model(formula, frame, **options))  # noqa: B023
            for options in ({}, {"weights": "w", "cluster": "g"})
        )
        ratio = survey.seconds / plain.seconds
        rows.append(Row(model.__name__, str(survey), str(plain), ratio, at_most(2)))
    note = "Weights alone double the Hessian's cost."
    title, ours = "A simulated survey of 50,000 rows", "with `weights` and `cluster`"
    yield Table(title, rows, note, ours=ours, peer="without", figure="ratio")


def _size(term: str, n_clusters: int, n_treated: int, spread: float, **options: Any) -> float:
    def rejects(seed: int) -> bool:
        generator = np.random.default_rng(seed)
        sizes = 20 * generator.lognormal(-(spread**2) / 2, spread, n_clusters)
        g = np.arange(n_clusters).repeat(np.ceil(sizes).astype(int))
        level, z = generator.normal(size=(2, n_clusters))[:, g]
        y = level + generator.normal(size=len(g))
        rows = pd.DataFrame({"g": g, "z": z, "treated": g < n_treated, "one": 1, "y": y})
        fit = ssanova.regression(f"y ~ {term}", rows, cluster="g", **options)
        return bool(fit.anova()["p_value"][0] < 0.05)

    return 100 * float(np.mean([*map(rejects, range(NULL_RUNS))]))


def _row(case: str, errors: list[float], ratio: float | None = None) -> Row:
    ours, peers = (" | ".join(map(number, own)) for own in (errors[:3], errors[3:]))
    return Row(case, ours, peers, ratio, at_most(1) if ratio else None)


def _in_mgcv(term: str) -> str:
    if term.startswith("nominal"):
        return term.replace("nominal", "factor")
    if term.startswith("thinplate"):
        return f"te({term.removeprefix('thinplate(').replace(')*', ', ')}, d = c(2, 1))"
    return f"te({term.replace('*', ', ')})" if "*" in term else f"s({term})"


def _simulated(n_clusters: int, size: int, share: float, seed: int) -> pd.DataFrame:
    """Clusters differ in level, and in their curves along `t`. The truth is `f`."""
    generator, n = np.random.default_rng(seed), n_clusters * size
    g = np.repeat(np.arange(n_clusters), size)
    (z, noise), (t, x) = generator.random((2, n_clusters))[:, g], generator.random((2, n))
    level, *waves = generator.normal(size=(7, n_clusters))[:, g]
    curve = sum(own * np.cos(np.pi * j * t) for j, own in enumerate(waves, 1)) / np.sqrt(3)
    f = np.sin(5 * z) + 0.7 * np.sin(6 * t) + 0.5 * np.sin(12 * x)
    y = f + np.sqrt(share / 2) * (level + curve) + np.sqrt(1 - share) * generator.normal(size=n)
    return pd.DataFrame({"g": g, "z": z, "noise": noise, "t": t, "x": x, "f": f, "y": y})


def _distance(n_clusters: int, size: int, share: float, seed: int, way: dict[str, Any]) -> float:
    """At new rows within the range of the clusters' variables."""
    train, new = _simulated(n_clusters, size, share, seed), _simulated(1000, 1, 0, RUNS)
    for name in ("z", "noise"):
        new = new[new[name].between(train[name].min(), train[name].max())]
    fit = ssanova.regression("y ~ z + noise + t + x", train, **way)
    return float(np.mean((fit.predict(new) - new.f) ** 2))
