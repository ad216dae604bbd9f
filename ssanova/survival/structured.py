"""Follow-up and curves in the forms that scikit-survival uses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ssanova.arrays import BoolArray, FloatArray
from ssanova.errors import DataError


@dataclass(frozen=True, eq=False)
class TimeCurve:
    """One row's survival or cumulative hazard: `y` at the times `x`, and a function of any time."""

    x: FloatArray
    cumulative_hazard: FloatArray
    is_survival: bool

    @property
    def y(self) -> FloatArray:
        return self(self.x)

    def __call__(self, times: Any) -> FloatArray:
        if not np.all((self.x[0] <= np.asarray(times)) & (np.asarray(times) <= self.x[-1])):
            raise DataError(f"times must lie within follow-up, from 0 to {self.x[-1]:g}")
        hazard: FloatArray = np.interp(times, self.x, self.cumulative_hazard)
        return np.exp(-hazard) if self.is_survival else hazard


def read_structured(y: Any) -> tuple[BoolArray, FloatArray, str]:
    """Whether each row had an event, its time, and the name of that."""
    names: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(names) != 2 or y.dtype[0].kind != "b" or y.dtype[1].kind not in "fiu":
        raise DataError(
            "y must be a structured array of a boolean field for the event and a number for the "
            "time, as from np.rec.fromarrays([died, days], names='died,days')"
        )
    return np.asarray(y[names[0]]), np.asarray(y[names[1]], dtype=np.float64), names[1]
