"""The real tables that both sides fit, all derived from the bundled data sets."""

from functools import cache

import numpy as np
import pandas as pd

from ssanova import datasets

N_COMPARED = 25


def ozone():
    days = datasets.ozone()
    return days.assign(
        month=pd.to_datetime(days["day"] - 1, unit="D", origin="1976-01-01").dt.month,
        fortnight=days["day"] // 14,
        # Equal groups, so that centring under the data is centring over the levels.
        season=np.repeat(["early", "middle", "late"], len(days) // 3),
    )


def lakes():
    return datasets.lake_acidity().assign(logcal=lambda lakes: np.log(lakes["cal"]))


def wesdr_third():
    """Few enough rows for gss to take them all as its basis."""
    return datasets.wesdr().iloc[::3]


def life_table():
    """Deaths, people and years of follow-up in flchain, by age and sex."""
    return (
        datasets.flchain()
        .assign(years=lambda people: people["futime"] / 365.25)
        .groupby(["age", "sex"], as_index=False)
        .agg(deaths=("death", "sum"), people=("death", "size"), years=("years", "sum"))
        .query("years > 0")
    )


def causes():
    """Every other row of flchain: 0 alive; dead of 1 circulatory disease, 2 anything else."""
    people = datasets.flchain().iloc[::2]
    cause = people["death"] * np.where(people["chapter"].isin(["Circulatory"]), 1, 2)
    return people[["age", "sex", "kappa"]].assign(cause=cause)


_BUILDERS = {f.__name__: f for f in (ozone, lakes, datasets.wesdr, wesdr_third, life_table, causes)}


@cache
def frame(name):
    return _BUILDERS[name]().reset_index(drop=True)


def compared_rows(name):
    """Evenly spaced positions, the first and last included."""
    return np.linspace(0, len(frame(name)) - 1, N_COMPARED).round().astype(int)
