"""Tune, solve, and raise ranks for as long as that pays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Description, Ranks
from ssanova.design.subspaces import data_of
from ssanova.errors import ConvergenceWarning, warn
from ssanova.kernels.gaussian import GAUSSIAN
from ssanova.kernels.linear import LINEAR
from ssanova.progress import Report, silent
from ssanova.svm.design import MachineDesign, lay_out
from ssanova.svm.fitting import MachineEstimate, fit_machine
from ssanova.svm.growth import MOST_RANK, higher_ranks
from ssanova.svm.machine import Key
from ssanova.svm.rows import DistinctRows
from ssanova.svm.sample import Hyperparameters
from ssanova.svm.solution import ACCEPTED_GAP
from ssanova.svm.trials import CriterionChoice, Trial
from ssanova.svm.tune import MachineSearch, SearchOutcome
from ssanova.tuning.folds import N_FOLDS
from ssanova.tuning.record import Tuning

# Any machine would like a sharper step at its boundary; higher ranks must gain more than that does.
_LEAST_GAIN = 0.03
_LEAST_ROUGH_GAIN = 0.01  # with one λ for all; without it the rest of their search is spared
_DESCRIPTIONS = {
    "gacv": "ramp loss with each row left out, by exact perturbation on the margin set",
    "gacv-classic": "the GACV of Lee, Lin and Wahba",
    "cv": f"ramp loss with rows left out in {N_FOLDS} stratified folds",
    "user": "the user's function of a fit",
}


@dataclass(frozen=True)
class MachineOptions:
    criterion: str | Callable[[MachineEstimate], float]
    ranks: Ranks | None  # if fixed
    select: bool
    seed: int
    report: Report
    lambdas: Callable[[Sequence[Key]], FloatArray] | None = None  # if fixed, by component
    sigmas: Mapping[str, float] = field(default_factory=dict)  # those fixed, by factor


@dataclass(frozen=True)
class _TunedDesign:
    layout: MachineDesign
    tuned: SearchOutcome
    path: list[tuple[Hyperparameters, float]]


def train(
    description: Description, rows: DistinctRows, request: MachineOptions
) -> tuple[MachineEstimate, Tuning]:
    ranks = request.ranks or {}
    layout = lay_out(description, ranks, request.sigmas)
    layout.check_room(len(rows.problem))
    for factor in description.schema.formula.factors:
        if factor.kernel in (LINEAR, GAUSSIAN):  # here both are penalized in deviations
            data_of(factor, description).check_standardisable()
    search = _search(layout, rows, request)
    if shared := _shared_sigmas(search):
        search = _search(lay_out(description, ranks, {**request.sigmas, **shared}), rows, request)
    while True:
        fitted = fit_machine(search.layout, rows, search.tuned.best.setting, request.report)
        if request.ranks is not None or not (richer := _richer(search, fitted, rows, request)):
            break
        search = richer
    _warn_of_limits(fitted, search.layout.raised if request.ranks is None else {})
    return fitted, _record(search, fitted, rows, request)


def _richer(
    search: _TunedDesign, fitted: MachineEstimate, rows: DistinctRows, request: MachineOptions
) -> _TunedDesign | None:
    """The search at higher ranks, if some are wanted and prove their worth."""
    layout, tuned = search.layout, search.tuned
    if not (wanted := higher_ranks(layout, rows, fitted.solution.duals)):
        return None
    layout = lay_out(layout.description, {**layout.raised, **wanted}, layout.sigmas)
    if not layout.has_room(len(rows.problem)):
        return None
    to_beat = tuned.rough_value - _LEAST_ROUGH_GAIN * abs(tuned.rough_value)
    richer = _search(layout, rows, request, to_beat)
    gain = tuned.best.value - richer.tuned.best.value
    is_better = richer.tuned.rough_value <= to_beat and gain > _LEAST_GAIN * abs(tuned.best.value)
    return richer if is_better else None


def _search(
    layout: MachineDesign, rows: DistinctRows, request: MachineOptions, to_beat: float = np.inf
) -> _TunedDesign:
    path = []

    def record(trial: Trial) -> None:
        path.append((trial.setting, trial.value))
        request.report(f"tuning, criterion {trial.value:.4g}")

    def by_user(setting: Hyperparameters) -> float:
        assert callable(request.criterion)
        return request.criterion(fit_machine(layout, rows, setting, silent))

    criterion: CriterionChoice = by_user if callable(request.criterion) else request.criterion
    tuner = MachineSearch(layout, rows, criterion, np.random.default_rng(request.seed), record)
    if request.lambdas is None:
        return _TunedDesign(layout, tuner.tune(request.select, to_beat), path)
    multipliers = 1 / (2 * rows.problem.counts.sum() * request.lambdas(layout.keys))
    return _TunedDesign(layout, tuner.tune_widths(multipliers), path)


def _shared_sigmas(search: _TunedDesign) -> dict[str, float]:
    """The tuned widths of Gaussian main effects whose factor is also in an interaction."""
    layout = search.layout
    in_products = {marginal.factor for marginal in layout.design.marginals}
    widths = zip(
        layout.gaussians, layout.given_sigmas, search.tuned.best.setting.sigmas, strict=True
    )
    return {
        f.label: float(sigma)
        for f, given, sigma in widths
        if f.label in in_products and np.isnan(given)
    }


def _warn_of_limits(fitted: MachineEstimate, raised: Mapping[Key, int]) -> None:
    if fitted.solution.gap > ACCEPTED_GAP:
        warn(
            f"the solver stopped after {fitted.solution.iterations:,} iterations at a duality gap "
            f"of {fitted.solution.gap:.1e}, above {ACCEPTED_GAP:.0e}; try a larger λ",
            ConvergenceWarning,
        )
    if capped := [term for (term, _), rank in raised.items() if rank >= MOST_RANK]:
        warn(
            f"{', '.join(dict.fromkeys(capped))} reached the limit of {MOST_RANK} features, so the "
            "boundary may be smoother than the data support; try a gaussian() or periodic() term",
            ConvergenceWarning,
        )


def _record(
    search: _TunedDesign, fitted: MachineEstimate, rows: DistinctRows, request: MachineOptions
) -> Tuning:
    layout, judge = search.layout, search.tuned.judge
    name, used = (c if isinstance(c, str) else "user" for c in (request.criterion, judge.criterion))
    description = _DESCRIPTIONS[used]
    if used != "user" and len(judge.sample) < len(rows.problem):
        description += f", on a stratified sample of {len(judge.sample):,} rows"
    n = rows.problem.counts.sum()
    with np.errstate(divide="ignore"):
        points = [
            np.r_[1 / (2 * n * judge.sample.multipliers(setting)), setting.sigmas]
            for setting, _ in search.path
        ]
    return Tuning(
        criterion=name,
        description=description,
        value=search.tuned.best.value,
        converged=fitted.solution.gap <= ACCEPTED_GAP,
        evaluations=len(points) if len(points) > 1 else 0,
        names=(
            *(f"λ {term} {component}" for term, component in layout.keys),
            *(f"σ {factor.label}" for factor in layout.gaussians),
        ),
        points=np.array(points),
        values=np.array([value for _, value in search.path]),
    )
