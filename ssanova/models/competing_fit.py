"""The result of `competing_risks`: its intervals, contrasts, checks and figures at a horizon."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.errors import DataError
from ssanova.models.competing_hazards import HazardFit
from ssanova.models.competing_horizon import NO_EVENT, AtHorizon
from ssanova.models.drawing import Drawing, as_list, shown_as
from ssanova.models.drawing_responses import ResponseDrawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels, Style

_USUAL = "risk_ratio"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompetingRisksFit(HazardFit, Drawing):
    """The result of `competing_risks`.

    `horizon` and `start` are everywhere as in `cumulative_incidence`. Other options are those of
    the `PolychotomousFit` method of the same name.
    """

    def intervals(
        self, new: Any, level: float = 0.95, *, horizon: Any, start: Any = None
    ) -> pd.DataFrame:
        """`cumulative_incidence` with intervals: `row`, `class`, `estimate`, `lower`, `upper`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age", people, time="futime", censored=0)
        >>> fit.intervals(people.head(3), horizon=3652).shape
        (3, 5)
        """
        return self._at(horizon, start).intervals(new, level)

    def contrast(
        self,
        a: Any,
        b: Any,
        scale: str | None = None,
        level: float = 0.95,
        *,
        horizon: Any,
        start: Any = None,
        average: bool = False,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Compare the cumulative incidences of rows `a` with those of rows `b`.

        `scale` is "risk_ratio" (the default), "difference", or "odds_ratio", of the odds of each
        cause against no event. Ratios of hazards are in `coefficients` and `components`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age + sex", people, time="futime", censored=0)
        >>> men, women = people.assign(sex="M"), people.assign(sex="F")
        >>> bool(fit.contrast(men, women, horizon=3652, average=True)["lower"].item() > 1)
        True
        """
        view = self._at(horizon, start, scale)
        return view.contrast(a, b, scale or _USUAL, level, average=average, weights=weights)

    def contrast_curve(
        self,
        x: str,
        reference: Any = None,
        *,
        horizon: Any,
        start: Any = None,
        scale: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The `contrast` of each value of the column `x` against one value of it."""
        view = self._at_one(horizon, start, scale)
        return view.contrast_curve(x, reference, scale=scale or _USUAL, **options)

    def slopes(
        self,
        x: str,
        *,
        horizon: Any,
        start: Any = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The change in cumulative incidence for each unit of the column `x`, along its range."""
        return self._at_one(horizon, start).slopes(x, at=at, level=level)

    def calibration(
        self,
        new: Any,
        bins: int = 10,
        *,
        horizon: Any,
        start: Any = None,
        level: float = 0.95,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Aalen-Johansen estimates against predicted risk, in bins of it, for each cause.

        `new` has the cause and the times. A bin in which nobody reaches the horizon gets NaN.

        Returns
        -------
        DataFrame
            `class`, `predicted`, `observed` with its `lower` and `upper`, and `n`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age", people[::2], time="futime", censored=0)
        >>> fit.calibration(people[1::2], bins=5, horizon=3652).shape
        (5, 6)
        """
        return self._at_one(horizon, start).calibration(new, bins, level=level, weights=weights)

    def evaluate(
        self, new: Any, horizon: Any, *, start: Any = None, weights: Any = None
    ) -> pd.DataFrame:
        """The Brier score and AUC of each cause, weighted for censoring.

        Censoring is taken to be unrelated to the predictors. Only those under observation at
        `start` are scored. The controls of the AUC include those with another cause.

        Returns
        -------
        DataFrame
            `class`, `brier`, `null_brier` (of one risk for all), `auc`, `events` and `n`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age", people[::2], time="futime", censored=0)
        >>> round(fit.evaluate(people[1::2], 3652)["auc"].item(), 1)
        0.8
        """
        return self._at_one(horizon, start).scores(new, weights)

    def risk_curves(
        self,
        x: str | None = None,
        by: str | None = None,
        *,
        horizon: Any = None,
        start: Any = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each cause's cumulative incidence along time, or along the column `x`, with intervals.

        `horizon` may be several times. By default it is all of follow-up along time, and its end
        along another column.

        Returns
        -------
        DataFrame
            `class`, the model's columns, `estimate`, `lower`, `upper`. Its time is the horizon.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age", people, time="futime", censored=0)
        >>> list(fit.risk_curves(horizon=[365, 3652], at={"age": 70})["futime"])
        [365.0, 3652.0]
        """
        view, rows, _ = self._along(x, by, horizon, start, at)
        return view._curves(rows, level)

    def plot_risk(
        self,
        x: str | None = None,
        by: str | None = None,
        *,
        horizon: Any = None,
        start: Any = None,
        at: Mapping[str, Any] | None = None,
        stacked: bool = True,
        classes: Any = None,
        log: bool = False,
        level: float = 0.95,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `risk_curves`, in a panel for each value of `by` and each horizon.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.flchain()
        >>> fit = ssanova.competing_risks("death ~ age + sex", people, time="futime", censored=0)
        >>> len(fit.plot_risk("age", by="sex", horizon=3652).axes)
        2
        """
        from ssanova.plots.risk import risk_figure

        view, rows, panels = self._along(x, by, horizon, start, at)
        if classes is None:
            classes = [self.classes[code] for code in self.class_mass.argsort(kind="stable")]
        frame = self._of_classes(view._curves(rows, level), classes)
        return risk_figure(
            frame[frame["estimate"] > 0] if log else frame,
            shown_as(x or self.time),
            self._style(labels),
            stacked=stacked,
            by=panels,
            scale="Cumulative incidence",
            density=None if x in (None, self.time) else self.density(x),
            log=log,
            ax=ax,
        )

    def plot_contrast(
        self,
        x: str,
        reference: Any = None,
        *,
        horizon: Any,
        start: Any = None,
        at: Mapping[str, Any] | None = None,
        scale: str | None = None,
        **options: Any,
    ) -> Figure:
        """Draw `contrast_curve`, with a panel for each cause."""
        view, at = self._at(self.time, self._start(start), scale), self._with(at, horizon)
        return view.plot_contrast(x, reference, at=at, scale=scale or _USUAL, **options)

    def plot_calibration(
        self, new: Any = None, bins: int = 10, *, horizon: Any, start: Any = None, **options: Any
    ) -> Figure:
        """Draw `calibration`. `new` is by default the rows fitted, which flatter the fit."""
        return self._at_one(horizon, start).plot_calibration(new, bins, **options)

    def _along(
        self, x: str | None, by: str | None, horizon: Any, start: Any, at: Mapping[str, Any] | None
    ) -> tuple[AtHorizon, pd.DataFrame, list[str]]:
        """Profiles whose time column is the horizon, and the other columns that vary."""
        view = self._at(self.time, self._start(start))
        return view, *view._profiles_by(x or self.time, by, self._with(at, horizon))

    def _with(self, at: Mapping[str, Any] | None, horizon: Any) -> Mapping[str, Any] | None:
        if horizon is None:
            return at
        if self.time in (at or {}):
            raise DataError(f"horizon and at both give {self.time!r}; keep horizon")
        times = [self._instant("horizon", each) for each in as_list(horizon)]
        return {**(at or {}), self.time: self._column(self.time, np.array(times)).tolist()}

    def _profile(self) -> pd.DataFrame | None:
        return ResponseDrawing._profile(self)  # type: ignore[arg-type]

    def _effect_scale(self, style: Style) -> str:
        return f"Effect on log odds\nvs {style.name(NO_EVENT)}"
