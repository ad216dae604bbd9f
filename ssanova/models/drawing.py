"""The figures that every fit has. Matplotlib is imported when the first one is drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.formula import Term
from ssanova.frames import class_codes
from ssanova.frames.labels import suggestion
from ssanova.inference.components import COLUMNS
from ssanova.inference.grids import NEW_GROUP, column_name, read_at
from ssanova.models.base import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style

# No variable takes one of these names in a frame that is drawn.
RESULTS = (*COLUMNS, "share", "lead")


class Drawing(Fit):
    def density(self, x: str, y: str | None = None) -> pd.DataFrame:
        """The share of the training rows in each bin, from which rugs and masks are drawn.

        Parameters
        ----------
        x, y : str
            A variable, or two that meet in a term.

        Returns
        -------
        DataFrame
            The bins' centres, or the levels, and `share`.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur * bmi", ssanova.datasets.wesdr())
        >>> round(float(fit.density("dur", "bmi")["share"].sum()), 6)
        1.0
        """
        names = [self._variable(name) for name in ([x] if y is None else [x, y])]
        density = self._density(names)
        if density is None:
            raise DataError(f"the fit keeps joint counts only within a term, and not of {names}")
        return density

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        classes: Any = None,
        overlay: bool | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        simultaneous: bool = False,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `components`: curves with bands and rugs, surfaces, and the effects of levels.

        Parameters
        ----------
        terms, classes : label or list, optional
            Those to show; by default all.
        overlay : bool, optional
            Whether classes share a panel. By default they do if there would be very many.
        at : mapping, optional
            Values of a third variable at which to slice an interaction.
        level, simultaneous
            Of the bands, as in `components`.
        labels : mapping, optional
            Names to print for variables, terms, classes and levels.
        ax : Axes, optional
            Where to draw, if there is one panel.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> len(fit.plot(labels={"dur": "Duration (years)"}).axes)
        2
        """
        from ssanova.plots.components import components_figure
        from ssanova.plots.views import TermShape

        shapes = [
            TermShape(
                term.label,
                _variables(term),
                is_map=[factor.kernel.is_map for factor in term.factors] == [True],
                is_random=any(factor.kernel.is_random for factor in term.factors),
            )
            for term in self._terms(terms)
        ]
        frame = self._of_classes(self.components(None, level, simultaneous), classes)
        variables = {shown_as(name): name for name in self.schema.variables}
        density = cache(lambda columns: self._density([variables[name] for name in columns]))
        style = self._style(labels)
        return components_figure(
            self._typed(frame, COLUMNS),
            shapes,
            lambda columns: density(tuple(columns)),
            style,
            scale=style.name("effect", self._effect_scale(style)),
            at={
                shown_as(name): self._column(name, self._codes_of(name, values))
                for name, values in self._given(at).items()
            },
            overlay=overlay,
            ax=ax,
        )

    def plot_tuning(
        self, *, profile: bool = True, labels: Labels = None, ax: Axes | None = None
    ) -> Figure:
        """Draw `tuning.path` and, where the fit has one, its `criterion_profile`.

        With `ax`, or `profile=False`, the path is drawn alone.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> fit.plot_tuning().axes[0].get_ylabel()
        'GACV'
        """
        from ssanova.plots.tuning import tuning_figure

        style, profiles = self._style(labels), self._profile() if profile and ax is None else None
        names = {t.label: style.term(t.label, _variables(t)) for t in self.schema.formula.terms}
        return tuning_figure(self.tuning.path, profiles, self.tuning.criterion, names, style, ax)

    def _profile(self) -> pd.DataFrame | None:
        """`criterion_profile`, with the λ that was `chosen`."""
        return None

    def _effect_scale(self, style: Style) -> str:
        """What the components are parts of."""
        return "Effect"

    def _style(self, labels: Labels) -> Style:
        from ssanova.plots.style import Style

        style = Style(self.schema.response.levels, labels)
        renamed: dict[Any, str] = {
            shown_as(name): style.name(name) for name in RESULTS if name in self._names
        }
        response = style.name(self.schema.response.name)
        codes = (label for label in style.classes if not isinstance(label, str))
        renamed |= {code: style.name(code, f"{response} = {code}") for code in codes}
        return Style(style.classes, {**renamed, **(labels or {})})

    @property
    def _names(self) -> list[str]:
        return list(self.schema.variables)

    def _variable(self, name: Any) -> str:
        return _choice(name, self._names, "variable")

    def _terms(self, labels: str | Sequence[str] | None) -> list[Term]:
        terms = {term.label: term for term in self.schema.formula.terms}
        chosen = list(terms) if labels is None else as_list(labels)
        if not chosen:
            raise DataError(f"there is no term of {self.formula!r} to draw")
        return [terms[_choice(label, list(terms), "term")] for label in chosen]

    def _of_classes(self, frame: pd.DataFrame, classes: Any) -> pd.DataFrame:
        """The rows of these classes, in this order."""
        if classes is None:
            return frame
        known = frame["class"].drop_duplicates().tolist()
        choices = list(dict.fromkeys([*known, *self.schema.response.levels]))
        codes = class_codes("classes", as_list(classes), choices)
        if codes and max(codes) >= len(known):
            raise DataError(
                f"classes names {choices[max(codes)]!r}, the reference, which has no curve here; "
                "choose another class, or fit with another reference"
            )
        if not codes:
            raise DataError("classes is empty; leave it out to draw them all")
        return pd.concat([frame.loc[frame["class"].eq(known[code])] for code in codes])

    def _column(self, name: str, values: ArrayLike) -> pd.Series[Any]:
        """Codes and days as the levels, dates or durations that an axis shows."""
        variable = self.schema.variables[name]
        if variable.is_categorical:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            levels: pd.Index[Any] = pd.Index(variable.levels)
            return pd.Series(pd.Categorical.from_codes(codes, levels))
        return pd.Series(variable.decode(values))

    def _frame(self, values: Mapping[str, FloatArray]) -> pd.DataFrame:
        return pd.DataFrame({shown_as(name): self._column(name, v) for name, v in values.items()})

    def _typed(self, frame: pd.DataFrame, taken: Sequence[str]) -> pd.DataFrame:
        """A frame whose variables avoid the names `taken`, with the names and dtypes drawn."""
        frame = frame.rename(columns={column_name(n, taken): shown_as(n) for n in self._names})
        for name, variable in self.schema.variables.items():
            column = frame.get(shown_as(name))
            if variable.levels and column is not None and NEW_GROUP not in set(column.head(1)):
                frame[shown_as(name)] = column.astype(
                    pd.CategoricalDtype(pd.Index(variable.levels))
                )
        return frame

    def _density(self, names: Sequence[str]) -> pd.DataFrame | None:
        tables = {pair.names: pair.shares for pair in self.summaries.pairs}
        tables |= {(y, x): shares.T for (x, y), shares in tables.items()}
        if len(names) == 1:
            shares = self.summaries.variables[names[0]].shares
        elif (names[0], names[1]) in tables:
            shares = tables[names[0], names[1]]
        else:
            return None
        centres = []
        for name, n_bins in zip(names, shares.shape, strict=True):
            summary = self.summaries.variables[name]
            edges = np.linspace(summary.lower, summary.upper, n_bins + 1)
            is_codes = self.schema.variables[name].is_categorical
            centres.append(np.arange(n_bins) if is_codes else (edges[1:] + edges[:-1]) / 2)
        mesh = (axis.ravel() for axis in np.meshgrid(*centres, indexing="ij"))
        return self._frame(dict(zip(names, mesh, strict=True))).assign(share=shares.ravel())

    def _codes_of(self, name: str, values: Any) -> FloatArray:
        codes = self.schema.variables[name].encode(values)
        if not len(codes) or np.isnan(codes).any():
            raise DataError(f"{name!r} is given no value, or a missing one: {values!r}")
        return codes

    def _given(self, at: Mapping[str, Any] | None) -> dict[str, Any]:
        return {self._variable(name): values for name, values in read_at(at).items()}

    def _checked(self, at: Mapping[str, Any] | None) -> dict[str, Any]:
        """The distinct values given for each variable, as the fit's own levels and dtypes."""
        return {
            name: self.schema.variables[name].decode(pd.unique(self._codes_of(name, values)))
            for name, values in self._given(at).items()
        }

    def _rows_or_training(self, data: Any) -> Any:
        if data is None and self.training_frame is None:
            raise DataError("a loaded or Dask fit keeps no rows; pass the data to draw")
        return self.training_frame if data is None else data

    def _profiles_by(
        self, x: str, by: str | None, at: Mapping[str, Any] | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Rows along `x` at each level or quartile of `by`, and the other columns that vary."""
        at = self._checked(at)
        self.profiles(x, at={} if by is None else {by: []})  # refuses what is not a column
        if by == x:
            raise DataError(f"by must be another variable than x, not {x!r} again")
        if by is not None and by not in at:
            variable, summary = self.schema.variables[by], self.summaries.variables[by]
            at[by] = variable.levels or variable.decode(np.unique(summary.quartiles))
        if x in at:
            at[x] = self.schema.variables[x].decode(np.unique(self._codes_of(x, at[x])))
        varying = [name for name in at if name != x and (name == by or len(as_list(at[name])) > 1)]
        return self.profiles(x, at=at), [shown_as(name) for name in varying]


def shown_as(variable: str) -> str:
    return column_name(variable, RESULTS)


def as_list(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _variables(term: Term) -> tuple[str, ...]:
    return tuple(dict.fromkeys(shown_as(name) for factor in term.factors for name in factor.names))


def _choice(name: Any, choices: Sequence[str], noun: str) -> str:
    """The choice that is meant, whatever spaces a computed variable was typed with."""
    alike = [choice for choice in choices if choice.replace(" ", "") == str(name).replace(" ", "")]
    if not alike:
        raise DataError(f"{name!r} is not a {noun} of the model; {suggestion(name, choices)}")
    return name if name in alike else alike[0]
