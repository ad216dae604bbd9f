"""Each cause's hazard at one time, the window's horizon."""

from collections.abc import Mapping

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.estimands.follow_up import WindowEstimand
from ssanova.families import LOG, Link
from ssanova.inference.linearised import Linearised
from ssanova.survival.clock import functions_of_time

HAZARD_RATIO = "hazard_ratio"


class Hazard(WindowEstimand):
    @property
    def name(self) -> str:
        return "Hazard"

    @property
    def link(self) -> Link:
        return LOG

    @property
    def contrasts(self) -> tuple[str, ...]:
        return HAZARD_RATIO, "ratio", "difference"

    @property
    def times_stated(self) -> Mapping[str, float]:
        return {} if isinstance(time := self.window.horizon, str) else {"at": time}

    def linked(self, values: Values, offset: FloatArray) -> Linearised:
        details, formula = self.follow_up.details, self.functions.predictors.schema.formula
        times = {details.time: self.window.ends(values, len(offset))[1]}
        for label, function in functions_of_time(formula, details.time).items():
            with np.errstate(all="ignore"):
                own = function.evaluate(times)
            # Such as log(time) at 0, where the first interval has its hazard all the same.
            times[label] = np.where(np.isfinite(own), own, details.clock.values[label][0])
        return self.functions.linearised({**values, **times}, offset)


class SteadyHazard(Hazard):
    """For ratios that are the same at any time."""

    @property
    def contrasts(self) -> tuple[str, ...]:
        return HAZARD_RATIO, "ratio"

    @property
    def times_stated(self) -> Mapping[str, float]:
        return {}
