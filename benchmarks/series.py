"""Series and forecasts.

Twelve real series from R packages, chosen before the method was tuned on others. Each is fitted
with a trend and, where it has one, a season, to its first 70%, 80% and 90%, and forecasts the next
tenth. Electricity demand also has its temperature, and a daily shape for working days. mgcv's `gam`
has its defaults.
"""

from collections.abc import Iterator
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks.harness import Row, Table, at_least, at_most, number, timed_r
from benchmarks.peers import MGCV
from benchmarks.real_series import RealSeries, real_series

# Of `RealSeries.forecasts` under release 0.1, in the order of `real_series`.
FIRST_RELEASE = (
    13.19,
    0.1899,
    1940,
    4030,
    141.8,
    0.6178,
    0.08084,
    0.1276,
    2.246,
    0.2913,
    117.8,
    79.49,
)


def run() -> Iterator[Table]:
    yield from _forecasts()


def _mgcv_error(series: RealSeries) -> float:
    errors = []
    for train, test in series.windows():
        frames = {"train": train, "test": test}
        if train["t"].dtype.kind == "M":
            origin = train["t"].min()
            frames = {key: own.assign(t=(own["t"] - origin).dt.days) for key, own in frames.items()}
        report = 'as.vector(predict(fit, test, type = "response"))'
        errors.append(
            timed_r(series.mgcv, frames, setup=MGCV, report=report, runs=1).value - test["y"]
        )
    return float(np.sqrt(np.mean(np.square(errors))))


def _forecasts() -> Iterator[Table]:
    errors, coverages, against_first = [], [], []
    for series, first in zip(real_series(), FIRST_RELEASE, strict=True):
        (ours, coverage), theirs = series.forecasts(), _mgcv_error(series)
        errors.append(Row(series.name, number(ours), number(theirs), ours / theirs))
        against_first.append(ours / first)
        if coverage is not None:
            coverages.append(Row(series.name, figure=coverage))
    mean = geometric_mean(row.figure for row in errors if row.figure)
    errors += [
        Row("geometric mean", figure=mean, target=at_most(1)),
        Row("against release 0.1", figure=geometric_mean(against_first), target=at_most(0.8)),
        Row("the same, without electricity demand", figure=geometric_mean(against_first[1:])),
    ]
    yield Table("Root mean squared error of forecasts", errors, peer="mgcv", figure="ratio")
    mean = fmean(row.figure for row in coverages if row.figure is not None)
    coverages.append(Row("mean", figure=mean, target=at_least(0.85)))
    yield Table("95% prediction intervals", coverages, figure="coverage", digits=2)
