"""Penalized likelihood for one numeric response."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design import describe
from ssanova.design.summaries import summarise
from ssanova.errors import DataError
from ssanova.estimands.mean import check_trials
from ssanova.families import FAMILIES, MeanFamily
from ssanova.frames import Role, read_training
from ssanova.frames.inputs import Header, as_frame
from ssanova.kernels.table import UserKernels
from ssanova.losses import IndependentLoss
from ssanova.models.likelihood_fitting import FitRequest, design_roles, fit_model, observations_of
from ssanova.models.options import read_kernels
from ssanova.models.regression_fit import RegressionFit
from ssanova.records import DataRecord, RegressionDetails
from ssanova.table import Table
from ssanova.threads import single_threaded_blas


def regression(
    formula: str,
    data: Any,
    *,
    family: str | MeanFamily = "gaussian",
    trials: Any = None,
    dispersion: float | None = None,
    criterion: str | Callable[[RegressionFit], float] = "gacv",
    lambdas: float | pd.DataFrame | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    subset: Any = None,
    select: bool = False,
    kernels: UserKernels | None = None,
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
    family : str or MeanFamily
        "gaussian" (identity link), "binomial" (logit), or "poisson", "negative_binomial", "gamma"
        or "inverse_gaussian" (log); or an instance of your own subclass of `MeanFamily`.
    trials : column, array or number, optional
        For "binomial": the response is then the number of successes out of these.
    dispersion : float, optional
        Fixes the multiple of the family's variance. By default it is estimated; that of "poisson"
        and "binomial" stays at 1 unless it is clearly above 1.
    criterion, lambdas, counts, weights, cluster, strata, subset
        As in `polychotomous`.
    select, kernels, rank, missing, progress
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
    chosen = _read_family(family)
    check_trials(chosen, trials)
    dispersion, kernels = _read_dispersion(dispersion, chosen), read_kernels(kernels)
    with single_threaded_blas():
        training = read_training(
            formula,
            data,
            response="number",
            counts=counts,
            weights=weights,
            subset=subset,
            roles={"trials": Role(trials), **design_roles(cluster, strata)},
            missing=missing,
            user_kernels=kernels,
            checks=chosen.checks(),
        )
        n = training.n
        if chosen.takes_trials:
            successes, n = training.source.reduce(_successes_and_trials)
            if successes in (0, n):
                outcome = "succeeded" if successes else "failed"
                raise DataError(f"every trial in {training.schema.response.name!r} {outcome}")
        description = describe(training)
        make = partial(
            RegressionFit,
            DataRecord.of(training, summarise(description)),
            details=RegressionDetails(trials is not None, _trials_of_new_rows(trials, data)),
            training_trials=training.table.roles.get("trials") if training.table else None,
        )
        return fit_model(
            make,
            training,
            description,
            IndependentLoss(chosen, replace(observations_of(training), n=n)),
            [training.schema.response.name],
            FitRequest(criterion, lambdas, rank, select, progress, random_state, dispersion),
        )


def _read_family(family: Any) -> MeanFamily:
    if isinstance(family, MeanFamily):
        return family
    key = str(family).lower().replace(" ", "_").replace("-", "_").replace(".", "_")
    if key not in FAMILIES:
        raise DataError(f"family must be one of {', '.join(map(repr, FAMILIES))}, not {family!r}")
    return FAMILIES[key]


def _read_dispersion(dispersion: Any, family: MeanFamily) -> float | None:
    if dispersion is None:
        return None
    is_number = isinstance(dispersion, Real) and not isinstance(dispersion, bool)
    if not is_number or not 0 < float(dispersion) < np.inf:
        raise DataError(
            f"dispersion must be a positive number, or None to estimate it, not {dispersion!r}"
        )
    if not (family.has_dispersion or family.can_overdisperse):
        if dispersion != 1:
            raise DataError(f"family={family.name!r} has no dispersion but 1; leave the option out")
        return None
    return float(dispersion)


def _trials_of_new_rows(trials: Any, data: Any) -> str | float | None:
    """Their column or their number. An array says nothing of other rows."""
    if Header(as_frame(data)).is_named_by(trials):
        return str(trials)
    return float(trials) if isinstance(trials, Real) else None


def _successes_and_trials(table: Table) -> Any:
    return np.array([table.counts @ table.response, table.counts @ table.trials])
