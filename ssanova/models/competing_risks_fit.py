"""A fitted competing risks model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssanova.estimands.follow_up import FollowUp
from ssanova.estimands.risk import CumulativeIncidence
from ssanova.frames import is_distributed, lazily
from ssanova.inference import curves
from ssanova.inference.calibration import calibration
from ssanova.inference.contrasts import contrast
from ssanova.inference.functions import decomposition
from ssanova.inference.intervals import intervals
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.plots import estimands as figures
from ssanova.records import CompetingRisksDetails

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels


@dataclass(frozen=True, eq=False, repr=False)
class CompetingRisksFit(LikelihoodFit):
    """The result of `competing_risks`.

    `horizon` and `start` are everywhere as in `cumulative_incidence`. Other options are those of
    the `PolychotomousFit` method of the same name.
    """

    details: CompetingRisksDetails

    @property
    def classes(self) -> list[Any]:
        """The causes, as in the data."""
        return list(self.schema.response.levels)

    @property
    def edges(self) -> pd.Series[Any]:
        """Of the intervals, from the beginning of follow-up to its end."""
        time, edges = self.details.time, self.details.clock.intervals.edges
        return pd.Series(self.schema.variables[time].decode(edges), name=time, copy=True)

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
        risks: pd.DataFrame = self._chances(new, horizon, start, of_causes=True)
        return risks

    def survival(self, new: Any, horizon: Any, *, start: Any = None) -> pd.Series[float]:
        """The chance of no event by the horizon: 1 less the sum of `cumulative_incidence`."""
        chances: pd.Series[float] = self._chances(new, horizon, start, of_causes=False)
        return chances

    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each cause's log odds against survival, for one unit of time: about its log hazard.

        It is at the time in `new` or, without that column, averaged over follow-up.
        """
        if is_distributed(new):
            return lazily(new, self.decision_function)  # type: ignore[no-any-return]
        functions, predictors = self.functions, self._follow_up.terms_in(new)
        rows = predictors.read(new)
        logits = functions.constant().estimate + rows.offset
        for term in predictors.schema.formula.terms:
            logits += functions.effect(term.label, rows.values).estimate
        return pd.DataFrame(rows.expand(logits.T), rows.index, pd.Index(self.classes))

    def components(
        self, new: Any = None, level: float = 0.95, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Each term's part of each cause's log odds, as for other fits.

        Given rows without the time column, the terms in time are left out: they average to zero.
        """
        return decomposition(
            self.functions, self._follow_up.terms_in(new), new, level, simultaneous
        )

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
        return intervals(self._risk(horizon, start, by_row=True), new, level)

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
        risk = self._risk(horizon, start, by_row=True)
        return contrast(risk, a, b, scale, level, average=average, weights=weights)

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
        risk = self._risk(horizon, start)
        return curves.contrast_curve(risk, x, reference, scale=scale, **options)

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
        return curves.slopes(self._risk(horizon, start), x, at=at, level=level)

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
        return calibration(self._risk(horizon, start), new, bins, level=level, weights=weights)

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
        return self._risk(horizon, start).outcomes(new, weights).scores()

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
        risk, at = self._risk_along_time(horizon, start, at)
        return curves.risk_curves(risk, x or self.details.time, by, at=at, level=level)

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
        risk, at = self._risk_along_time(horizon, start, at)
        shown = {"stacked": stacked, "classes": classes, "log": log, "labels": labels, "ax": ax}
        return figures.plot_risk(risk, x or self.details.time, by, at=at, level=level, **shown)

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
        risk, at = self._risk_along_time(horizon, start, at)
        return figures.plot_contrast(risk, x, reference, at=at, scale=scale, **options)

    def plot_calibration(
        self, new: Any = None, bins: int = 10, *, horizon: Any, start: Any = None, **options: Any
    ) -> Figure:
        """Draw `calibration`. `new` is by default the rows fitted, which flatter the fit."""
        return figures.plot_calibration(self._risk(horizon, start), new, bins, **options)

    @property
    def _follow_up(self) -> FollowUp:
        return FollowUp(self.functions.predictors, self.details)

    def _risk(self, horizon: Any, start: Any, by_row: bool = False) -> CumulativeIncidence:
        window = self._follow_up.window(horizon, start, by_row)
        return CumulativeIncidence(self.functions, self._follow_up, window)

    def _risk_along_time(
        self, horizon: Any, start: Any, at: Mapping[str, Any] | None
    ) -> tuple[CumulativeIncidence, Mapping[str, Any] | None]:
        """For profiles whose time column is the horizon; and `at`, with any horizons in it."""
        risk = self._risk(self.details.time, self._follow_up.start(start), by_row=True)
        return risk, self._follow_up.at_horizons(at, horizon)

    def _chances(self, new: Any, horizon: Any, start: Any, of_causes: bool) -> Any:
        risk = self._risk(horizon, start, by_row=True)
        if is_distributed(new):
            function = partial(self._chances, horizon=horizon, start=start, of_causes=of_causes)
            return lazily(new, function, risk.predictors.schema.formula.columns)
        rows = risk.read(new)
        chances = rows.expand(risk.probabilities(rows.values, rows.offset).T)
        if of_causes:
            return pd.DataFrame(chances[:, 1:], rows.index, pd.Index(self.classes))
        return pd.Series(chances[:, 0], rows.index, name="survival")
