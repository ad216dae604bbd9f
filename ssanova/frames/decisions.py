"""Read the options that are given by class: population shares and costs of errors."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.errors import DataError
from ssanova.frames.labels import Label, listed, plain, positions, suggestion


def read_priors(priors: Any, classes: Sequence[Label]) -> FloatArray | None:
    """Each class's share of the population, from a mapping or Series on any scale.

    Examples
    --------
    >>> read_priors({"ill": 10, "well": 90}, ("ill", "well")).tolist()
    [0.1, 0.9]
    """
    if priors is None:
        return None
    if not isinstance(priors, Mapping | pd.Series):
        raise DataError(
            f"priors must map each class ({listed(classes)}) to its share of the population, "
            f"not be a {type(priors).__name__}"
        )
    shares = np.zeros(len(classes))
    for code, (label, share) in zip(
        class_codes("priors", priors.keys(), classes), priors.items(), strict=True
    ):
        shares[code] = _amount(f"priors[{label!r}]", share)
    if absent := [label for label, share in zip(classes, shares, strict=True) if share == 0]:
        raise DataError(f"priors must give every class a positive share, but not {listed(absent)}")
    return np.asarray(shares / shares.sum())


def read_costs(costs: Any, classes: Sequence[Label]) -> FloatArray:
    """The cost of each prediction (columns) for each true class (rows). Unnamed errors cost 1.

    `costs` is a DataFrame laid out likewise, or maps a true class to the cost of any error on it.

    Examples
    --------
    >>> read_costs({"ill": 4}, ("ill", "well")).tolist()
    [[0.0, 4.0], [1.0, 0.0]]
    """
    matrix = 1 - np.eye(len(classes))
    if isinstance(costs, pd.DataFrame):
        rows = class_codes("the index of costs", costs.index, classes)
        columns = class_codes("the header of costs", costs.columns, classes)
        for (i, j), cost in np.ndenumerate(costs.to_numpy(dtype=object)):
            if pd.isna(cost):
                continue
            true, predicted = rows[i], columns[j]
            title = f"costs.loc[{classes[true]!r}, {classes[predicted]!r}]"
            matrix[true, predicted] = _amount(title, cost)
            if true == predicted and cost != 0:
                raise DataError(f"{title} is {cost}, but a correct prediction must cost 0")
    elif isinstance(costs, Mapping | pd.Series):
        rows = class_codes("costs", costs.keys(), classes)
        for true, (label, cost) in zip(rows, costs.items(), strict=True):
            matrix[true] *= _amount(f"costs[{label!r}]", cost)
    elif costs is not None:
        raise DataError(
            "costs must be a DataFrame (rows true class, columns predicted class) or map a true "
            f"class ({listed(classes)}) to the cost of an error on it, "
            f"not be a {type(costs).__name__}"
        )
    if not matrix.any():
        raise DataError("costs are all zero; at least one error must cost something")
    return matrix


def class_codes(option: str, labels: Iterable[Any], classes: Sequence[Label]) -> list[int]:
    """Where each of the distinct labels is among the classes, whatever its dtype.

    Examples
    --------
    >>> class_codes("reference", [2.0], (1, 2, 3))
    [1]
    """
    names = ["" if label is None else label for label in map(plain, labels)]
    codes = positions(names, classes)
    for name, code in zip(names, codes, strict=True):
        if code < 0:
            raise DataError(
                f"{option} names {name!r}, which is not a class; {suggestion(name, classes)}"
            )
        if codes.count(code) > 1:
            raise DataError(f"{option} names the class {classes[code]!r} twice")
    return codes


def _amount(title: str, value: Any) -> float:
    if not (isinstance(value, Real | Decimal) and 0 <= float(value) < np.inf):
        raise DataError(f"{title} is {plain(value)!r}; it must be a finite number, not negative")
    return float(value)
