"""Penalized likelihood for one numeric response."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design import describe
from ssanova.errors import DataError
from ssanova.frames import Role, RowCheck, read_training
from ssanova.kernels.closed_forms import KernelFunction
from ssanova.likelihood import families
from ssanova.likelihood.objective import Data
from ssanova.models.base import lazy_on_dask
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.likelihood_fitting import Request, design_roles, fit_model, read_kernels
from ssanova.models.summary import SummaryText
from ssanova.table import Table
from ssanova.threads import single_threaded_blas

FAMILIES: Mapping[str, families.Family] = {
    family.name: family
    for family in (
        families.Gaussian(),
        families.Binomial(),
        families.Poisson(),
        families.NegativeBinomial(),
        families.Gamma(),
        families.InverseGaussian(),
    )
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(LikelihoodFit):
    """The result of `regression`."""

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
        family = self.estimate.family
        return family.shape if isinstance(family, families.NegativeBinomial) else None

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


def regression(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    trials: Any = None,
    criterion: str | Callable[[RegressionFit], float] = "gacv",
    lambdas: float | pd.DataFrame | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    select: bool = False,
    kernels: Mapping[str, KernelFunction] | None = None,
    rank: int | str | None = None,
    missing: str = "drop",
    progress: bool | None = None,
    random_state: Any = None,
) -> RegressionFit:
    """Estimate the mean of a numeric response by penalized likelihood.

    Parameters
    ----------
    formula : str
        Such as ``"log10(upo3) ~ sbtp + periodic(day, period=365)"``.
    data : DataFrame
        Of pandas, polars, Arrow or Dask. It is never changed.
    family : str
        "gaussian" (identity link), "binomial" (logit), or "poisson", "negative_binomial", "gamma"
        or "inverse_gaussian" (log).
    trials : column, array or number, optional
        For "binomial": the response is then the number of successes out of these.
    criterion, lambdas, counts, weights, cluster, strata, select, kernels, rank, missing, progress
        As in `polychotomous`.
    random_state : int, optional
        For "cv" and "rangacv". The default is a fixed seed.

    Returns
    -------
    RegressionFit

    Examples
    --------
    >>> import ssanova
    >>> days = ssanova.datasets.ozone()
    >>> fit = ssanova.regression("upo3 ~ sbtp + ibht", days, family="poisson")
    >>> bool(abs(fit.predict(days).mean() - days["upo3"].mean()) < 1e-3)
    True
    """
    key = str(family).lower().replace(" ", "_").replace("-", "_").replace(".", "_")
    if key not in FAMILIES:
        raise DataError(f"family must be one of {', '.join(map(repr, FAMILIES))}, not {family!r}")
    if trials is not None and key != "binomial":
        raise DataError(f"trials is for family='binomial', not for {family!r}")
    kernels = read_kernels(kernels)
    with single_threaded_blas():
        training = read_training(
            formula,
            data,
            response="number",
            counts=counts,
            weights=weights,
            roles={"trials": Role(trials), **design_roles(cluster, strata)},
            missing=missing,
            user_kernels=kernels,
            checks=_range_checks(key),
        )
        n = training.n
        if key == "binomial":
            successes, n = training.source.reduce(_successes_and_trials)
            if successes in (0, n):
                outcome = "succeeded" if successes else "failed"
                raise DataError(f"every trial in {training.schema.response.name!r} {outcome}")
        return fit_model(
            RegressionFit,
            training,
            describe(training, kernels),
            FAMILIES[key],
            [training.schema.response.name],
            Request(criterion, lambdas, rank, select, progress, random_state),
            data=Data(training.source, training.n_rows, n, training.is_weighted),
        )


def _trials(table: Table) -> Any:
    return np.broadcast_to(table.roles.get("trials", 1.0), len(table))


def _successes_and_trials(table: Table) -> Any:
    return np.array([table.counts @ table.response, table.counts @ _trials(table)])


def _range_checks(family: str) -> list[RowCheck]:
    def refuse(is_bad: Callable[[Table], Any], need: str) -> RowCheck:
        return RowCheck(
            is_bad,
            lambda table, row: (
                f"the response is {table.response[row]:g}, but {family} needs {need}"
            ),
        )

    def is_no_count(values: Any) -> Any:
        return (values < 0) | (np.abs(values - np.rint(values)) > 1e-6)

    if family in ("gamma", "inverse_gaussian"):
        return [refuse(lambda table: table.response <= 0, "positive numbers")]
    if family in ("poisson", "negative_binomial"):
        need = "whole counts from 0; for a rate, give the count and offset(log(exposure))"
        return [refuse(lambda table: is_no_count(table.response), need)]
    if family == "binomial":
        return [
            RowCheck(
                lambda table: is_no_count(_trials(table) - 1),
                lambda table, row: f"trials is {_trials(table)[row]:g}, not a whole number from 1",
            ),
            refuse(
                lambda table: is_no_count(table.response) | (table.response > _trials(table)),
                "0 or 1, or with trials= a whole number of successes up to the trials",
            ),
        ]
    return []
