"""Speed of the polychotomous model.

Four classes, `outcome ~ age + hba1c + sbp + hba1c:sbp`. mgcv fits
`s(age) + s(hba1c) + s(sbp) + ti(hba1c, sbp)` in each logit with `multinom(K = 3)`, the largest
class as its baseline; `optimizer = "efs"` is its fastest setting. gss fits the same terms, each
crossed with the outcome, by `ssllrm`.
"""

from collections.abc import Iterator

import pandas as pd

import ssanova
from benchmarks import peers
from benchmarks.cohorts import MORTALITY, simulate
from benchmarks.harness import Table, Timing, at_least, real_data, speed_row, timed, timed_r

TARGETS = {700: 10, 5_000: 10, 100_000: 30}
EFS_LIMIT = 120
SLOW_LIMIT = 240


def run() -> Iterator[Table]:
    rows = []
    for n, target in TARGETS.items():
        frame, _ = simulate(n, seed=1)
        peer = peers.time_mgcv_classes(MORTALITY, frame, EFS_LIMIT)
        rows.append(speed_row(f"n = {n:,}", _ours(frame), peer, at_least(target)))
    yield Table("Simulated cohorts", rows, peer="mgcv, efs")

    frame = real_data("nhanes_mortality")[[*MORTALITY.mains, MORTALITY.response]]
    ours = _ours(frame)
    efs = peers.time_mgcv_classes(MORTALITY, frame, EFS_LIMIT)
    default = peers.time_mgcv_classes(MORTALITY, frame, SLOW_LIMIT, 'c("outer", "newton")')
    ssllrm = f"ssllrm(~ ({' + '.join(MORTALITY.terms)}) * outcome, ~ outcome, data = train)"
    gss = timed_r(ssllrm, {"train": frame}, setup=peers.GSS, limit=SLOW_LIMIT)
    rows = [
        speed_row("mgcv, efs", ours, efs, at_least(30)),
        speed_row("mgcv, default optimizer", ours, default),
        speed_row("gss", ours, gss),
    ]
    yield Table(f"NHANES, {len(frame):,} people", rows)


def _ours(frame: pd.DataFrame) -> Timing:
    return timed(lambda: ssanova.polychotomous(MORTALITY.formula, frame))
