"""Fitted cause-specific hazards, and the risks that they add up to by any horizon."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.frames import is_distributed, lazily
from ssanova.frames.inputs import Header, as_frame
from ssanova.inference.posterior import Posterior
from ssanova.models.competing_horizon import AtHorizon
from ssanova.models.competing_window import Window, read_instant, schema_of_people
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.summary import SummaryText
from ssanova.survival.grid import Clock
from ssanova.survival.hazard import DiscreteHazard


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HazardFit(LikelihoodFit):
    """Each function is a cause's log odds against survival, for one unit of time."""

    time: str
    entry: str | None
    censored: Any
    clock: Clock
    class_mass: FloatArray  # the weighted number of events of each cause

    @property
    def classes(self) -> list[Any]:
        """The causes, as in the data."""
        return list(self.schema.response.levels)

    @property
    def edges(self) -> "pd.Series[Any]":
        """Of the intervals, from the beginning of follow-up to its end."""
        times = self.schema.variables[self.time].decode(self.clock.intervals.edges)
        return pd.Series(times, name=self.time, copy=True)

    def cumulative_incidence(self, new: Any, horizon: Any, *, start: Any = None) -> pd.DataFrame:
        """The chance of each cause by the horizon, for each row of `new`.

        Parameters
        ----------
        new : DataFrame or dict
            It needs no time or cause.
        horizon : number, duration or column
            Within follow-up, in the unit of the time column.
        start : number, duration or column, optional
            The risks are for someone with no event by then. By default follow-up's beginning.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age", people, time="futime", censored=0)
        >>> fit.cumulative_incidence({"age": [60, 80]}, 3652)[1].round(1).tolist()
        [0.1, 0.6]
        """
        return self._by_row(new, "incidences", horizon, start)  # type: ignore[no-any-return]

    def survival(self, new: Any, horizon: Any, *, start: Any = None) -> "pd.Series[float]":
        """The chance of no event by the horizon: 1 less the sum of `cumulative_incidence`."""
        return self._by_row(new, "survival", horizon, start)  # type: ignore[no-any-return]

    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each cause's log odds against survival, for one unit of time: about its log hazard.

        It is at the time in `new` or, without that column, averaged over follow-up.
        """
        if is_distributed(new):
            return lazily(new, self.decision_function)  # type: ignore[no-any-return]
        fit = self._for_columns_of(new)
        rows = fit._read(new)
        logits = np.outer(self._constant().estimate, np.ones(len(rows.offset))) + rows.offset
        for term in fit.schema.formula.terms:
            logits += self._effect(term, rows.values).estimate
        return pd.DataFrame(rows.expand(logits.T), rows.index, pd.Index(self.classes))

    def components(
        self, new: Any = None, level: float = 0.95, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Each term's part of each cause's log odds, as for other fits.

        Given rows without the time column, the terms in time are left out: they average to zero.
        """
        fit = self if new is None else self._for_columns_of(new)
        return LikelihoodFit.components(fit, new, level, simultaneous)

    def _for_columns_of(self, new: Any) -> "HazardFit":
        if self.time in Header(as_frame(new)).names:
            return self
        formula, timed = self.schema.formula, self.clock.values.keys()
        terms = (t for t in formula.terms if timed.isdisjoint(f.names[0] for f in t.factors))
        people = schema_of_people(self.schema, self.clock, self.time, [])
        return replace(self, schema=replace(people, formula=replace(formula, terms=tuple(terms))))

    def _by_row(self, new: Any, method: str, horizon: Any, start: Any) -> Any:
        view = self._at(horizon, start)
        if not is_distributed(new):
            return getattr(view, method)(new)
        function = partial(self._by_row, method=method, horizon=horizon, start=start)
        return lazily(new, function, view.schema.formula.columns)

    def _at(self, horizon: Any, start: Any, scale: str | None = None) -> AtHorizon:
        """A name stands for a column of the new rows; the time column's ranges over follow-up."""
        first, last = self.clock.intervals.edges[[0, -1]].tolist()
        window = Window(
            start if isinstance(start, str) else self._instant("start", start, first),
            horizon if isinstance(horizon, str) else self._instant("horizon", horizon),
        )
        lower = first if isinstance(window.start, str) else window.start
        times = replace(self.summaries.variables[self.time], lower=lower, upper=last, typical=last)
        shared: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields(LikelihoodFit)}
        shared |= {
            "schema": schema_of_people(self.schema, self.clock, self.time, window.columns),
            "summaries": replace(
                self.summaries, variables={**self.summaries.variables, self.time: times}
            ),
        }
        return AtHorizon(whole=self, window=window, has_survival=scale == "odds_ratio", **shared)

    def _at_one(self, horizon: Any, start: Any, scale: str | None = None) -> AtHorizon:
        """The same window for every row."""
        return self._at(self._instant("horizon", horizon), self._start(start), scale)

    def _start(self, start: Any) -> float:
        return self._instant("start", start, float(self.clock.intervals.edges[0]))

    def _instant(self, option: str, given: Any, default: float | None = None) -> float:
        given = default if given is None else given
        return read_instant(option, given, self.schema.variables[self.time])

    def _warn_if_outside(self, values: Mapping[str, FloatArray]) -> None:
        # Time's range is that of the intervals' midpoints, which every cohort's times exceed.
        super()._warn_if_outside({n: v for n, v in values.items() if n not in self.clock.values})

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.estimate, n_parts=len(self.clock.intervals))

    @property
    def _codes(self) -> tuple[int, ...]:
        assert isinstance(self.estimate.family, DiscreteHazard)
        return self.estimate.family.codes[1:]

    @property
    def _logit_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes[code] for code in self._codes)

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes)

    @property
    def _mixing(self) -> FloatArray:
        return np.eye(len(self.classes))[:, self._codes]

    def _summary(self) -> SummaryText:
        edges, sizes = self.clock.intervals.edges, zip(self.classes, self.class_mass, strict=True)
        events = ", ".join(f"{label} ({mass:,.0f})" for label, mass in sizes)
        unit = " days" * (self.schema.variables[self.time].kind == "duration")
        lines = [
            f"events: {events}; censored: {abs(self.n - self.class_mass.sum()):,.0f}",
            f"follow-up: {self.time} from {edges[0]:g} to {edges[-1]:g}{unit}, "
            f"in {len(edges) - 1} interval{'s' * (len(edges) > 2)}",
        ]
        return self._summary_of("Competing risks model", lines)
