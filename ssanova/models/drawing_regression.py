"""The figures of a regression: the mean along one variable or over two, and the residuals."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssanova.errors import DataError
from ssanova.frames import read_new
from ssanova.models.drawing import shown_as
from ssanova.models.drawing_responses import ResponseDrawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style


class RegressionDrawing(ResponseDrawing):
    @abstractmethod
    def residuals(self, data: Any = None, *, trials: Any = None) -> pd.DataFrame: ...

    def effect_curves(
        self,
        x: str,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        prediction: bool = False,
    ) -> pd.DataFrame:
        """The mean along the column `x`, on the scale of the response, with intervals.

        Parameters
        ----------
        x : str
        by : str, optional
            A column to take at each of its levels or quartiles, or at the values in `at`.
        at : mapping, optional
            A value, or several, for any column, `x` included. The others are at their medians or
            commonest levels.
        level, prediction
            As in `intervals`.

        Returns
        -------
        DataFrame
            `class` (the response's name), the model's columns, `estimate`, `lower`, `upper`.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp + ibht", ssanova.datasets.ozone())
        >>> list(fit.effect_curves("sbtp").columns)
        ['class', 'sbtp', 'ibht', 'estimate', 'lower', 'upper']
        """
        return self._curves(self._profiles_by(x, by, at)[0], level, prediction)

    def effect_surface(
        self, x: str, y: str, *, at: Mapping[str, Any] | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """As `effect_curves`, over a grid of two columns.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp * ibht", ssanova.datasets.ozone())
        >>> fit.effect_surface("sbtp", "ibht").shape
        (1600, 6)
        """
        if x == y:
            raise DataError(f"x and y must be different variables, not both {x!r}")
        return self._curves(self.profiles(x, y, at=self._checked(at)), level)

    def plot_effect(
        self,
        x: str,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        prediction: bool = False,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `effect_curves`. With `prediction`, a paler band holds new observations.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp + ibht", ssanova.datasets.ozone())
        >>> fit.plot_effect("sbtp", labels={"upo3": "Ozone"}).axes[0].get_ylabel()
        'Ozone'
        """
        from ssanova.plots.curves import effect_figure

        (rows, groups), style = self._profiles_by(x, by, at), self._style(labels)
        return effect_figure(
            self._curves(rows, level),
            shown_as(x),
            style,
            scale=style.name(self.schema.response.name),
            by=groups,
            outer=self._curves(rows, level, prediction=True) if prediction else None,
            density=self.density(x),
            ax=ax,
        )

    def plot_surface(
        self,
        x: str,
        y: str,
        *,
        at: Mapping[str, Any] | None = None,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `effect_surface`. If `x` and `y` meet in a term, it is masked far from the data.

        Examples
        --------
        >>> import ssanova
        >>> lakes = ssanova.datasets.lake_acidity()
        >>> fit = ssanova.regression("ph ~ log(cal) + thinplate(lon, lat)", lakes)
        >>> fit.plot_surface("lon", "lat").axes[0].get_aspect()
        1.0
        """
        from ssanova.plots.surfaces import surface_figure

        frame, style = self.effect_surface(x, y, at=at), self._style(labels)
        if frame.duplicated([shown_as(x), shown_as(y)]).any():
            raise DataError(f"at takes one value of each column but {x!r} and {y!r}, not {at!r}")
        maps = [set(f.names) for f in self.schema.formula.factors if f.kernel.is_map]
        return surface_figure(
            frame,
            shown_as(x),
            shown_as(y),
            self._density([x, y]),
            style,
            scale=style.name(self.schema.response.name),
            is_map=any({x, y} <= names for names in maps),
            ax=ax,
        )

    def plot_residuals(
        self,
        x: str | None = None,
        *,
        data: Any = None,
        trials: Any = None,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the quantile `residuals`: four checks, or one against the variable `x` or "fitted".

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp", ssanova.datasets.ozone(), family="gamma")
        >>> len(fit.plot_residuals().axes)
        4
        """
        from ssanova.plots.residuals import residual_trend_figure, residuals_figure

        data_used = self._rows_or_training(data)
        frame = self.residuals(data, trials=trials)
        name = self._style(labels).name(self.schema.response.name)
        defaults = {"fitted": f"Fitted {name}", "observed": f"Observed {name}"}
        style, is_known = self._style({**defaults, **(labels or {})}), frame["quantile"].notna()
        if x is None:
            return residuals_figure(frame[is_known], style, ax)
        along = frame["fitted"]
        if x != "fitted" or x in self.schema.variables:
            x, rows = self._variable(x), read_new(self.schema, data_used)
            along = self._column(x, rows.expand(rows.values[x])).rename(shown_as(x))
        kept = is_known.to_numpy()
        return residual_trend_figure(along[kept], frame["quantile"][kept], style, ax)

    def _effect_scale(self, style: Style) -> str:
        name = style.name(self.schema.response.name)
        links = {"difference": "", "ratio": "log ", "odds_ratio": "log odds of "}
        return f"Effect on {links[self._usual_contrast]}{name}"
