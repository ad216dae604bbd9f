"""Which responses each regression family takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ssanova.frames import RowCheck
from ssanova.table import Table


def range_checks(family: str) -> list[RowCheck]:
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
                lambda table: is_no_count(table.trials - 1),
                lambda table, row: f"trials is {table.trials[row]:g}, not a whole number from 1",
            ),
            refuse(
                lambda table: is_no_count(table.response) | (table.response > table.trials),
                "0 or 1, or with trials= a whole number of successes up to the trials",
            ),
        ]
    return []
