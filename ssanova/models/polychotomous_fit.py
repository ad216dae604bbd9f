"""A fitted polychotomous model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ssanova.arrays import FloatArray
from ssanova.families import Multinomial
from ssanova.families.multinomial import log_softmax
from ssanova.inference.calibration import Outcomes
from ssanova.inference.linearised import LOGIT, Dependence, Estimand, Linearised
from ssanova.models.base import lazy_on_dask
from ssanova.models.drawing_risk import RiskDrawing
from ssanova.models.summary import SummaryText


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PolychotomousFit(RiskDrawing):
    """The result of `polychotomous`."""

    prior_shifts: FloatArray  # by class: log of its population share over its sample share
    costs: FloatArray  # (true class, predicted class)

    @property
    def reference(self) -> Any:
        """The class that logits and odds are expressed against."""
        return self.classes[self._family.reference]

    @lazy_on_dask
    def predict_proba(self, new: Any) -> pd.DataFrame:
        """Each class's probability, for each row of `new`."""
        rows = self._read(new)
        return self._by_class(rows, self._probabilities(rows.values, rows.offset))

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each class's log odds against the reference, for each row of `new`."""
        rows = self._read(new)
        scores = self._scores(rows.values, rows.offset)
        return self._by_class(rows, scores - scores[self._family.reference])

    @property
    def _family(self) -> Multinomial:
        assert isinstance(self.estimate.family, Multinomial)
        return self.estimate.family

    @property
    def _placing(self) -> FloatArray:
        """(classes, logits): gives each class its logit, and the baseline 0."""
        return np.eye(len(self.classes))[:, self._family.codes[1:]]

    @property
    def _logit_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes[code] for code in self._family.codes[1:])

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return tuple(c for code, c in enumerate(self.classes) if code != self._family.reference)

    @property
    def _mixing(self) -> FloatArray:
        return self._against_reference(self._placing)

    @property
    def _shifts(self) -> FloatArray:
        return self._against_reference(self.prior_shifts)

    @property
    def _replaced_class_sizes(self) -> FloatArray | None:
        return self.class_mass[list(self._family.codes)] if self.prior_shifts.any() else None

    def _against_reference(self, by_class: FloatArray) -> FloatArray:
        reference = self._family.reference
        return np.asarray(np.delete(by_class - by_class[reference], reference, axis=0))

    def _scores(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        """(classes, rows), each row up to a constant."""
        return self._placing @ self._logits(values, offset) + self.prior_shifts[:, None]

    def _probabilities(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        return np.exp(log_softmax(self._scores(values, offset)))

    @property
    def _estimand(self) -> Estimand:
        return Estimand(tuple(self.classes), LOGIT, self._log_odds, self._family.reference)

    def _log_odds(self, values: Mapping[str, FloatArray], offset: FloatArray) -> Linearised:
        """Of each class against all the others."""
        scores, placing = self._scores(values, offset), self._placing
        value, slopes = np.empty_like(scores), np.empty((*placing.shape, len(offset)))
        for code, others in enumerate(~np.eye(len(scores), dtype=bool)):
            among = log_softmax(scores[others])
            value[code] = scores[code] - (scores[others][0] - among[0])
            slopes[code] = placing[code, :, None] - placing[others].T @ np.exp(among)
        return Linearised(value, (Dependence(slopes, values),))

    def _outcomes(self, new: Any, weights: Any) -> Outcomes:
        rows = self._read_with(new, response=True, weights=weights)
        assert rows.response is not None
        observed = np.equal.outer(np.arange(len(self.classes)), rows.response) * 1.0
        predicted = self._probabilities(rows.values, rows.offset)
        return Outcomes.of(rows, self.classes, predicted, observed, is_probability=True)

    def _losses(self, outcomes: Outcomes) -> dict[str, FloatArray]:
        predicted, observed = outcomes.predicted, outcomes.observed
        squares = ((observed - predicted) ** 2).sum(axis=0)
        return {
            "log_loss": -xlogy(observed, predicted).sum(axis=0),
            "brier": squares / 2 if len(observed) == 2 else squares,
        }

    def _merits(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        return -self.costs.T @ self._probabilities(values, offset)

    def _summary(self) -> SummaryText:
        baseline = self.classes[self._family.codes[0]]
        against = f"reference: {self.reference}"
        if baseline != self.reference:
            against += f"; λ and edf belong to the logits as fitted, against {baseline}"
        lines = [self._classes_line(), against]
        if self.prior_shifts.any():
            shares = np.exp(self.prior_shifts) * self.class_mass / self.class_mass.sum()
            lines.append(
                "probabilities are for population shares of "
                + ", ".join(f"{s:.3g}" for s in shares)
            )
        return self._summary_of("Polychotomous model", lines)
