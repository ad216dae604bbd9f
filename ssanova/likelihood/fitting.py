"""The whole self-tuning fit: λs inside; ranks, Gaussian widths and shape around them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Description, Design, Ranks, build_design
from ssanova.errors import ConvergenceWarning, warn
from ssanova.families import Family
from ssanova.likelihood import nuisance
from ssanova.likelihood.adequacy import is_spurious, shortfalls
from ssanova.likelihood.pilot import pilot_sample
from ssanova.likelihood.solving import (
    LARGE_N,
    DesignFitter,
    FitOptions,
    Specification,
    TunedFit,
    WarmStart,
)
from ssanova.losses import Loss, Observations
from ssanova.tuning.simplex import Point, nelder_mead

# Below this, fitting a pilot sample first costs more than the passes that it saves.
_LEAST_PILOTED_N = 10_000
_LEAST_PILOT, _PILOT_SHARE, _MOST_PILOT = 2500, 1 / 12, 40_000
# A pilot is drawn by value, so it is fair only where most rows have values of their own.
_LEAST_CELLS_A_ROW = 10
# In log-likelihood: a higher rank that gains less is not worth its cost.
_LEAST_GROWTH_GAIN = 2.0
_SIGMA_RANGE = math.log(30)
_MOST_PARAMETER_ROUNDS = 10


def fit_likelihood(
    description: Description,
    loss: Loss,
    options: FitOptions,
    class_mass: FloatArray | None = None,
) -> TunedFit:
    """`class_mass`, by response code, lets a pilot sample keep the rare classes."""
    data, family = loss.data, loss.family
    pilot = _pilot(description, data, family, class_mass)
    fitter = _Fitter(description, DesignFitter(loss, options, pilot))
    sigmas = {
        factor.label: factor.sigma
        for factor in description.schema.formula.factors
        if factor.kernel.has_width
    } | dict(options.sigmas or {})
    setting = Specification(family, fitter.design(family, options.ranks or {}, sigmas), sigmas)
    if pilot is None or data.n < LARGE_N:
        return fitter.adapt(setting, WarmStart())

    # Each pass over many rows is dear, so all that a sample can settle is settled on one.
    on_pilot = DesignFitter(
        replace(loss, data=pilot), replace(options, criterion="gacv", select=False)
    )
    sampled = replace(description, source=pilot.source)  # each width tried is centred anew
    rough = _Fitter(sampled, on_pilot, warns=False).adapt(setting, WarmStart())
    if rough.setting.design is not setting.design:
        design = fitter.design(family, _ranks_of(rough.setting.design), rough.setting.sigmas)
        rough = replace(rough, setting=replace(rough.setting, design=design))
    offsets = rough.position.offsets - math.log(data.n / pilot.n)
    fitter = replace(fitter, follows_pilot=True)
    return fitter.adapt(rough.setting, WarmStart(offsets, rough.optimum.coefficients))


def _pilot(
    description: Description, data: Observations, family: Family, class_mass: FloatArray | None
) -> Observations | None:
    if data.n < (LARGE_N if family.is_quadratic else _LEAST_PILOTED_N):
        return None
    # Categories are left out, so that the sample does not depend on how they are labelled.
    variables = description.schema.variables
    sizes = {
        name: size
        for name in sorted(variables, key=description.place)
        if not variables[name].is_categorical
        and (size := len(description.measure(name).offsets)) > 2
    }
    n_pilot = min(max(_LEAST_PILOT, data.n * _PILOT_SHARE), _MOST_PILOT)
    is_continuous = any(description.measure(name).is_binned for name in sizes)
    if not is_continuous and math.prod(sizes.values()) < _LEAST_CELLS_A_ROW * n_pilot:
        return None
    measures = {name: description.measure(name) for name in sizes}
    pilot = pilot_sample(data, measures, n_pilot, class_mass)
    return pilot if pilot and pilot.n_rows >= _LEAST_PILOT / 10 else None


@dataclass(frozen=True)
class _Fitter:
    description: Description
    solver: DesignFitter
    warns: bool = True
    follows_pilot: bool = False  # which has chosen the widths, and looked for hidden signal

    def design(self, family: Family, ranks: Ranks, sigmas: Mapping[str, float]) -> Design:
        select = self.solver.options.select
        return build_design(
            self.description, ranks, sigmas, penalize_all=select, n_functions=family.n_functions
        )

    def adapt(self, setting: Specification, start: WarmStart) -> TunedFit:
        solution = self._tune_sigmas(self._fit_parameters(self.solver.solve(setting, start)))
        grown = self._grow(solution)
        return solution if grown is solution else self._tune_sigmas(self._fit_parameters(grown))

    def _fit_parameters(self, solution: TunedFit) -> TunedFit:
        for _ in range(_MOST_PARAMETER_ROUNDS):
            family, coefficients = solution.setting.family, solution.optimum.coefficients
            if not family.estimated:
                return solution
            better = nuisance.best_parameters(solution.loss, coefficients, solution.edf.sum())
            ratios = [getattr(better, name) / getattr(family, name) for name in family.estimated]
            if np.abs(np.log(ratios)).max() <= 2 * nuisance.PARAMETER_TOLERANCE:
                return solution
            start = WarmStart(solution.position.offsets, coefficients)
            solution = self.solver.solve(replace(solution.setting, family=better), start)
        solution.search.converged = False
        return solution

    def _tune_sigmas(self, solution: TunedFit) -> TunedFit:
        given = self.solver.options.sigmas or {}
        free = [
            factor
            for factor in self.description.schema.formula.factors
            if factor.kernel.has_width
            and "sigma" not in dict(factor.options)
            and factor.label not in given
        ]
        if not free or self.follows_pilot:
            return solution
        free.sort(key=lambda factor: factor.label)
        setting, best = solution.setting, solution
        first = [math.log(setting.sigmas[factor.label]) for factor in free]

        def score(point: Point) -> float:
            nonlocal best
            if point == first:
                return solution.position.score
            sigmas = {
                **setting.sigmas,
                **{f.label: math.exp(x) for f, x in zip(free, point, strict=True)},
            }
            design = self.design(setting.family, _ranks_of(setting.design), sigmas)
            trial = self.solver.solve(
                Specification(setting.family, design, sigmas), WarmStart(best.position.offsets)
            )
            best = min(best, trial, key=lambda each: each.position.score)
            return trial.position.score

        centre = np.log([factor.sigma for factor in free])
        found = nelder_mead(
            score,
            first,
            (centre - _SIGMA_RANGE).tolist(),
            (centre + _SIGMA_RANGE).tolist(),
            step=0.7,
            point_tolerance=0.2,
            value_tolerance=0.05,
        )
        best.search.converged &= found.converged
        return best

    def _grow(self, solution: TunedFit) -> TunedFit:
        while self.solver.options.ranks is None:
            setting, offsets = solution.setting, solution.position.offsets.copy()
            found = shortfalls(solution, reads_rows=not self.follows_pilot)
            higher = [each for each in found if each.rank > each.component.rank]
            if not higher:
                if found and self.warns:
                    capped = ", ".join(f"{s.component.term} ({s.rank} features)" for s in found)
                    warn(
                        f"the rank reached its cap in {capped}, so the finest detail is smoothed "
                        "over; a transformation or periodic() may describe it with fewer",
                        ConvergenceWarning,
                    )
                break
            ranks = _ranks_of(setting.design)
            ranks |= {(each.component.term, each.component.name): each.rank for each in higher}
            design = self.design(setting.family, ranks, setting.sigmas)
            hidden = {each.component.term for each in higher if each.is_hidden}
            for place, component in enumerate(design.penalized):
                if component.term in hidden and component.rank:
                    eigenvalues = component.eigenvalues
                    offsets[:, place] = np.log(eigenvalues[len(eigenvalues) // 2] / eigenvalues[0])
            to_beat = solution.position.score - _LEAST_GROWTH_GAIN
            start = WarmStart(offsets, self.solver.carry_over(solution, design), to_beat)
            grown = self.solver.solve(replace(setting, design=design), start)
            if grown.position.score > to_beat or is_spurious(solution, grown):
                break
            solution = grown
        return solution


def _ranks_of(design: Design) -> dict[tuple[str, str], int]:
    return {(c.term, c.name): c.rank for c in design.components if c.rank}
