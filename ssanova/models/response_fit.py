"""Intervals, contrasts and checks of a fit that gives each row a mean or class probabilities."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.errors import DataError
from ssanova.frames import NewRows, Role, read_new
from ssanova.frames.inputs import Header, as_frame
from ssanova.inference.calibration import Outcomes, calibration_frame
from ssanova.inference.contrasts import contrast_frame
from ssanova.inference.curves import Curve
from ssanova.inference.grids import read_at
from ssanova.inference.intervals import interval_frame
from ssanova.inference.linearised import IDENTITY, Dependence, Estimand, Linearised
from ssanova.models.likelihood_fit import LikelihoodFit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResponseFit(LikelihoodFit):
    """What `polychotomous` and `regression` fits share."""

    def intervals(
        self, new: Any, level: float = 0.95, *, scale: str = "response", prediction: bool = False
    ) -> pd.DataFrame:
        """Each class's probability, or the mean, with an interval, for each row of `new`.

        Parameters
        ----------
        new : DataFrame
        level : float
        scale : "response" or "link"
            "link" gives the functions of `decision_function`, without the reference.
        prediction : bool
            For a Gaussian response: the interval is for a new observation, not for its mean.

        Returns
        -------
        DataFrame
            `row` (the label in the index of `new`), `class`, `estimate`, `lower`, `upper`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
        >>> fit.intervals(people.head(3)).shape
        (6, 5)
        """
        estimand, rows = self._estimand_on(scale), self._read(new)
        noise = self._noise(rows.values) if prediction else 0.0
        return interval_frame(self._posterior, estimand, rows, level, noise)

    def contrast(
        self,
        a: Any,
        b: Any,
        scale: str | None = None,
        level: float = 0.95,
        *,
        average: bool = False,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Compare rows `a` with rows `b`: a over b, or a minus b.

        Parameters
        ----------
        a, b : DataFrame or dict
            Paired by position. A single row is compared with every row of the other.
        scale : str, optional
            For probabilities, "odds_ratio" (the default; of p_j/p_reference), "risk_ratio" or
            "difference". For means, "ratio" or "difference", by default as the link suggests.
        level : float
        average : bool
            Compare the mean probability or response of `a` with that of `b`: a standardised effect.
            They may then have different numbers of rows.
        weights : column or array, optional
            Of the rows in that average. Each side uses its own column, if it has it.

        Returns
        -------
        DataFrame
            `row` (unless averaged), `class`, `estimate`, `lower`, `upper`, `p_value`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
        >>> ratio = fit.contrast(people.assign(gly=14), people.assign(gly=10), average=True)
        >>> bool(ratio["lower"].item() > 1)
        True
        """
        if weights is not None and not average:
            raise DataError("weights are those of an average; pass average=True too")
        first, second = self._read(a), self._read(b)
        if weights is not None:
            first, second = self._weighted((a, b), (first, second), weights)
        return contrast_frame(self._posterior, self._estimand, first, second, scale, level, average)

    def contrast_curve(
        self,
        x: str,
        reference: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        scale: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The contrast of each value of the column `x` against one value of it.

        Parameters
        ----------
        x : str
        reference : optional
            By default the median, or the commonest level.
        at : mapping, optional
            As in `profiles`. It may give the values of `x` too.
        scale, level
            As in `contrast`.

        Returns
        -------
        DataFrame
            `class`, `x` under its own name, any column that `at` varies, `estimate`, `lower`,
            `upper`.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> list(fit.contrast_curve("gly", 10).columns)
        ['class', 'gly', 'estimate', 'lower', 'upper']
        """
        curve = Curve(self.schema, self.summaries, x, read_at(at))
        return curve.frame(self.contrast(curve.rows, curve.rows_at(reference), scale, level))

    def slopes(
        self,
        x: str,
        *,
        at: Mapping[str, Any] | None = None,
        scale: str = "response",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The change for each unit of the column `x` (a day, for dates), along its range.

        `scale` is as in `intervals`; the rest, and the result, are as in `contrast_curve`.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> bool(fit.slopes("gly", at={"gly": 12}, scale="link")["lower"].item() > 0)
        True
        """
        curve, estimand = (
            Curve(self.schema, self.summaries, x, read_at(at)),
            self._estimand_on(scale),
        )
        above, below, steps = curve.neighbours()
        pair = self._read(above), read_new(self.schema, below)
        differences = contrast_frame(self._posterior, estimand, *pair, "difference", level)
        return curve.slope_frame(differences, steps)

    def calibration(
        self, new: Any, bins: int = 10, *, level: float = 0.95, weights: Any = None
    ) -> pd.DataFrame:
        """Observed against predicted, in bins of the prediction, for each class.

        Parameters
        ----------
        new : DataFrame
            With the response. Incomplete rows are left out.
        bins : int
            They hold equal shares of the rows; tied predictions make fewer.
        level : float
        weights : column or array, optional
            Relative weights of the rows.

        Returns
        -------
        DataFrame
            `class`, `predicted`, `observed` with its `lower` and `upper`, and `n`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
        >>> fit.calibration(people[::2], bins=5).shape
        (10, 6)
        """
        return calibration_frame(self._outcomes(new, weights), bins, level)

    def evaluate(self, new: Any, *, weights: Any = None) -> "pd.Series[float]":
        """Mean scores on rows with their response, lower being better, and their number `n`.

        For probabilities they are `log_loss` and `brier` (summed over the classes, and halved if
        there are two, as is usual); for means, `deviance` and `squared_error`.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ gly", people[1::2])
        >>> list(fit.evaluate(people[::2]).index)
        ['log_loss', 'brier', 'n']
        """
        outcomes = self._outcomes(new, weights)
        scores = {name: outcomes.mean(rows) for name, rows in self._losses(outcomes).items()}
        return pd.Series({**scores, "n": outcomes.counts.sum()})

    @property
    @abstractmethod
    def _estimand(self) -> Estimand:
        """On the scale of the response."""

    @abstractmethod
    def _outcomes(self, new: Any, weights: Any) -> Outcomes: ...

    @abstractmethod
    def _losses(self, outcomes: Outcomes) -> dict[str, FloatArray]:
        """Each row's, by the name of their mean."""

    def _noise(self, values: Values) -> FloatArray | float:
        """The variance of a new observation about its mean."""
        raise DataError(
            f"prediction intervals are for a Gaussian response, not {self.estimate.family.name}; "
            "leave out prediction=True for intervals of the mean"
        )

    def _estimand_on(self, scale: str) -> Estimand:
        if scale not in ("response", "link"):
            raise DataError(f"scale must be 'response' or 'link', not {scale!r}")
        if scale == "response":
            return self._estimand
        return Estimand(self._function_labels, IDENTITY, self._functions)

    def _functions(self, values: Values, offset: FloatArray) -> Linearised:
        mixing = self._mixing
        slopes = np.broadcast_to(mixing[:, :, None], (*mixing.shape, len(offset)))
        value = mixing @ self._logits(values, offset) + self._shifts[:, None]
        return Linearised(value, (Dependence(slopes, values),))

    def _weighted(
        self, given: Sequence[Any], sides: Sequence[NewRows], weights: Any
    ) -> list[NewRows]:
        """A side of several rows that has the column is weighted by its own; else the longer is."""
        sizes = [len(side.index) for side in sides]
        has_own = [
            isinstance(weights, str) and size > 1 and weights in Header(as_frame(new)).names
            for new, size in zip(given, sizes, strict=True)
        ]
        has_own[sizes.index(max(sizes))] |= not any(has_own)
        return [
            self._read_with(new, weights=weights) if is_weighted else side
            for new, side, is_weighted in zip(given, sides, has_own, strict=True)
        ]

    def _read_with(self, new: Any, response: bool = False, **sources: Any) -> NewRows:
        roles = {name: Role(source) for name, source in sources.items() if source is not None}
        rows = read_new(self.schema, new, response=response, roles=roles)
        weights = rows.roles.get("weights", np.ones(len(rows.offset)))
        if (weights < 0).any():
            row = rows.index[rows.complete][int(np.argmin(weights))]
            raise DataError(f"weights cannot be negative, but row {row} has {weights.min():g}")
        if response:
            if not weights.any():
                raise DataError("no row is complete, with its response, and of positive weight")
            self._warn_if_outside(rows.values)
        return rows
