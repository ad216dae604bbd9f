"""A fitted multicategory support vector machine."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ssanova.arrays import BoolArray, FloatArray
from ssanova.design.design import Values
from ssanova.errors import DataError
from ssanova.inference.functions import MachineFunctions
from ssanova.inference.smoothing import keys_in_order, smoothing_frame
from ssanova.models import classifying
from ssanova.models.fit import Fit, lazy_on_dask
from ssanova.models.summary import by_true_and_predicted
from ssanova.records import MSVMDetails
from ssanova.svm.machine import Machine


@dataclass(frozen=True, eq=False, repr=False)
class MSVMFit(Fit):
    """The result of `msvm`."""

    estimate: Machine
    details: MSVMDetails
    functions: MachineFunctions = field(init=False)
    is_support: BoolArray | None = None  # by row of the training frame

    predict = classifying.predict
    decision_grid = classifying.decision_grid
    observations = classifying.observations
    plot_boundary = classifying.plot_boundary
    plot_pairs = classifying.plot_pairs

    @property
    def classes(self) -> list[Any]:
        """The labels, as in the data."""
        return list(self.schema.response.levels)

    @property
    def objective(self) -> float:
        """The mean hinge loss plus the penalty, at the fit."""
        return self.details.objective

    @property
    def duality_gap(self) -> float:
        """No machine at these λs has an objective below ``objective * (1 - duality_gap)``."""
        return self.details.duality_gap

    @property
    def n_support(self) -> int:
        """How many rows are support vectors."""
        return self.details.n_support

    @property
    def n_landmarks(self) -> int:
        """How many landmarks stand in for the rows in Gaussian terms; 0 if kernels are exact."""
        return self.details.n_landmarks

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each class's f^j, for each row of `new`. They sum to zero, and the largest wins."""
        rows = self.functions.predictors.read(new)
        return classifying.by_class(self.schema, rows, self.merits(rows.values, rows.offset))

    def merits(self, values: Values, offset: FloatArray) -> FloatArray:
        """Each class's score."""
        return self.estimate.scores(values, len(offset))

    @property
    def smoothing(self) -> pd.DataFrame:
        """A row by class and component: `class`, `term`, `component`, `lambda`, `edf`, `rank`.

        The classes share each λ. Gaussian terms add `sigma`, and have rank 0 as they are not
        truncated. Pass the frame as `lambdas` to fit again without tuning.
        """
        machine, details = self.estimate, self.details
        ranks = [each.rank for each in machine.design.components] + [0] * len(machine.gaussians)
        rows = [
            (label, *key, details.lambdas[place], details.component_edf[code, place], ranks[place])
            for code, label in enumerate(self.classes)
            for place, key in keys_in_order(self.functions)
        ]
        return smoothing_frame(rows, machine.sigmas)

    @property
    def support_vectors(self) -> pd.DataFrame:
        """The training rows on or beyond a margin, which alone determine the fit."""
        if self.training_frame is None or self.is_support is None:
            raise DataError(
                "a saved fit keeps no training frame; fit again for its support vectors"
            )
        return self.training_frame.loc[self.is_support]

    @property
    def confusion(self) -> pd.DataFrame:
        """The weighted number of training rows of each true class (rows) by prediction."""
        return by_true_and_predicted(self.classes, self.details.confusion_mass)
