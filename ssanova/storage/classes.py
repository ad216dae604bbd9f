"""The only classes that a file can name: the fits, and whatever their annotations lead to."""

from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_type_hints

from ssanova.families import FAMILIES, Family, Multinomial
from ssanova.kernels.landmarks import LandmarkBasis
from ssanova.kernels.levels import IndicatorBasis, LevelBasis
from ssanova.kernels.linear import LinearBasis
from ssanova.kernels.mercer import Basis
from ssanova.kernels.splines import SplineBasis
from ssanova.models.base import Fit
from ssanova.models.competing_fit import CompetingRisksFit
from ssanova.models.msvm_fit import MSVMFit
from ssanova.models.polychotomous_fit import PolychotomousFit
from ssanova.models.regression_fit import RegressionFit
from ssanova.storage.writing import saved_fields
from ssanova.survival.hazard import DiscreteHazard

# What may stand where an annotation is abstract.
_CHOICES: dict[Any, tuple[type, ...]] = {
    Fit: (PolychotomousFit, RegressionFit, MSVMFit, CompetingRisksFit),
    Family: (Multinomial, DiscreteHazard, *map(type, FAMILIES.values())),
    Basis: (SplineBasis, LinearBasis, LevelBasis, IndicatorBasis, LandmarkBasis),
}


def classes_for(annotation: Any) -> tuple[type, ...]:
    """The dataclasses that an annotation, other than a union or a container, stands for."""
    if annotation in _CHOICES:
        return _CHOICES[annotation]
    return (annotation,) if isinstance(annotation, type) and is_dataclass(annotation) else ()


@cache
def annotations_of(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: hints[name] for name in saved_fields(kind)}
