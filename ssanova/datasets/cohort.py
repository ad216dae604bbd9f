"""A simulated diabetes cohort whose true probabilities are known."""

from typing import Literal, overload

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError

_OUTCOMES = ("alive", "diabetes", "heart", "other")
_PREDICTORS = ("age", "hba1c", "sbp")


@overload
def simulated_cohort(
    n: int = ..., *, random_state: int | np.random.Generator = ..., truth: Literal[False] = ...
) -> pd.DataFrame: ...
@overload
def simulated_cohort(
    n: int = ..., *, random_state: int | np.random.Generator = ..., truth: Literal[True]
) -> tuple[pd.DataFrame, pd.DataFrame]: ...
def simulated_cohort(
    n: int = 5000, *, random_state: int | np.random.Generator = 0, truth: bool = False
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate the ten-year outcomes of adults with diabetes. None of them is a real person.

    Parameters
    ----------
    n
        The number of people.
    random_state
        A seed or a NumPy generator.
    truth
        Also return each person's true probabilities, from `cohort_probabilities`.

    Returns
    -------
    people : DataFrame
        `age` (years), `hba1c` (%), `sbp` (systolic pressure, mmHg) and `outcome`: `alive`, or
        dead of `diabetes`, `heart` disease or an `other` cause.
    probabilities : DataFrame
        A column per outcome. Only with `truth=True`.

    Examples
    --------
    >>> people, probabilities = simulated_cohort(1000, truth=True)
    >>> list(people.columns)
    ['age', 'hba1c', 'sbp', 'outcome']
    >>> probabilities.shape
    (1000, 4)
    """
    if not isinstance(n, int | np.integer) or n < 1:
        raise DataError(f"n must be a whole number of people, 1 or more, not {n!r}")
    generator = np.random.default_rng(random_state)
    age = 30 + 58 * generator.beta(2.6, 2.3, n)
    # HbA1c is skewed to the right, and worse controlled in the young; pressure rises with age.
    hba1c = 4.5 + generator.gamma(4.0, 0.82 - 0.004 * (age - 60))
    sbp = (133 + 0.45 * (age - 60)) * generator.lognormal(0.0, 0.13, n)
    people = pd.DataFrame({"age": age.round(), "hba1c": hba1c.round(1), "sbp": sbp.round()})
    probabilities = cohort_probabilities(people)
    thresholds = probabilities.to_numpy().T[:-1].cumsum(axis=0)
    codes = (generator.random(n) > thresholds).sum(axis=0)
    people["outcome"] = pd.Categorical.from_codes(codes, categories=pd.Index(_OUTCOMES))
    return (people, probabilities) if truth else people


def cohort_probabilities(people: pd.DataFrame) -> pd.DataFrame:
    """The true probabilities from which `simulated_cohort` draws its outcomes.

    Each cause's log odds against `alive` is of the form `age + hba1c + sbp + hba1c:sbp`.

    Parameters
    ----------
    people
        Any frame with the columns `age`, `hba1c` and `sbp`.

    Returns
    -------
    DataFrame
        A column per outcome, with the index of `people`.

    Examples
    --------
    >>> person = pd.DataFrame({"age": [60], "hba1c": [7.5], "sbp": [135]})
    >>> cohort_probabilities(person).round(2)
       alive  diabetes  heart  other
    0   0.78      0.03   0.07   0.12
    """
    for name in _PREDICTORS:
        if name not in people.columns:
            raise DataError(f"column {name!r} is missing; the truth needs age, hba1c and sbp")
    odds = np.exp(_log_odds(*(people[name].to_numpy(dtype=float) for name in _PREDICTORS)))
    odds /= odds.sum(axis=0)
    return pd.DataFrame(odds.T, index=people.index, columns=list(_OUTCOMES))


def _log_odds(age: FloatArray, hba1c: FloatArray, sbp: FloatArray) -> FloatArray:
    """Each outcome's log odds against being alive, a row per outcome."""
    decades, sugar, pressure = (age - 60) / 10, (hba1c - 7.5) / 2, (sbp - 135) / 20
    # Hyperbolas make the J and U shapes of real cohorts, and stay plausible far out.
    sugar_bend, pressure_bend = np.hypot(1, sugar) - 1, np.hypot(1, pressure) - 1
    both_high = np.tanh(sugar / 1.5) * np.tanh(pressure / 1.5)
    diabetes = -3.2 + 0.55 * decades + 2.2 * np.tanh(sugar / 1.8) + 0.2 * pressure + 0.4 * both_high
    heart = (
        -2.4
        + (0.9 * decades + 0.06 * decades**2)
        + 0.3 * sugar
        + (0.25 * pressure + 0.55 * pressure_bend)
        + 0.9 * both_high
    )
    other = (
        -1.9
        + (0.8 * decades + 0.1 * decades**2)
        + (0.5 * sugar_bend - 0.1 * sugar)
        + (0.25 * pressure_bend - 0.05 * pressure)
    )
    return np.stack([np.zeros_like(age), diabetes, heart, other])
