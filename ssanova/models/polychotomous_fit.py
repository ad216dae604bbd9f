"""A fitted polychotomous model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.estimands.probabilities import ClassProbabilities
from ssanova.inference.curves import (
    curve_frame,
)
from ssanova.models import classifying, estimating
from ssanova.models.fit import lazy_on_dask
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.records import (
    PolychotomousDetails,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels


@dataclass(frozen=True, eq=False, repr=False)
class PolychotomousFit(LikelihoodFit):
    """The result of `polychotomous`."""

    details: PolychotomousDetails

    intervals = estimating.intervals
    contrast = estimating.contrast
    contrast_curve = estimating.contrast_curve
    slopes = estimating.slopes
    calibration = estimating.calibration
    evaluate = estimating.evaluate
    plot_contrast = estimating.plot_contrast
    plot_calibration = estimating.plot_calibration
    predict = classifying.predict
    decision_grid = classifying.decision_grid
    observations = classifying.observations
    plot_boundary = classifying.plot_boundary
    plot_pairs = classifying.plot_pairs

    @property
    def estimand(self) -> ClassProbabilities:
        return ClassProbabilities(self.functions)

    @property
    def classes(self) -> list[Any]:
        """The labels, as in the data."""
        return list(self.schema.response.levels)

    @property
    def reference(self) -> Any:
        """The class that logits and odds are expressed against."""
        return self.functions.reference

    @lazy_on_dask
    def predict_proba(self, new: Any) -> pd.DataFrame:
        """Each class's probability, for each row of `new`."""
        rows = self.estimand.read(new)
        return classifying.by_class(
            self.schema, rows, self.estimand.probabilities(rows.values, rows.offset)
        )

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each class's log odds against the reference, for each row of `new`."""
        rows = self.estimand.read(new)
        return classifying.by_class(
            self.schema, rows, self.estimand.log_odds(rows.values, rows.offset)
        )

    def merits(self, values: Values, offset: FloatArray) -> FloatArray:
        """Minus the expected cost of predicting each class."""
        return -self.details.costs.T @ self.estimand.probabilities(values, offset)

    def risk_curves(
        self,
        x: str,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each class's probability along the column `x`, with intervals.

        Parameters
        ----------
        x : str
        by : str, optional
            A column to take at each of its levels or quartiles, or at the values in `at`.
        at : mapping, optional
            A value, or several, for any column, `x` included. The others are at their medians or
            commonest levels.
        level : float

        Returns
        -------
        DataFrame
            `class`, the model's columns, `estimate`, `lower`, `upper`.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> list(fit.risk_curves("dur").columns)
        ['class', 'dur', 'gly', 'estimate', 'lower', 'upper']
        """
        return curve_frame(self.estimand, x, by, at, level)

    def plot_risk(
        self,
        x: str,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        stacked: bool = True,
        classes: Any = None,
        log: bool = False,
        level: float = 0.95,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `risk_curves`, in a panel for each value of `by`.

        Parameters
        ----------
        x, by, at, level
            As in `risk_curves`.
        stacked : bool
            If False, each class is a curve with its band.
        classes : list, optional
            Those to show, from the bottom up. By default all, the rarest at the bottom.
        log : bool
            A logarithmic axis for curves, on which rare classes can be read.
        labels : mapping, optional
            Names to print for variables, classes, levels and "probability".
        ax : Axes, optional
            Where to draw, if there is one panel.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> len(fit.plot_risk("dur", by="gly", stacked=False).axes)
        3
        """
        from ssanova.plots.estimands import draw_by_class

        mass = self.details.class_mass
        return draw_by_class(
            self.estimand, mass, x, by, at, stacked, classes, log, level, labels, ax
        )
