"""A fitted regression."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.estimands.mean import Mean
from ssanova.frames import read_new
from ssanova.inference import curves
from ssanova.inference.calibration import calibration, evaluate
from ssanova.inference.contrasts import contrast
from ssanova.inference.display import shown_as, shown_column
from ssanova.inference.intervals import intervals
from ssanova.inference.residuals import residual_columns
from ssanova.models.fit import lazy_on_dask, method_on
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.options import read_seed
from ssanova.plots import estimands as figures
from ssanova.plots.terms import style_of
from ssanova.records import RegressionDetails

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(LikelihoodFit):
    """The result of `regression`."""

    details: RegressionDetails
    training_trials: FloatArray | None = None

    intervals = method_on("estimand", intervals)
    contrast = method_on("estimand", contrast)
    contrast_curve = method_on("estimand", curves.contrast_curve)
    slopes = method_on("estimand", curves.slopes)
    calibration = method_on("estimand", calibration)
    evaluate = method_on("estimand", evaluate)
    plot_contrast = method_on("estimand", figures.plot_contrast)
    plot_calibration = method_on("estimand", figures.plot_calibration)
    effect_curves = method_on("estimand", curves.effect_curves)
    effect_surface = method_on("estimand", curves.effect_surface)
    plot_effect = method_on("estimand", figures.plot_effect)
    plot_surface = method_on("estimand", figures.plot_surface)

    @property
    def estimand(self) -> Mean:
        return Mean(self.functions, self.details)

    @property
    def family(self) -> str:
        return self.estimate.family.name

    @property
    def dispersion(self) -> float:
        """As given, or Pearson's estimate (σ² if Gaussian); for counts, 1 unless clearly above."""
        return self.estimate.dispersion

    @property
    def shape(self) -> float | None:
        """The negative binomial's θ, in the variance μ + μ²/θ."""
        return self.estimate.family.parameters.get("shape")

    @lazy_on_dask
    def predict(self, new: Any) -> pd.Series[float]:
        """The mean for each row of `new`; for a binomial response, that of one trial."""
        rows = self.estimand.read(new)
        return pd.Series(
            rows.expand(self.estimand.means(rows)), rows.index, name=self.schema.response.name
        )

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """The function on the scale of the link, offset included, for each row of `new`."""
        rows = self.estimand.read(new)
        function = self.functions.logits(rows.values, rows.offset).T
        return pd.DataFrame(rows.expand(function), rows.index, list(self.functions.labels))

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
        estimand, generator = self.estimand, np.random.default_rng(read_seed(random_state))
        rows, y = estimand.observed(data, trials)
        mean, trials = estimand.means(rows), rows.roles.get("trials", 1)
        columns = residual_columns(estimand.family, self.dispersion, y, mean, trials, generator)
        return pd.DataFrame({name: rows.expand(c) for name, c in columns.items()}, rows.index)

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

        schema, data_used = self.schema, self.functions.predictors.rows_to_draw(data)
        frame = self.residuals(data, trials=trials)
        name = style_of(schema, labels).name(schema.response.name)
        defaults = {"fitted": f"Fitted {name}", "observed": f"Observed {name}"}
        style = style_of(schema, {**defaults, **(labels or {})})
        kept = frame["quantile"].notna().to_numpy()
        if x is None:
            return residuals_figure(frame[kept], style, ax)
        along = frame["fitted"]
        if x != "fitted" or x in schema.variables:
            x, rows = self.functions.predictors.variable(x), read_new(schema, data_used)
            along = shown_column(schema.variables[x], rows.expand(rows.values[x])).rename(
                shown_as(x)
            )
        return residual_trend_figure(along[kept], frame["quantile"][kept], style, ax)
