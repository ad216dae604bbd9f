"""The figures of class probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssanova.models.drawing import shown_as
from ssanova.models.drawing_classes import ClassDrawing
from ssanova.models.drawing_responses import ResponseDrawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style


class RiskDrawing(ResponseDrawing, ClassDrawing):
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
        return self._curves(self._profiles_by(x, by, at)[0], level)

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
        from ssanova.plots.risk import risk_figure

        rows, panels = self._profiles_by(x, by, at)
        if classes is None:
            classes = [self.classes[code] for code in self.class_mass.argsort(kind="stable")]
        return risk_figure(
            self._of_classes(self._curves(rows, level), classes),
            shown_as(x),
            self._style(labels),
            stacked=stacked,
            by=panels,
            density=self.density(x),
            log=log,
            ax=ax,
        )

    def _effect_scale(self, style: Style) -> str:
        return f"Effect on log odds\nvs {style.name(self._reference_class)}"
