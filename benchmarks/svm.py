"""Multicategory SVM.

The peer is scikit-learn's `GridSearchCV` over a standardised `SVC`: C in {¼, 1, 4, 16, 64}, γ·d in
{1/16, ¼, 1, 4, 16} and five shuffled folds. `msvm` fits `gaussian(.)` with its defaults. Times are
CPU seconds on one thread, tuning included.
"""

from collections.abc import Iterator

import clarabel
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import ssanova
from benchmarks.harness import (
    Row,
    Table,
    Timing,
    at_least,
    at_most,
    peak_memory,
    real_data,
    speed_row,
    timed,
)

SPLITS = 10
SPLINES = "y ~ a + b + c"


def grid_search(train: pd.DataFrame) -> GridSearchCV:
    inputs = train.drop(columns="y")
    grid = {
        "svc__C": 4.0 ** np.arange(-1, 4),
        "svc__gamma": 4.0 ** np.arange(-2, 3) / inputs.shape[1],
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds).fit(
        inputs, train["y"]
    )


def contest(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Our seconds and the peer's, then our percentage of errors and the peer's."""
    ours = timed(lambda: ssanova.msvm("y ~ gaussian(.)", train), runs=1)
    peer = timed(lambda: grid_search(train), runs=1)
    inputs = test.drop(columns="y")
    errors = [100 * np.mean(side.value.predict(inputs) != test["y"]) for side in (ours, peer)]
    return [ours.seconds, peer.seconds, *errors]


def landsat() -> Iterator[Table]:
    parts = (ssanova.datasets.landsat(split) for split in ("train", "test"))
    ours, peer, error, peer_error = contest(*(p.rename(columns={"classes": "y"}) for p in parts))
    case = "4,435 rows, 36 variables, 6 classes"
    yield Table("Landsat: time", [speed_row(case, Timing(ours), Timing(peer), at_least(2))])
    row = Row("2,000 test rows", f"{error:.2f}%", f"{peer_error:.2f}%", error, at_most(8.8))
    yield Table("Landsat: error", [row], figure="error, %")


def small_sets() -> Iterator[Table]:
    frames = {
        "vehicle": real_data("vehicle").rename(columns={"Class": "y"}),
        "glass": real_data("glass").rename(columns={"Type": "y"}),
    }
    for name, load in {
        "wine": datasets.load_wine,
        "breast cancer": datasets.load_breast_cancer,
    }.items():
        frames[name] = load(as_frame=True).frame.rename(columns={"target": "y"})
    times, errors = [], []
    for name, frame in frames.items():
        splits = (
            train_test_split(frame, test_size=0.3, stratify=frame["y"], random_state=seed)
            for seed in range(SPLITS)
        )
        ours, peer, error, peer_error = np.mean([contest(*split) for split in splits], axis=0)
        times.append(speed_row(name, Timing(ours), Timing(peer), at_least(1)))
        errors.append(
            Row(name, f"{error:.1f}%", f"{peer_error:.1f}%", error - peer_error, at_most(1))
        )
    note = f"Means over {SPLITS} stratified splits, each holding out 30% of the rows."
    yield Table("Small real sets: time", times, note)
    yield Table("Small real sets: error", errors, figure="difference, points", digits=2)


def simulated(n: int) -> pd.DataFrame:
    """Four classes whose log odds are smooth in three uniform variables."""
    generator = np.random.default_rng(n)
    a, b, c = generator.random((3, n))
    logits = np.array([0 * a, 3 * np.sin(6 * a), 6 * b - 3, 3 * np.cos(5 * c)])
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=0)
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": labels})


def generic_objective(frame: pd.DataFrame, sigma: float, smoothing: float) -> float:
    """Clarabel on the dual, at its default tolerances."""
    points = StandardScaler().fit_transform(frame.drop(columns="y"))
    kernel = np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2))
    n, k = len(frame), frame["y"].nunique()
    classes, rows = np.nonzero(np.arange(k)[:, None] != frame["y"].to_numpy())
    centring = (np.eye(k) - 1 / k)[:, classes]
    quadratic = kernel[np.ix_(rows, rows)] * centring[classes] / (2 * n * smoothing)
    size = len(rows)
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(quadratic)),
        np.full(size, -1 / (k - 1)),
        sparse.vstack([centring[1:], -sparse.eye(size), sparse.eye(size)], format="csc"),
        np.r_[np.zeros(k - 1 + size), np.ones(size)],
        [clarabel.ZeroConeT(k - 1), clarabel.NonnegativeConeT(2 * size)],
        _quiet_settings(),
    ).solve()
    return -solution.obj_val / n


def _quiet_settings() -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    return settings


def fixed_lambda() -> Table:
    frame, sigma, smoothing = simulated(1000), 1.0, 1e-4
    formula = f"y ~ gaussian(., sigma={sigma})"
    ours = timed(lambda: ssanova.msvm(formula, frame, lambdas=smoothing))
    peer = timed(lambda: generic_objective(frame, sigma, smoothing))
    row = speed_row("1,000 simulated rows, 4 classes", ours, peer, at_least(20))
    note = f"The objectives differ by {abs(ours.value.objective / peer.value - 1):.0e}, relatively."
    return Table("One fit at fixed λ", [row], note, peer="Clarabel")


def fit_splines(frame: pd.DataFrame) -> None:
    ssanova.msvm(SPLINES, frame)


def scale() -> Table:
    few, many = simulated(10_000), simulated(100_000)
    small, large = (timed(lambda f=frame: fit_splines(f), runs=1) for frame in (few, many))
    peak = peak_memory(fit_splines, many).peak
    rows = [
        Row(
            "time over that of 10,000 rows",
            f"{large} / {small}",
            "",
            large.seconds / small.seconds,
            at_most(15),
        ),
        Row("peak memory of the process, MB", figure=peak, target=at_most(2000)),
    ]
    return Table(f"100,000 simulated rows, `{SPLINES}`", rows, figure="figure")


def run() -> Iterator[Table]:
    yield from landsat()
    yield fixed_lambda()
    yield scale()
    yield from small_sets()
