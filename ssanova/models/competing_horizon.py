"""A competing risks fit at a horizon, where it gives probabilities as the other fits do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.frames import NewRows
from ssanova.inference.calibration import Outcomes
from ssanova.inference.intervals import LIMITS
from ssanova.inference.linearised import LOGIT, Dependence, Estimand, Linearised
from ssanova.inference.posterior import Posterior
from ssanova.models.competing_checks import FollowUp, read_follow_up
from ssanova.models.competing_window import Window, check_window
from ssanova.models.drawing_responses import ResponseDrawing
from ssanova.models.summary import SummaryText
from ssanova.survival.grid import Grid, SplitDesign
from ssanova.survival.incidence import Incidence
from ssanova.survival.intervals import entry_times
from ssanova.survival.validation import area_under_curve
from ssanova.table import Table

if TYPE_CHECKING:
    from ssanova.models.competing_hazards import HazardFit

NO_EVENT = "no event"
_FLOOR = 1e-290  # a risk of zero, at the start, comes back from the logit below this


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AtHorizon(ResponseDrawing):
    """`whole` hands it the work that depends on a horizon. Its schema is that of people."""

    whole: HazardFit
    window: Window
    has_survival: bool  # survival is among the quantities, as the reference of odds

    def incidences(self, new: Any) -> pd.DataFrame:
        rows = self._read(new)
        risks = rows.expand(self._probabilities(rows.values, rows.offset)[1:].T)
        return pd.DataFrame(risks, rows.index, pd.Index(self.whole.classes))

    def survival(self, new: Any) -> pd.Series[float]:
        rows = self._read(new)
        chances = rows.expand(self._probabilities(rows.values, rows.offset)[0])
        return pd.Series(chances, rows.index, name="survival")

    def intervals(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        frame, limits = super().intervals(*arguments, **options), list(LIMITS)
        frame[limits] = frame[limits].mask(frame[limits] < _FLOOR, 0.0)
        return frame

    def calibration(
        self, new: Any, bins: int = 10, *, level: float = 0.95, weights: Any = None
    ) -> pd.DataFrame:
        return self._follow_up(new, weights).calibration(bins, level)

    def scores(self, new: Any, weights: Any) -> pd.DataFrame:
        outcomes = self._outcomes(new, weights)
        means = {n: list(map(outcomes.mean, rows)) for n, rows in self._losses(outcomes).items()}
        pairs = zip(outcomes.predicted, outcomes.observed > 0, strict=True)
        return pd.DataFrame(
            {
                "class": outcomes.labels,
                **means,
                "auc": [area_under_curve(*pair, outcomes.weights) for pair in pairs],
                "events": np.count_nonzero(outcomes.observed, axis=1),
                "n": len(outcomes.weights),
            }
        )

    def _outcomes(self, new: Any, weights: Any) -> Outcomes:
        return self._follow_up(new, weights).outcomes()

    def _losses(self, outcomes: Outcomes) -> dict[str, FloatArray]:
        """By cause."""
        shares = np.array([[outcomes.mean(each)] for each in outcomes.observed])
        return {
            "brier": (outcomes.observed - outcomes.predicted) ** 2,
            "null_brier": (outcomes.observed - shares) ** 2,
        }

    def _follow_up(self, new: Any, weights: Any) -> FollowUp:
        whole, ends = self.whole, self.window.ends({}, 1)
        check_window(whole.clock, *ends)
        start, horizon = (end.item() for end in ends)
        roles = {"time": whole.time, "entry": whole.entry, "weights": weights}
        people = read_follow_up(self.schema, new, roles, whole.censored)
        time, entry = people.roles["time"], entry_times(people)
        # Events at the very beginning of follow-up belong to it; those at a later start do not.
        is_free = time >= start if start <= whole.clock.intervals.edges[0] else time > start
        people = people.take(is_free & ((entry <= start) | (entry < horizon)))
        self._warn_if_outside(people.values)
        risks = self._probabilities(people.values, people.offset)[1:]
        return FollowUp(whole.classes, people, risks, start, horizon)

    def _probabilities(self, values: Values, offset: FloatArray) -> FloatArray:
        """(1 + causes, rows): of no event, then of each cause."""
        blocks = [each.probabilities for each in self._incidences(values, offset, slice(None))]
        return np.hstack([np.empty((1 + len(self._mixing), 0)), *blocks])

    def _incidences(self, values: Values, offset: FloatArray, used: slice) -> Iterator[Incidence]:
        split, intervals = (
            SplitDesign(self.estimate.layout, self.whole.clock),
            self.whole.clock.intervals,
        )
        coefficients, ones = self._mixing @ self.estimate.by_function, np.ones(len(offset))
        for people in Table(values, ones, ones, ones, offset).split(self.whole.clock.block_people):
            logits = Grid(split, people).predict(coefficients)
            logits += people.offset + np.log(intervals.widths)[:, None]
            shares = intervals.shares(*self.window.ends(people.values, len(people)))
            yield Incidence(logits[:, used], shares[used])

    @property
    def _estimand(self) -> Estimand:
        if self.has_survival:
            return Estimand((NO_EVENT, *self._function_labels), LOGIT, self._log_odds, 0)
        return Estimand(self._function_labels, LOGIT, self._log_odds)

    def _log_odds(self, values: Values, offset: FloatArray) -> Linearised:
        kept, n_causes = slice(int(not self.has_survival), None), len(self._mixing)
        horizon = self.window.ends(values, len(offset))[1].max(initial=0)
        n_used = 1 + int(self.whole.clock.intervals.edges[1:-1].searchsorted(horizon))
        blocks = list(self._incidences(values, offset, slice(n_used)))
        risks = np.hstack([np.empty((1 + n_causes, 0)), *(b.probabilities for b in blocks)])
        slopes = np.concatenate(
            [np.empty((1 + n_causes, n_causes, n_used, 0)), *(b.derivatives() for b in blocks)], -1
        )
        slopes = slopes[kept, self._mixing.argmax(axis=0)]

        def in_interval(place: int) -> Dependence:
            times = {
                name: np.full(len(offset), v[place]) for name, v in self.whole.clock.values.items()
            }
            return Dependence(slopes[:, :, place], {**values, **times})

        return LOGIT.of(Linearised(risks[kept], tuple(map(in_interval, range(n_used)))))

    def _read(self, new: Any) -> NewRows:
        rows = super()._read(new)
        ends = self.window.ends(rows.values, len(rows.offset))
        check_window(self.whole.clock, *ends, rows.index[rows.complete])
        return rows

    def _warn_if_outside(self, values: Mapping[str, FloatArray]) -> None:
        self.whole._warn_if_outside(values)

    @property
    def _posterior(self) -> Posterior:
        return self.whole._posterior

    @property
    def _logit_labels(self) -> tuple[Any, ...]:
        return self.whole._logit_labels

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return self.whole._function_labels

    @property
    def _mixing(self) -> FloatArray:
        return self.whole._mixing

    @property
    def _usual_contrast(self) -> str:
        return "odds_ratio"  # which marks the results as probabilities

    @property
    def _reference_class(self) -> Any:
        return NO_EVENT

    def _summary(self) -> SummaryText:
        return self.whole._summary()
