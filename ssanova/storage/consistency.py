"""Whether the parts of a loaded fit belong together, so that no later call stumbles on them.

Each object is checked as it is made, after its own parts.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ssanova.design.build import MOST_COEFFICIENTS
from ssanova.design.design import Design, Marginal
from ssanova.design.summaries import Summary
from ssanova.errors import DataError
from ssanova.families import FAMILIES, Multinomial
from ssanova.frames import Schema
from ssanova.kernels.functions import UserKernel
from ssanova.kernels.gaussian import GaussianKernel
from ssanova.kernels.landmarks import LandmarkBasis
from ssanova.kernels.levels import LevelBasis
from ssanova.kernels.linear import LinearBasis
from ssanova.kernels.splines import SplineBasis
from ssanova.kernels.thinplate import ThinPlate
from ssanova.likelihood.estimate import Estimate
from ssanova.models.base import Classifier, Fit
from ssanova.models.competing_fit import CompetingRisksFit
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.msvm_fit import MSVMFit
from ssanova.models.polychotomous_fit import PolychotomousFit
from ssanova.models.regression_fit import RegressionFit
from ssanova.storage.archive import DamageError
from ssanova.survival.hazard import DiscreteHazard
from ssanova.svm.machine import GaussianTerm
from ssanova.tuning.record import Tuning


def check_parts(instance: Any) -> None:
    for kind, check in _CHECKS.items():
        if isinstance(instance, kind):
            check(instance)


def _need(condition: Any, what: str) -> None:
    if not condition:
        raise DamageError(f"{what} do not fit the rest")


def _shape(shape: tuple[int, ...], **arrays: NDArray[Any]) -> None:
    for name, array in arrays.items():
        if array.shape != shape:
            raise DamageError(f"{name} has the shape {array.shape} where {shape} is needed")


def _marginal(marginal: Marginal) -> None:
    basis, d = marginal.basis, len(marginal.names)
    m = len(basis.eigenvalues)
    _shape((m,), eigenvalues=basis.eigenvalues)
    _need(m and (d == 1 or (d and isinstance(basis, LinearBasis | LandmarkBasis))), "variables")
    if isinstance(basis, SplineBasis):
        _shape((len(basis.knots) or 1,), knots=basis.knots)
        powers = max(len(basis.coefficients), 1)
        _shape((powers, m, len(basis.knots) + 1), coefficients=basis.coefficients)
    elif isinstance(basis, LinearBasis):
        _shape((d,), centre=basis.centre)
        _shape((m, d), slopes=basis.slopes)
    elif isinstance(basis, LandmarkBasis):
        n_landmarks = len(basis.landmarks)
        _need(0 < n_landmarks <= MOST_COEFFICIENTS, "the landmarks")
        _shape((d,), centre=basis.centre, scale=basis.scale)
        _shape((n_landmarks, d), landmarks=basis.landmarks)
        _shape((m, n_landmarks), of_sections=basis.of_sections)
        _shape((m, 1 + d * isinstance(basis.kernel, ThinPlate)), of_null=basis.of_null)
        if isinstance(basis.kernel, UserKernel):
            _same_kernel(basis, basis.kernel)


def _same_kernel(basis: LandmarkBasis, kernel: UserKernel) -> None:
    """In the norm of the kernel that was fitted, a feature's square is 1 over its eigenvalue."""
    first = basis.of_sections[0]
    norm = first @ kernel(basis.landmarks, basis.landmarks) @ first
    if not abs(norm * basis.eigenvalues[0] - 1) < 1e-3:
        raise DataError(f"the function given as {kernel.name!r} is not the kernel that was fitted")


def _design(design: Design) -> None:
    start = 1
    for component in design.components:
        places, m = component.marginals, len(component.eigenvalues)
        _need(places and all(0 <= p < len(design.marginals) for p in places), "the marginals")
        _need(component.start == start and 0 <= component.rank <= MOST_COEFFICIENTS, "the columns")
        _shape((m or 1,), eigenvalues=component.eigenvalues)
        _shape((len(places), m), indices=component.indices)
        sizes = np.array([[len(design.marginals[p].basis.eigenvalues)] for p in places])
        _need(((component.indices >= 0) & (component.indices < sizes)).all(), "the indices")
        start += m


def _estimate(estimate: Estimate) -> None:
    design, k = estimate.design, estimate.family.n_functions
    by_column = ("coefficients", "score", "precision", "edf")
    _shape((k, design.n_columns), **{name: getattr(estimate, name) for name in by_column})
    _shape((k, len(design.penalized)), lambdas=estimate.lambdas)
    random = None
    n_groups = len(random.eigenvalues) if random else 0
    n_dense = k * (design.n_columns - n_groups)
    for matrix in filter(None, (estimate.hessian, estimate.score_variance)):
        _shape((n_dense, n_dense), dense=matrix.dense)
        _shape((n_groups, k, n_dense), cross=matrix.cross)
        _shape((n_groups, k, k), groups=matrix.groups)
    if estimate.sandwich:
        _shape((n_dense, n_dense), meat=estimate.sandwich.meat)


def _gaussian_term(term: GaussianTerm) -> None:
    coordinates, k, n_centres = term.coordinates, len(term.means), len(term.centres)
    _shape((len(coordinates.names),), centre=coordinates.centre, scale=coordinates.scale)
    _shape((n_centres, len(coordinates.names)), centres=term.centres)
    _shape((k, n_centres), coefficients=term.coefficients)
    _shape((k,), means=term.means)


def _tuning(tuning: Tuning) -> None:
    _shape((len(tuning.values),), values=tuning.values)
    _shape((len(tuning.values), len(tuning.names)), points=tuning.points)


def _schema(schema: Schema) -> None:
    formula = schema.formula
    _need(all(t.factors and all(f.variables for f in t.factors) for t in formula.terms), "terms")
    names = {*formula.columns, *(name for factor in formula.factors for name in factor.names)}
    _need(names == schema.variables.keys(), "the variables")
    _need(all(name == each.name for name, each in schema.variables.items()), "the variables")
    for variable in (schema.response, *schema.variables.values()):
        _need(variable.is_categorical == bool(variable.levels), f"the levels of {variable.name!r}")
    categorical = {name for name, each in schema.variables.items() if each.is_categorical}
    _need(categorical == set(schema.uses.categorical), "the kinds of the variables")
    for factor in formula.factors:
        _need(
            factor.kernel.name != "periodic" or "period" in dict(factor.options), "a term's options"
        )


def _summary(summary: Summary) -> None:
    _shape((3,), quartiles=summary.quartiles)
    _shape((len(summary.shares) or 1,), shares=summary.shares)


def _fit(fit: Fit) -> None:
    variables, summaries = fit.schema.variables, fit.summaries
    _need(summaries.variables.keys() == variables.keys(), "the summaries")
    for name, variable in variables.items():
        if n_levels := len(variable.levels):
            summary = summaries.variables[name]
            _shape((n_levels,), shares=summary.shares)
            _need(0 == summary.lower <= summary.typical <= summary.upper == n_levels - 1, "codes")
    for pair in summaries.pairs:
        _need(pair.shares.ndim == 2 and set(pair.names) <= variables.keys(), "the summaries")
        sides = zip(pair.names, pair.shares.shape, strict=True)
        _shape(tuple(len(variables[n].levels) or size or 1 for n, size in sides), pair=pair.shares)


def _in_schema(schema: Schema, design: Design, others: Mapping[str, tuple[str, ...]]) -> None:
    """`others` are the variables of any terms that are kept outside the design."""
    terms = {t.label: {n for f in t.factors for n in f.names} for t in schema.formula.terms}
    used = [(c.term, design.marginals[p].names) for c in design.components for p in c.marginals]
    for term, names in (*used, *others.items()):
        _need(term in terms and set(names) <= terms[term], "the terms")
    for marginal in design.marginals:
        if isinstance(basis := marginal.basis, LevelBasis):
            n_levels = len(schema.variables[marginal.names[0]].levels)
            _shape((len(basis.eigenvalues), n_levels), table=basis.table)


def _polychotomous(fit: PolychotomousFit) -> None:
    k, family = len(fit.classes), fit.estimate.family
    _shape((k,), prior_shifts=fit.prior_shifts)
    _shape((k, k), costs=fit.costs)
    codes = [*range(k)]
    is_sound = type(family) is Multinomial and sorted(family.codes) == codes
    _need(is_sound and getattr(family, "reference", None) in codes, "the classes")


def _regression(fit: RegressionFit) -> None:
    family = fit.estimate.family
    _need(family.name in FAMILIES and family.n_functions == 1, "the family's functions")


def _competing_risks(fit: CompetingRisksFit) -> None:
    k, family, clock = len(fit.classes), fit.estimate.family, fit.clock
    _shape((k,), class_mass=fit.class_mass)
    _need(type(family) is DiscreteHazard and sorted(family.codes) == [*range(-1, k)], "the causes")
    n_intervals = max(len(clock.intervals.edges) - 1, 1)
    _shape((n_intervals + 1,), edges=clock.intervals.edges)
    _need(fit.time in clock.values and clock.values.keys() <= fit.schema.variables.keys(), "times")
    for values in clock.values.values():
        _shape((n_intervals,), times=values)


def _msvm(fit: MSVMFit) -> None:
    k, machine = len(fit.classes), fit.machine
    _shape((k, machine.design.n_columns), coefficients=machine.coefficients)
    _shape((len(machine.keys),), lambdas=fit.lambdas)
    _shape((k, len(machine.keys)), component_edf=fit.component_edf)
    _shape((k, k), losses=fit.losses, confusion_mass=fit.confusion_mass)
    for term in machine.gaussians:
        _shape((k,), means=term.means)
    gaussians = {each.coordinates.term: each.coordinates.names for each in machine.gaussians}
    _in_schema(fit.schema, machine.design, gaussians)


_CHECKS: dict[type, Callable[[Any], None]] = {
    Marginal: _marginal,
    Design: _design,
    Estimate: _estimate,
    GaussianKernel: lambda kernel: _need(kernel.sigma > 0, "the widths"),
    GaussianTerm: _gaussian_term,
    Tuning: _tuning,
    Schema: _schema,
    Summary: _summary,
    Fit: _fit,
    LikelihoodFit: lambda fit: _in_schema(fit.schema, fit.estimate.design, {}),
    Classifier: lambda fit: _shape((len(fit.classes) or 1,), class_mass=fit.class_mass),
    PolychotomousFit: _polychotomous,
    RegressionFit: _regression,
    CompetingRisksFit: _competing_risks,
    MSVMFit: _msvm,
}
