"""What is estimated for a row, which is all that intervals, contrasts and figures need to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.errors import DataError
from ssanova.families import IDENTITY, Link
from ssanova.frames import NewRows
from ssanova.inference.functions import LikelihoodFunctions
from ssanova.inference.linearised import Linearised
from ssanova.inference.posterior import Posterior
from ssanova.inference.predictors import Predictors

_CONTRASTS_BY_LINK = {
    "logit": ("odds_ratio", "risk_ratio", "ratio", "difference"),
    "log": ("ratio", "risk_ratio", "difference"),
}


class Scorable(Protocol):
    """Predictions beside what happened, which can be calibrated and scored."""

    @property
    def is_probability(self) -> bool: ...

    def calibration(self, bins: int, level: float) -> pd.DataFrame: ...

    def scores(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class Estimand:
    """The fit's functions themselves. A subclass is something that follows from them."""

    functions: LikelihoodFunctions

    @property
    def link(self) -> Link:
        """To the scale on which errors are about normal."""
        return IDENTITY

    def linked(self, values: Values, offset: FloatArray) -> Linearised:
        """The quantities on the link's scale, with their Jacobian."""
        return self.functions.linearised(values, offset)

    def on_scale(self, scale: str) -> "Estimand":
        if scale not in ("response", "link"):
            raise DataError(f"scale must be 'response' or 'link', not {scale!r}")
        return self if scale == "response" or self.link == IDENTITY else Estimand(self.functions)

    @property
    def labels(self) -> tuple[Any, ...]:
        """The `class` of each quantity."""
        return self.functions.labels

    @property
    def name(self) -> str:
        """What an axis calls it."""
        return self.predictors.schema.response.name

    @property
    def times_stated(self) -> Mapping[str, float]:
        """The times that it is for and that no column holds, by the word that leads to each."""
        return {}

    @property
    def posterior(self) -> Posterior:
        return self.functions.posterior

    @property
    def predictors(self) -> Predictors:
        """The columns that it needs."""
        return self.functions.predictors

    def read(self, new: Any) -> NewRows:
        return self.predictors.read(new)

    def noise(self, values: Values) -> FloatArray | float:
        """The variance of a new observation about it."""
        raise DataError(
            "prediction intervals are for a Gaussian response, not "
            f"{self.functions.estimate.family.name}; leave out prediction=True for intervals of "
            "the mean"
        )

    @property
    def contrasts(self) -> tuple[str, ...]:
        """Those that make sense. All but "difference" and "odds_ratio" are plain ratios."""
        return _CONTRASTS_BY_LINK.get(self.link.name, ("difference", "ratio"))

    @property
    def usual_contrast(self) -> str:
        return self.contrasts[0]

    def with_reference(self) -> tuple["Estimand", int | None]:
        """Quantities that include the one that odds are against, and its place among them.

        Without a place, the odds of each quantity are against its complement.
        """
        return self, None

    def outcomes(self, new: Any, weights: Any) -> Scorable:
        """Its values at rows with their response, for calibration and scores."""
        raise DataError(f"{self.name} is not something that rows can be scored on")
