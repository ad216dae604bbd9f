"""Which kernels a factor gets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.description import Description, period_of
from ssanova.errors import DataError
from ssanova.formula import Factor
from ssanova.frames import Schema
from ssanova.kernels import levels, splines
from ssanova.kernels.closed_forms import GaussianKernel, ThinPlate, UserKernel
from ssanova.kernels.landmarks import LandmarkBasis, on_landmarks
from ssanova.kernels.linear import linear, plane
from ssanova.kernels.measure import Measure
from ssanova.kernels.mercer import Subspace
from ssanova.table import Table

SPLINES = ("cubic", "periodic", "piecewise")
_OF_LEVELS = ("nominal", "ordinal", "random")
# Past this ratio of the range to the bulk of the values, the bulk's curvature is rounding error.
_WILDEST = 1e6
_MOST_STRETCH = 10  # of the deviation over that bulk, which is 0.4 for a normal variable


def kernel_of(factor: Factor, schema: Schema) -> str:
    """The factor's kernel, a bare variable's being that of its type."""
    if factor.kernel != "auto":
        return factor.kernel
    variable = schema.variables[factor.names[0]]
    return variable.kind if variable.is_categorical else "cubic"


def is_joint(kernel: str) -> bool:
    """Whether the kernel is a closed form, expanded on landmarks."""
    return kernel not in ("linear", *SPLINES, *_OF_LEVELS)


def default_sigma(factor: Factor) -> float:
    """As given, or such that two typical standardised rows have K = 1/e."""
    return dict(factor.options).get("sigma", len(factor.variables) ** 0.5)


def subspaces_of(
    factor: Factor, description: Description, rank: int, sigma: float | None = None
) -> list[Subspace]:
    """The non-constant parts of the factor's space: none if its variables are constant."""
    kernel, name = kernel_of(factor, description.schema), factor.names[0]
    if kernel not in _OF_LEVELS:
        _check_numeric(factor, description)
    if all(description.measure(name).width == 0 for name in factor.names):
        return []
    if kernel == "nominal":
        found = [levels.nominal(description.shares(name))]
    elif kernel == "ordinal":
        found = [levels.ordinal(description.shares(name), rank)]
    elif kernel == "random":
        found = [levels.random_intercepts(len(description.shares(name)))]
    elif is_joint(kernel):
        found = _joint(factor, description, rank, sigma or default_sigma(factor))
    else:
        period = period_of(factor)
        found = _of_number(kernel, description.measure(name, period), rank, period)
    return [subspace for subspace in found if len(subspace.basis.eigenvalues)]


def _of_number(kernel: str, measure: Measure, rank: int, period: float | None) -> list[Subspace]:
    if period:
        return [splines.periodic(measure, rank, period)] if len(measure.offsets) > 1 else []
    if kernel == "piecewise":
        return [splines.piecewise(measure, rank)]
    if kernel == "linear" or len(measure.offsets) == 2:
        return [linear(measure)]
    return [linear(measure), splines.cubic(measure, rank)]


def _joint(factor: Factor, description: Description, rank: int, sigma: float) -> list[Subspace]:
    names = factor.names
    sample = description.sample(names)
    centre, scale = description.standardisation(names)
    kernel: GaussianKernel | ThinPlate | UserKernel
    if factor.kernel == "gaussian":
        check_standardisable(factor, description)
        kernel = GaussianKernel(sigma)
    elif factor.kernel == "thinplate":
        widest = max(description.measure(name).width for name in names)
        kernel, scale = ThinPlate(), np.full(len(names), widest)
    else:
        kernel = UserKernel(factor.kernel, description.user_kernels[factor.kernel])
        centre, scale = np.zeros(len(names)), np.ones(len(names))
    smooth = on_landmarks(kernel, sample, centre, scale, rank)
    if not sample.is_complete:
        smooth = _recentred(smooth, names, description)
    if factor.kernel != "thinplate":
        return [smooth]
    deviations = sample.points - centre[:, None]
    return [plane(centre, deviations * sample.weights @ deviations.T), smooth]


def _recentred(smooth: Subspace, names: Sequence[str], description: Description) -> Subspace:
    """Centred under all the rows, where it was centred under a sample of them."""
    basis = smooth.basis
    assert isinstance(basis, LandmarkBasis)

    def moments(table: Table) -> FloatArray:
        def of_block(block: Table) -> FloatArray:
            points = np.stack([block.values[name] for name in names])
            null = basis.null(points)
            return np.vstack([null, basis.features(points)]) @ (null * block.mass).T

        return np.sum([of_block(block) for block in table.split(2048)], axis=0)  # type: ignore[no-any-return]

    gram, cross = np.split(description.source.reduce(moments), [basis.of_null.shape[1]])
    of_null = basis.of_null - cross @ np.linalg.pinv(gram, hermitian=True)
    return replace(smooth, basis=replace(basis, of_null=of_null), is_whole=False)


def check_standardisable(factor: Factor, description: Description) -> None:
    """For kernels that work in standard deviations, which one extreme value can make useless."""
    for name in factor.names:
        measure = description.measure(name)
        if measure.deviation > _MOST_STRETCH * measure.bulk_width > 0:
            raise DataError(
                f"{name!r} runs from {measure.lower:g} to {measure.upper:g}, and its extremes so "
                f"inflate its standard deviation that {factor.label} cannot tell its other values "
                "apart; correct them, transform it with log(), or give it a spline term"
            )


def _check_numeric(factor: Factor, description: Description) -> None:
    for name in factor.names:
        variable, measure = description.schema.variables[name], description.measure(name)
        if variable.is_categorical and len(variable.levels) > 2:
            raise DataError(
                f"{factor.label} needs numbers, but {name!r} has {len(variable.levels)} "
                f"categories; leave it out of {factor.label}, and add it as a term of its own"
            )
        if measure.width > _WILDEST * measure.bulk_width:
            middle = measure.quantiles(np.array([0.5]))[0]
            wild = max(measure.lower, measure.upper, key=lambda end: abs(end - middle))
            raise DataError(
                f"{name!r} has the value {wild:g}, over {_WILDEST:,.0f} times the spread of the "
                f"others from their median of {middle:g}; correct or blank it, or take logarithms"
            )
