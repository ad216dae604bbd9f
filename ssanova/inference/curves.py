"""Contrasts and slopes along one column, the others held fixed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design.summaries import Summaries
from ssanova.errors import DataError
from ssanova.frames import Schema
from ssanova.inference.grids import column_name, profile_frame
from ssanova.inference.intervals import LIMITS

# Of the range or, as a logarithm bends fastest near zero, of the value itself: small against the
# finest detail of any fit, large against rounding error.
_STEP = 1e-6
_LEAST_VALUE = 1e-4  # of the range
_LEAST_ROUNDINGS = 64


@dataclass(frozen=True)
class Curve:
    """Rows along `x`, for each combination of the values in `at`."""

    schema: Schema
    summaries: Summaries
    x: str
    at: Mapping[str, Any]

    @property
    def rows(self) -> pd.DataFrame:
        return profile_frame(self.schema, self.summaries, [self.x], self.at)

    def rows_at(self, reference: Any) -> pd.DataFrame:
        """The same rows, with `x` at one value: by default its median or commonest level."""
        rows, variable = self.rows, self.schema.variables[self.x]
        if reference is None:
            reference = variable.decode([self.summaries.variables[self.x].typical])[0]
        if pd.api.types.is_list_like(reference) or pd.isna(reference):
            raise DataError(f"reference must be one value of {self.x!r}, not {reference!r}")
        rows[self.x] = reference
        return rows

    def neighbours(self) -> tuple[pd.DataFrame, pd.DataFrame, "pd.Series[float]"]:
        """The rows a little above and below, and the distance between them."""
        above, below = self.rows, self.rows
        variable, summary = self.schema.variables[self.x], self.summaries.variables[self.x]
        if variable.is_categorical or summary.upper == summary.lower:
            what = "categorical; compare its levels with contrast_curve"
            raise DataError(
                f"{self.x!r} has no slope, as it is {what if variable.levels else 'constant'}"
            )
        points, width = variable.encode(above[self.x]), summary.upper - summary.lower
        least = _LEAST_VALUE * width if variable.kind == "number" else width
        sizes = np.abs(points)
        step = np.maximum(_STEP * sizes.clip(least, width), _LEAST_ROUNDINGS * np.spacing(sizes))
        # Not past the ends of the range, where a computed variable may be undefined.
        upper = np.minimum(points + step, np.maximum(points, summary.upper))
        lower = np.maximum(points - step, np.minimum(points, summary.lower))
        above[self.x], below[self.x] = variable.decode(upper), variable.decode(lower)
        # Dates and durations were rounded on the way.
        steps = variable.encode(above[self.x]) - variable.encode(below[self.x])
        return above, below, pd.Series(steps)

    def frame(self, contrasts: pd.DataFrame) -> pd.DataFrame:
        """From the rows' contrasts: `class`, `x`, the columns that `at` varies, and the limits."""
        varied = [name for name, value in self.at.items() if pd.api.types.is_list_like(value)]
        order = np.argsort(pd.factorize(contrasts["class"])[0], kind="stable")
        contrasts = contrasts.iloc[order].reset_index(drop=True)
        rows = self.rows[list(dict.fromkeys([self.x, *varied]))].iloc[contrasts["row"]]
        rows = rows.rename(columns=lambda name: column_name(name, ("class", *LIMITS)))
        parts = [contrasts[["class"]], rows.reset_index(drop=True), contrasts[list(LIMITS)]]
        return pd.concat(parts, axis=1)

    def slope_frame(self, differences: pd.DataFrame, steps: "pd.Series[float]") -> pd.DataFrame:
        distance = steps.to_numpy()[differences["row"]]
        return self.frame(differences.assign(**{n: differences[n] / distance for n in LIMITS}))
