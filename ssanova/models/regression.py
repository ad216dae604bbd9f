"""Penalized likelihood for one numeric response."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design import describe
from ssanova.errors import DataError
from ssanova.frames import Role, read_training
from ssanova.frames.inputs import Header, as_frame
from ssanova.kernels.table import UserKernels
from ssanova.likelihood import families
from ssanova.likelihood.objective import Data
from ssanova.models.likelihood_fitting import Request, design_roles, fit_model
from ssanova.models.options import read_kernels
from ssanova.models.regression_fit import RegressionFit
from ssanova.models.response_ranges import range_checks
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
            checks=range_checks(key),
        )
        n = training.n
        if key == "binomial":
            successes, n = training.source.reduce(_successes_and_trials)
            if successes in (0, n):
                outcome = "succeeded" if successes else "failed"
                raise DataError(f"every trial in {training.schema.response.name!r} {outcome}")
        make = partial(
            RegressionFit,
            has_trials=trials is not None,
            trials=_trials_of_new_rows(trials, data),
            training_trials=training.table.roles.get("trials") if training.table else None,
        )
        return fit_model(
            make,
            training,
            describe(training),
            FAMILIES[key],
            [training.schema.response.name],
            Request(criterion, lambdas, rank, select, progress, random_state),
            data=Data(training.source, training.n_rows, n, training.is_weighted),
        )


def _trials_of_new_rows(trials: Any, data: Any) -> str | float | None:
    """Their column or their number. An array says nothing of other rows."""
    if Header(as_frame(data)).is_named_by(trials):
        return str(trials)
    return float(trials) if isinstance(trials, Real) else None


def _successes_and_trials(table: Table) -> Any:
    return np.array([table.counts @ table.response, table.counts @ table.trials])
