"""The whole self-tuning fit: λs inside; ranks, Gaussian widths and shape around them."""

import math
from dataclasses import replace

from ssanova.arrays import FloatArray
from ssanova.design import Description
from ssanova.families import Family
from ssanova.likelihood.adapting import AdaptingFit, design_at, ranks_of
from ssanova.likelihood.adaptive import AdaptiveLoss
from ssanova.likelihood.pilot import pilot_sample
from ssanova.likelihood.solving import (
    DesignFitter,
    FitOptions,
    Specification,
    TunedFit,
    WarmStart,
)
from ssanova.losses import Loss, Observations

# Below this, fitting a pilot sample first costs more than the passes that it saves.
_LEAST_PILOTED_N = 10_000
LARGE_N = 150_000  # from here on the pilot is tuned too
_LEAST_PILOT, _PILOT_SHARE, _MOST_PILOT = 2500, 1 / 12, 40_000
# A pilot is drawn by value, so it is fair only where most rows have values of their own.
_LEAST_CELLS_A_ROW = 10


def fit_likelihood(
    description: Description,
    loss: Loss,
    options: FitOptions,
    class_mass: FloatArray | None = None,
) -> TunedFit:
    """`class_mass`, by response code, lets a pilot sample keep the rare classes."""
    data, family = loss.data, loss.family
    pilot = (
        None if isinstance(loss, AdaptiveLoss) else _pilot(description, data, family, class_mass)
    )
    solver = DesignFitter(loss, options, pilot)
    sigmas = {
        factor.label: factor.sigma
        for factor in description.schema.formula.factors
        if factor.kernel.has_width
    } | dict(options.sigmas or {})
    design = design_at(description, options, family, options.ranks or {}, sigmas)
    setting = Specification(family, design, sigmas)
    if pilot is None or data.n < LARGE_N:
        return AdaptingFit(description, solver, solver.solve(setting, WarmStart())).adapted()

    # Each pass over many rows is dear, so all that a sample can settle is settled on one.
    on_pilot = DesignFitter(
        replace(loss, data=pilot), replace(options, criterion="gacv", select=False)
    )
    sampled = replace(description, source=pilot.source)  # each width tried is centred anew
    rough = AdaptingFit(sampled, on_pilot, on_pilot.solve(setting, WarmStart())).adapted(
        warns=False
    )
    setting = rough.setting
    if setting.design is not design:
        design = design_at(description, options, family, ranks_of(setting.design), setting.sigmas)
    start = WarmStart(
        rough.position.offsets - math.log(data.n / pilot.n), rough.optimum.coefficients
    )
    solution = solver.solve(replace(setting, design=design), start)
    return AdaptingFit(description, solver, solution, follows_pilot=True).adapted()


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
