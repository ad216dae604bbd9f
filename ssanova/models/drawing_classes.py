"""The figures of both classifiers: decision regions, and the data in pairs of variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.formula import Expression
from ssanova.frames import read_new
from ssanova.inference.grids import random_groups
from ssanova.models.base import Classifier
from ssanova.models.drawing import Drawing, as_list, shown_as

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style

_GRID_POINTS = 100
_MARGIN = 0.03  # of a range, so that no point lies on the frame
_USUAL_PAIRED, _MOST_PAIRED = 5, 10  # variables


class ClassDrawing(Drawing, Classifier):
    def decision_grid(self, x: str, y: str, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Which class is predicted, over a grid of two variables.

        Parameters
        ----------
        x, y : str
            Columns, or variables that the formula computes, such as ``"log10(R5/R6)"``.
        at : mapping, optional
            A value for any other variable. The rest are at their medians or commonest levels.

        Returns
        -------
        DataFrame
            `class`, the variables, and `lead`: the class's advantage over its best rival, in score
            or expected cost. It is positive where that class is predicted.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + log(gly)", ssanova.datasets.wesdr())
        >>> list(fit.decision_grid("dur", "log(gly)").columns)
        ['class', 'dur', 'log(gly)', 'lead']
        """
        x, y = self._variable(x), self._variable(y)
        if x == y:
            raise DataError(f"x and y must be different variables, not both {x!r}")
        mesh = np.meshgrid(self._axis(x), self._axis(y), indexing="ij")
        values, offset = self._completed({x: mesh[0].ravel(), y: mesh[1].ravel()}, self._given(at))
        is_defined = np.isfinite([offset, *values.values()]).all(axis=0)
        scores = np.full((len(self.classes), len(offset)), np.nan)
        defined = {name: column[is_defined] for name, column in values.items()}
        scores[:, is_defined] = self._merits(defined, offset[is_defined])
        second, best = np.sort(scores, axis=0)[-2:]
        leads = scores - np.where(scores == best, second, best)
        frame = self._frame(values)
        grid = frame.iloc[np.tile(np.arange(len(frame)), len(leads))].reset_index(drop=True)
        grid.insert(0, "class", pd.Index(self.classes).repeat(len(frame)))
        return grid.assign(lead=leads.ravel())

    def observations(self, data: Any = None) -> pd.DataFrame:
        """The complete rows as they are drawn: `class`, the columns and the computed variables.

        `data` is by default the rows fitted, which a loaded or Dask fit lacks.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ log(gly)", ssanova.datasets.wesdr())
        >>> list(fit.observations().columns)
        ['class', 'gly', 'log(gly)']
        """
        rows = read_new(self.schema, self._rows_or_training(data), response=True)
        if rows.response is None or not len(rows.response):
            raise DataError("data has no complete row, with its class, to draw")
        frame = self._frame({name: rows.values[name] for name in self.schema.variables})
        frame.insert(0, "class", self.schema.response.decode(rows.response))
        return frame.set_axis(rows.index[rows.complete])

    def plot_boundary(
        self,
        x: str,
        y: str,
        *,
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `decision_grid` as regions, under the `observations` of `data`.

        `data` is by default the rows fitted, if the fit has them; False shows no points.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> fit.plot_boundary("dur", "gly").axes[0].get_ylabel()
        'gly'
        """
        from ssanova.plots.points import boundary_figure

        grid = self.decision_grid(x, y, at)
        is_bare = data is False or (data is None and self.training_frame is None)
        points = None if is_bare else self.observations(data)
        x, y = (shown_as(self._variable(name)) for name in (x, y))
        return boundary_figure(grid, points, x, y, self._style(labels), ax)

    def plot_pairs(
        self, variables: Sequence[str] | None = None, *, data: Any = None, labels: Labels = None
    ) -> Figure:
        """Draw `observations` in each pair of variables: by default, of the formula's first five.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> len(fit.plot_pairs().axes)
        3
        """
        from ssanova.plots.points import pairs_figure

        names = list(self._expressions)[:_USUAL_PAIRED] if variables is None else as_list(variables)
        if not 1 <= len(names) <= _MOST_PAIRED:
            raise DataError(f"plot_pairs takes 1 to {_MOST_PAIRED} variables, not {len(names)}")
        columns = [shown_as(self._variable(name)) for name in names]
        return pairs_figure(self.observations(data), columns, self._style(labels))

    def _effect_scale(self, style: Style) -> str:
        return "Effect on score"

    @property
    def _expressions(self) -> dict[str, Expression]:
        """The variables that kernels take."""
        factors = self.schema.formula.factors
        return {each.label: each for factor in factors for each in factor.variables}

    def _axis(self, name: str) -> FloatArray:
        summary, levels = self.summaries.variables[name], self.schema.variables[name].levels
        if levels:
            return np.arange(len(levels), dtype=float)
        # A column inside a computed variable stays in its range, where that is defined.
        is_inside = any(name in e.columns for n, e in self._expressions.items() if n != name)
        margin = (not is_inside) * _MARGIN * (summary.upper - summary.lower)
        return np.unique(np.linspace(summary.lower - margin, summary.upper + margin, _GRID_POINTS))

    def _completed(
        self, axes: Mapping[str, FloatArray], at: Mapping[str, Any]
    ) -> tuple[dict[str, FloatArray], FloatArray]:
        """The axes and every variable that a kernel takes, and the offset.

        A computed variable follows its columns if any of them is set, and is else at its median.
        """
        ones, given = np.ones(len(next(iter(axes.values())))), dict(axes)
        for name, value in at.items():
            codes = self._codes_of(name, value)
            if name in axes or len(codes) > 1:
                raise DataError(f"at takes one value of each other variable, not {name}={value!r}")
            given[name] = codes * ones
        expressions, summaries = self._expressions, self.summaries.variables
        for name in (name for name in given if name not in self.schema.formula.columns):
            if all(
                column in expressions or column in given for column in expressions[name].columns
            ):
                raise DataError(
                    f"{name!r} cannot be set, since it follows from columns that the model or the "
                    f"plot uses too; use {' or '.join(map(repr, expressions[name].columns))}"
                )
        values: dict[str, FloatArray] = {
            name: each.typical * ones for name, each in summaries.items()
        }
        values |= dict.fromkeys(random_groups(self.schema), -ones) | given
        used = [*given, *expressions]
        with np.errstate(all="ignore"):
            for name, expression in expressions.items():
                if name not in given and not given.keys().isdisjoint(expression.columns):
                    values[name] = expression.evaluate(values) * ones
                    used += expression.columns
            offset = sum((each.evaluate(values) for each in self.schema.formula.offsets), 0 * ones)
        used += [name for each in self.schema.formula.offsets for name in each.columns]
        return {name: values[name] for name in used}, offset
