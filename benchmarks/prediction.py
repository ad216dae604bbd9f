"""Prediction.

`predict_proba` of the four-class mortality model on a simulated cohort. The peer is a scikit-learn
`Pipeline` of `SplineTransformer` and `LogisticRegression`, fitted to and given the same frames. It
has no interaction.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import ssanova
from benchmarks.cohorts import MORTALITY, simulate
from benchmarks.harness import Row, Table, Timing, at_most, timed

# Rows, calls in one timing, and the most that ssanova may take as a multiple of the peer's time.
CASES = ((1, 200, 3), (1_000_000, 1, 1))


def run() -> Iterator[Table]:
    predictors = list(MORTALITY.mains)
    train, _ = simulate(5_000, seed=1)
    fit = ssanova.polychotomous(MORTALITY.formula, train)
    pipeline = make_pipeline(SplineTransformer(), LogisticRegression(max_iter=1_000))
    pipeline.fit(train[predictors], train[MORTALITY.response])
    rows = []
    for n, calls, target in CASES:
        new = simulate(n, seed=2)[0][predictors]
        ours, peer = _per_call(fit, new, calls), _per_call(pipeline, new, calls)
        ratio = ours.seconds / peer.seconds
        rows.append(Row(f"n = {n:,}", str(ours), str(peer), ratio, at_most(target)))
    yield Table("Time of one call", rows, peer="scikit-learn", figure="times as long")


def _per_call(model: Any, new: pd.DataFrame, calls: int) -> Timing:
    return Timing(timed(lambda: [model.predict_proba(new) for _ in range(calls)]).seconds / calls)
