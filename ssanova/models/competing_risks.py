"""Cause-specific risk from censored follow-up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design import describe
from ssanova.design.summaries import summarise
from ssanova.errors import DataError
from ssanova.frames import Role, read_training
from ssanova.frames.labels import plain
from ssanova.kernels.table import UserKernels
from ssanova.models.classes import canonical_order, class_masses
from ssanova.models.competing_risks_fit import CompetingRisksFit
from ssanova.models.likelihood_fitting import Request, design_roles, fit_model, observations_of
from ssanova.models.options import read_kernels
from ssanova.records import CompetingRisksDetails, DataRecord
from ssanova.survival.clock import (
    TIME_CHECKS,
    check_follow_up,
    exposures,
    on_the_clock,
    set_clock,
    with_time_at_risk,
)
from ssanova.survival.hazard import DiscreteHazard
from ssanova.survival.intervals import CENSORED
from ssanova.survival.risk_sets import IntervalLoss
from ssanova.threads import single_threaded_blas


def competing_risks(
    formula: str,
    data: Any,
    *,
    time: str,
    censored: Any,
    entry: str | None = None,
    n_intervals: int | None = None,
    criterion: str | Callable[[CompetingRisksFit], float] = "gacv",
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
) -> CompetingRisksFit:
    """Estimate the risk of each of several competing causes from censored follow-up.

    Follow-up is cut into intervals, in each of which a person survives or has an event of one
    cause. Each cause's log odds against survival is the formula plus a smooth function of time.

    Parameters
    ----------
    formula : str
        The left side is the cause. Naming the time in an interaction, as in
        ``"cause ~ age + sex + age:months"``, lets an effect change over follow-up.
    data : DataFrame
        A row for each person; of pandas, polars, Arrow or Dask. It is never changed.
    time : str
        The column of times to the event or to censoring: numbers from 0, or durations.
    censored : label or None
        The cause of those still at risk when last seen, None meaning blank.
    entry : str, optional
        The column of times at which people came under observation, if not 0.
    n_intervals : int, optional
        The most intervals to cut follow-up into. By default 20, or up to 60 if hazards are high.
    criterion, lambdas, counts, weights, cluster, strata, subset, select
        As in `polychotomous`.
    kernels, rank, missing, progress, random_state
        As in `polychotomous`. A missing time is always an error.

    Returns
    -------
    CompetingRisksFit

    Examples
    --------
    >>> import ssanova
    >>> people = ssanova.datasets.flchain()
    >>> fit = ssanova.competing_risks("death ~ age + sex", people, time="futime", censored=0)
    >>> fit.cumulative_incidence({"age": 70, "sex": "F"}, 3652).round(1)
         1
    0  0.2
    """
    time, entry = _column("time", time), None if entry is None else _column("entry", entry)
    if pd.api.types.is_list_like(censored):
        raise DataError(f"censored must be one label or None, not {censored!r}; merge those labels")
    kernels = read_kernels(kernels)
    with single_threaded_blas():
        training = read_training(
            formula,
            data,
            response="classes",
            counts=counts,
            weights=weights,
            subset=subset,
            roles={"time": Role(time), "entry": Role(entry), **design_roles(cluster, strata)},
            missing=missing,
            user_kernels=kernels,
            censored=censored,
            checks=TIME_CHECKS,
            implied=time,
        )
        check_follow_up(training, time, entry)
        description = describe(training)
        clock = set_clock(description, time, n_intervals)
        masses = class_masses(description)
        codes = canonical_order(description, masses)
        exposure = training.source.reduce(partial(exposures, clock))
        description = on_the_clock(description, clock, exposure)
        summaries = with_time_at_risk(summarise(description), description, clock)
        details = CompetingRisksDetails(masses, time, entry, plain(censored), clock)
        make = partial(CompetingRisksFit, DataRecord.of(training, summaries), details=details)
        family = DiscreteHazard((CENSORED, *codes), CENSORED, float(exposure.sum() / training.n))
        return fit_model(
            make,
            training,
            description,
            IntervalLoss(family, observations_of(training), clock),
            [training.schema.response.levels[code] for code in codes],
            Request(criterion, lambdas, rank, select, progress, random_state),
            # The censored come last, where their code of -1 finds them.
            class_mass=np.append(masses, max(training.n - masses.sum(), 1.0)),
        )


def _column(option: str, given: Any) -> str:
    if not isinstance(given, str | int):
        raise DataError(
            f"{option} must be the name of a column, not a {type(given).__name__}; "
            "add it to the data with .assign()"
        )
    return str(given)
