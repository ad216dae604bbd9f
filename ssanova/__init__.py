"""Smoothing spline ANOVA: self-tuning risk models, regression and multicategory SVMs."""

from ssanova import datasets
from ssanova.errors import ConvergenceWarning, DataError, DataWarning, FormulaError
from ssanova.models.msvm import msvm
from ssanova.models.msvm_fit import MSVMFit
from ssanova.models.polychotomous import PolychotomousFit, polychotomous
from ssanova.models.regression import RegressionFit, regression

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "FormulaError",
    "MSVMFit",
    "PolychotomousFit",
    "RegressionFit",
    "datasets",
    "msvm",
    "polychotomous",
    "regression",
]
