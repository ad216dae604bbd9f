"""Competing risks.

On NHANES, `cause ~ age + hba1c + sbp + hba1c:sbp` with four causes over all follow-up. mgcv fits
`s(age) + s(hba1c) + s(sbp) + ti(hba1c, sbp)` with `cox.ph` for each cause, and Breslow's baseline
hazards turn the four fits into cumulative incidences. Both are fitted to three people in four and
scored on the fourth. Nobody is censored before ten years, so the Brier score needs no weights.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import ssanova
from benchmarks import peers
from benchmarks.follow_up import DESIGNS, flchain_causes, simulate
from benchmarks.harness import (
    Row,
    Table,
    at_least,
    at_most,
    between,
    number,
    peak_memory,
    real_data,
    speed_row,
    timed,
    timed_r,
)

MODEL = peers.Model("cause", ("age", "hba1c", "sbp"), (("hba1c", "sbp"),))
CAUSES = ["cancer", "diabetes", "heart", "other"]
TEN_YEARS = 120
MGCV_LIMIT = 120
END = 10.0  # of simulated follow-up
HORIZONS = (0.3, 1, 2.2, 5, 7.7)

_COX = f"""lapply(levels(train$cause)[-1], function(name) {{
    train$event <- as.numeric(train$cause == name)
    gam(months ~ {MODEL.mgcv_terms()}, cox.ph(), train, weights = event)
}})"""
_LINEAR_PREDICTORS = "lapply(list(train, test), function(d) unname(sapply(fit, predict, d)))"


def run() -> Iterator[Table]:
    yield _bias()
    yield _coverage()
    yield _flchain()
    yield from _nhanes()


def _fit_simulated(people: pd.DataFrame) -> ssanova.CompetingRisksFit:
    return ssanova.competing_risks("cause ~ x", people, time="time", entry="entry", censored=0)


def _bias() -> Table:
    rows = []
    for name in DESIGNS:
        errors = []
        for seed in range(5):
            people, truth = simulate(name, 40_000, seed)
            fit = _fit_simulated(people)
            errors.append(
                [(fit.cumulative_incidence(people, h) - truth(h)).mean() for h in HORIZONS]
            )
        censored, bias = (people["cause"] == 0).mean(), np.abs(np.mean(errors, axis=0)).max()
        rows.append(Row(name, f"{censored:.0%}", figure=float(bias), target=at_most(0.01)))
    note = "Mean predicted risk less the truth, over five cohorts of 40,000: the largest of two "
    note += f"causes and the horizons {', '.join(f'{h:g}' for h in HORIZONS)}."
    return Table("Bias on simulated cohorts", rows, note, "censored", figure="error", digits=2)


def _coverage() -> Table:
    rows = []
    for name in DESIGNS:
        covered = []
        for seed in range(60):
            people, truth = simulate(name, 2000, seed)
            limits = _fit_simulated(people).intervals(people[:100], horizon=2)
            risks = truth(2)[:100].to_numpy().ravel()
            covered.append(((limits["lower"] <= risks) & (risks <= limits["upper"])).mean())
        rows.append(Row(name, figure=float(np.mean(covered)), target=between(0.92, 0.98)))
    note = "Of the risk by time 2, over 100 people in each of 60 simulated cohorts of 2,000."
    return Table("Coverage of 95% intervals", rows, note, figure="coverage")


def _flchain() -> Table:
    people = flchain_causes()
    fit = ssanova.competing_risks("cause ~ 1", people, time="futime", censored=None)
    bins = pd.concat(fit.calibration(people, horizon=days) for days in range(50, 5001, 50))
    gaps = (bins["predicted"] - bins["observed"]).abs().groupby(bins["class"]).max()
    rows = [Row(str(cause), figure=gap, target=at_most(0.01)) for cause, gap in gaps.items()]
    note = "Without predictors, at every 50th day to day 5,000."
    return Table("flchain against Aalen-Johansen", rows, note, figure="largest gap", digits=2)


def _fit_nhanes(people: pd.DataFrame) -> ssanova.CompetingRisksFit:
    return ssanova.competing_risks(MODEL.formula, people, time="months", censored="alive")


def _nhanes() -> Iterator[Table]:
    people = real_data("nhanes_mortality")[[*MODEL.mains, "months", "cause"]]
    cause = people["cause"].fillna("alive")
    people["cause"] = cause.where(cause.isin(["alive", *CAUSES]), "other")
    megabytes = peak_memory(_fit_nhanes, people).peak
    seconds = str(timed(lambda: _fit_nhanes(people)))
    row = Row(f"{len(people):,} people", seconds, figure=megabytes, target=at_most(1000))
    yield Table("NHANES: time and memory", [row], figure="peak MB")

    test = people[::4]
    train = people.drop(test.index)
    ours = timed(lambda: _fit_nhanes(train))
    frames = {"train": train, "test": test}
    peer = timed_r(_COX, frames, setup=peers.MGCV, report=_LINEAR_PREDICTORS, limit=MGCV_LIMIT)
    row = speed_row(f"{len(train):,} people", ours, peer, at_least(2))
    yield Table("NHANES: speed", [row], peer="mgcv, cox.ph")
    if not peer.finished:
        return
    happened = np.equal.outer(test["cause"].to_numpy(), CAUSES)
    happened &= (test[["months"]] <= TEN_YEARS).to_numpy()
    risks = ours.value.cumulative_incidence(test, TEN_YEARS)[CAUSES], _breslow(train, *peer.value)
    scores = pd.DataFrame([np.mean((happened - np.asarray(r)) ** 2, axis=0) for r in risks]).T
    rows = [
        Row(c, number(a, 4), number(b, 4), a / b)
        for c, (a, b) in zip(CAUSES, scores.to_numpy(), strict=True)
    ]
    a, b = scores.sum()
    rows.append(Row("all causes", number(a, 4), number(b, 4), a / b, at_most(1.005)))
    yield Table(
        "NHANES: held-out ten-year Brier score",
        rows,
        "",
        peer="mgcv, cox.ph",
        figure="ratio",
        digits=4,
    )


def _breslow(
    train: pd.DataFrame, fitted: list[list[float]], new: list[list[float]]
) -> pd.DataFrame:
    """Ten-year incidences from each cause's linear predictors, as (people, causes)."""
    months, relative = train["months"].to_numpy(), np.exp(fitted)
    events = np.equal.outer(train["cause"].to_numpy(), CAUSES)
    survival, risks, ratios = np.ones((len(new), 1)), np.zeros(np.shape(new)), np.exp(new)
    for month in range(TEN_YEARS + 1):
        hazards = (
            ratios * events[months == month].sum(axis=0) / relative[months >= month].sum(axis=0)
        )
        total = hazards.sum(axis=1, keepdims=True)
        risks += survival * -np.expm1(-total) * hazards / total.clip(1e-300)
        survival *= np.exp(-total)
    return pd.DataFrame(risks, columns=CAUSES)
