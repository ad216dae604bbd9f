"""A fitted regression."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames import NewRows
from ssanova.inference.calibration import Outcomes
from ssanova.inference.linearised import IDENTITY, LOG, LOGIT, Estimand, Link
from ssanova.inference.residuals import residual_columns
from ssanova.models.base import lazy_on_dask
from ssanova.models.drawing_regression import RegressionDrawing
from ssanova.models.options import read_seed
from ssanova.models.summary import SummaryText
from ssanova.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(RegressionDrawing):
    """The result of `regression`."""

    has_trials: bool = False
    trials: str | float | None = None  # their column or number, unless they came as an array
    training_trials: FloatArray | None = field(default=None, metadata={"saved": False})

    @property
    def family(self) -> str:
        return self.estimate.family.name

    @property
    def dispersion(self) -> float:
        """Pearson's estimate (σ² for a Gaussian response), or 1 where the family fixes it."""
        return self.estimate.dispersion

    @property
    def shape(self) -> float | None:
        """The negative binomial's θ, in the variance μ + μ²/θ."""
        return self.estimate.family.parameters.get("shape")

    @lazy_on_dask
    def predict(self, new: Any) -> "pd.Series[float]":
        """The mean for each row of `new`; for a binomial response, that of one trial."""
        rows = self._read(new)
        mean = self.estimate.family.mean(self._logits(rows.values, rows.offset))[0]
        return pd.Series(rows.expand(mean), rows.index, name=self.schema.response.name)

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """The function on the scale of the link, offset included, for each row of `new`."""
        rows = self._read(new)
        function = self._logits(rows.values, rows.offset).T
        return pd.DataFrame(rows.expand(function), rows.index, list(self._logit_labels))

    def residuals(
        self, data: Any = None, *, trials: Any = None, random_state: Any = None
    ) -> pd.DataFrame:
        """Each row's fitted mean and residuals.

        Parameters
        ----------
        data : DataFrame, optional
            With the response. By default the rows fitted, which a loaded or Dask fit lacks.
        trials : column, array or number, optional
            Those of `data`; by default, the column or number that the fit was given.
        random_state : int, optional
            Quantile residuals of counts are randomised. The default is a fixed seed.

        Returns
        -------
        DataFrame
            `fitted`; `response`, `pearson` and `deviance`, which are not divided by the
            dispersion; and `quantile`, which is standard normal if the model is right.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp", ssanova.datasets.ozone(), family="gamma")
        >>> round(float(fit.residuals()["quantile"].std()), 1)
        1.0
        """
        if data is None:
            if self.training_frame is None:
                raise DataError("a loaded or Dask fit keeps no rows; pass them, as residuals(data)")
            data, trials = self.training_frame, self.training_trials
        rows, y, mean = self._observed(data, trials)
        columns = residual_columns(
            self.estimate.family,
            self.dispersion,
            y,
            mean,
            rows.roles.get("trials", 1),
            np.random.default_rng(read_seed(random_state)),
        )
        return pd.DataFrame({name: rows.expand(c) for name, c in columns.items()}, rows.index)

    def _observed(
        self, data: Any, trials: Any = None, weights: Any = None
    ) -> tuple[NewRows, FloatArray, FloatArray]:
        """The rows, their responses and their means, which for trials are proportions."""
        if trials is not None and self.family != "binomial":
            raise DataError(f"trials is for family='binomial', not for {self.family!r}")
        trials = self.trials if trials is None else trials
        if trials is None and self.has_trials:
            raise DataError(
                "the fit's trials came as an array, so those of other rows are unknown; fit with "
                "trials= naming a column"
            )
        rows = self._read_with(data, response=True, trials=trials, weights=weights)
        assert rows.response is not None
        table = Table(rows.values, rows.response, rows.offset, rows.offset, rows.offset, rows.roles)
        for check in self.estimate.family.checks():
            if len(bad := np.flatnonzero(check.is_bad(table))):
                label = rows.index[rows.complete][bad[0]]
                raise DataError(f"in row {label}, {check.describe(table, bad[0])}")
        family = self.estimate.family
        mean = family.mean(self._logits(rows.values, rows.offset))
        return rows, family.observed(table)[0], mean[0]

    def _outcomes(self, new: Any, weights: Any) -> Outcomes:
        rows, y, mean = self._observed(new, weights=weights)
        outcomes = Outcomes.of(rows, self._logit_labels, mean[None], y[None], self._link == LOGIT)
        return replace(outcomes, is_count=self.family in ("poisson", "negative_binomial"))

    def _losses(self, outcomes: Outcomes) -> dict[str, FloatArray]:
        y, mean = outcomes.observed[0], outcomes.predicted[0]
        if outcomes.is_probability:
            log_loss = -xlogy(y, mean) - xlogy(1 - y, 1 - mean)
            return {"log_loss": log_loss, "brier": y * (1 - mean) ** 2 + (1 - y) * mean**2}
        deviance = self.estimate.family.deviance(y, mean).clip(0)
        return {"deviance": deviance, "squared_error": (y - mean) ** 2}

    def _noise(self, values: Mapping[str, FloatArray]) -> FloatArray | float:
        """A new group adds the variance between groups."""
        if not self.estimate.family.is_quadratic:
            return super()._noise(values)
        design, ratio = self.estimate.design, 1.0
        for component in design.components:
            if component.name == "random":
                codes = values[design.marginals[component.marginals[0]].names[0]]
                ratio = (
                    ratio
                    + (codes < 0)
                    / self.estimate.precision[self.estimate.layout.places[0, component.start]]
                )
        return self.dispersion * ratio

    @property
    def _link(self) -> Link:
        return {"gaussian": IDENTITY, "binomial": LOGIT}.get(self.family, LOG)

    @property
    def _estimand(self) -> Estimand:
        return Estimand(self._logit_labels, self._link, self._functions)

    @property
    def _logit_labels(self) -> tuple[Any, ...]:
        return (self.schema.response.name,)

    def _summary(self) -> SummaryText:
        line = f"family: {self.family}"
        if self.estimate.family.has_dispersion:
            line += f", dispersion {self.dispersion:.4g}"
        if self.shape:
            line += f", shape {self.shape:.4g}"
        return self._summary_of("Regression", [line])
