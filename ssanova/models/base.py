"""What every fit has: its variables, how it was tuned, and its terms' values at any rows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from ssanova import records
from ssanova.arrays import FloatArray
from ssanova.design import Description, Design
from ssanova.design.summaries import Summaries, summarise
from ssanova.errors import DataWarning, warn
from ssanova.formula import Term
from ssanova.frames import NewRows, Schema, Training, is_distributed, lazily, read_new
from ssanova.inference.components import (
    CONSTANT,
    OFFSET,
    Effect,
    component_frame,
    normal_multiplier,
)
from ssanova.inference.grids import profile_frame, read_at, term_grid
from ssanova.models.summary import SummaryText
from ssanova.storage import fits
from ssanova.tuning.record import Tuning

AnyFit = TypeVar("AnyFit", bound="Fit")
Result = TypeVar("Result")

_MOST_RANGES_SHOWN = 5


def common_fields(training: Training, description: Description) -> dict[str, Any]:
    """The fields of `Fit` that the data alone decide."""
    return {
        "schema": training.schema,
        "summaries": summarise(description),
        "n_rows": training.n_rows,
        "n": training.n,
        "n_dropped": training.n_dropped,
        "training_frame": training.frame,
    }


def lazy_on_dask(method: Callable[[AnyFit, Any], Result]) -> Callable[[AnyFit, Any], Result]:
    """Given a Dask frame, the method returns a Dask collection of its results."""

    @wraps(method)
    def dispatch(self: AnyFit, new: Any) -> Result:
        if not is_distributed(new):
            return method(self, new)
        result: Result = lazily(new, getattr(self, method.__name__), self.schema.formula.columns)
        return result

    return dispatch


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(ABC):
    """A fitted model. It never changes."""

    schema: Schema
    summaries: Summaries
    tuning: Tuning
    n_rows: int
    n: float
    n_dropped: int
    # The rows fitted, for plots and residuals. Cohorts are confidential, so it is never saved.
    training_frame: pd.DataFrame | None = field(default=None, metadata={"saved": False})

    def __getstate__(self) -> dict[str, Any]:
        return {
            f.name: getattr(self, f.name) for f in fields(self) if f.metadata.get("saved", True)
        }

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary().html()

    @property
    def formula(self) -> str:
        return self.schema.formula.text

    def save(self, path: str | os.PathLike[str], include_rows: bool = False) -> None:
        """Write one file, without pickle or the training frame, for `ssanova.load`.

        Parameters
        ----------
        path : str or path
            A file that is already there is replaced, once the new one is complete.

        Examples
        --------
        >>> import tempfile, ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/retinopathy.ssanova")
        """
        kinds: Any = records.DataRecord, getattr(records, type(self).__name__[:-3] + "Details")
        data, details = (k(*(getattr(self, f.name) for f in fields(k))) for k in kinds)
        estimate = vars(self).get("machine") or vars(self)["estimate"]
        fits.save(records.FitRecord(data, self.tuning, estimate, details), path, include_rows)

    def profiles(self, *along: str, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Rows to predict for: some columns across their ranges, the rest at typical values.

        Parameters
        ----------
        *along : str
            Columns to vary over their training range, or over their levels.
        at : mapping, optional
            A value, or several, for any column. The others are at their medians or commonest
            levels. A `random()` variable is at "(new group)", whose effect is zero.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly + bmi", ssanova.datasets.wesdr())
        >>> fit.profiles("dur", at={"gly": [10, 14]}).shape
        (200, 3)
        """
        return profile_frame(self.schema, self.summaries, along, read_at(at))

    def components(
        self, new: Any = None, level: float = 0.95, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Each term's part of each function, with intervals.

        Parameters
        ----------
        new : DataFrame, optional
            The rows to evaluate at; by default, a grid over each term's variables. With rows, the
            intercept and any offset are included, so that the parts sum to `decision_function`.
        level : float
            Of the intervals.
        simultaneous : bool
            Whether a band is to hold a term's whole curve or surface, not each point of it.

        Returns
        -------
        DataFrame
            `class`, `term`, `estimate`, `se`, `lower`, `upper` and the variables.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> list(fit.components().columns)
        ['class', 'term', 'estimate', 'se', 'lower', 'upper', 'dur', 'gly']
        """
        schema, labels, terms = self.schema, self._function_labels, self.schema.formula.terms
        widths = {t.label: self._multiplier(level, t if simultaneous else None) for t in terms}
        widths |= dict.fromkeys((CONSTANT, OFFSET), self._multiplier(level, None))
        if new is None and terms:
            grids = ((term, self._grid(term)) for term in terms)
            frames = [
                component_frame(t.label, labels, self._effect(t, at), at, schema, widths[t.label])
                for t, at in grids
            ]
            return pd.concat(frames, ignore_index=True)
        rows = self._read(pd.DataFrame(index=[0]) if new is None else new)
        ones = np.ones(len(rows.offset))
        constant = self._constant()
        se = None if constant.se is None else constant.se * ones
        effects = {CONSTANT: Effect(constant.estimate * ones, se)}
        effects |= {term.label: self._effect(term, rows.values) for term in terms}
        if schema.formula.offsets:
            offsets = np.tile(rows.offset, (len(labels), 1))
            effects[OFFSET] = Effect(offsets, 0 * offsets)
        return pd.concat(
            component_frame(label, labels, effect, rows.values, schema, widths[label], rows)
            for label, effect in effects.items()
        )

    @property
    @abstractmethod
    def _function_labels(self) -> tuple[Any, ...]:
        """The `class` of each function that results show."""

    @property
    @abstractmethod
    def _design(self) -> Design: ...

    @abstractmethod
    def _constant(self) -> Effect:
        """The intercepts, as (functions, 1)."""

    @abstractmethod
    def _effect(self, term: Term, values: Mapping[str, FloatArray]) -> Effect:
        """`values` need hold only the term's variables."""

    @abstractmethod
    def _summary(self) -> SummaryText: ...

    def _multiplier(self, level: float, whole: Term | None) -> float | FloatArray:
        """Standard errors to each side: of a point, or by function of the `whole` of a term."""
        return normal_multiplier(level)

    def _grid(self, term: Term) -> dict[str, FloatArray]:
        rank = max((c.rank for c in self._design.of_term(term.label)), default=0)
        return term_grid(term, self.schema, self.summaries, rank)

    def _read(self, new: Any) -> NewRows:
        rows = read_new(self.schema, new)
        self._warn_if_outside(rows.values)
        return rows

    def _warn_if_outside(self, values: Mapping[str, FloatArray]) -> None:
        factors = [f for f in self.schema.formula.factors if not f.period]
        outside = []
        for name in dict.fromkeys(name for factor in factors for name in factor.names):
            variable, summary = self.schema.variables[name], self.summaries.variables[name]
            if variable.is_categorical or not len(column := values.get(name, ())):
                continue
            slack = 1e-9 * (summary.upper - summary.lower)
            if np.min(column) < summary.lower - slack or np.max(column) > summary.upper + slack:
                ends = variable.decode(np.array([summary.lower, summary.upper]))
                lower, upper = (f"{end:g}" if variable.kind == "number" else end for end in ends)
                outside.append(f"{name} ({lower} to {upper})")
        if len(outside) > _MOST_RANGES_SHOWN:
            outside = [each.rpartition(" (")[0] for each in outside]
        if outside:
            warn(f"predicting outside the training range of {', '.join(outside)}", DataWarning)

    def _rows_line(self) -> str:
        line = f"{self.n_rows:,} rows used, {self.n_dropped:,} dropped for missing values"
        return line if self.n == self.n_rows else f"{line}; they count as {self.n:,.10g}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classifier(Fit):
    """A fit whose response is a class."""

    class_mass: FloatArray  # the weighted number of training rows in each class

    @property
    def classes(self) -> list[Any]:
        """The labels, as in the data."""
        return list(self.schema.response.levels)

    @abstractmethod
    def _merits(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        """(classes, rows): the class of the largest is predicted."""

    @lazy_on_dask
    def predict(self, new: Any) -> "pd.Series[Any]":
        """The class of least expected cost, for each row of `new`."""
        rows, response = self._read(new), self.schema.response
        codes = rows.expand(self._merits(rows.values, rows.offset).argmax(axis=0))
        return pd.Series(response.decode(codes), index=rows.index, name=response.name)

    def _by_class(self, rows: NewRows, results: FloatArray) -> pd.DataFrame:
        """`results` are (classes, complete rows)."""
        return pd.DataFrame(rows.expand(results.T), rows.index, pd.Index(self.classes), copy=False)

    def _classes_line(self) -> str:
        sizes = zip(self.classes, self.class_mass, strict=True)
        return "classes: " + ", ".join(f"{label} ({mass:,.0f})" for label, mass in sizes)
