"""A fitted multicategory support vector machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import BoolArray, FloatArray
from ssanova.design import Design
from ssanova.errors import DataError
from ssanova.formula import Term
from ssanova.inference.components import Effect
from ssanova.models.base import lazy_on_dask
from ssanova.models.drawing_classes import ClassDrawing
from ssanova.models.options import smoothing_frame
from ssanova.models.summary import SummaryText
from ssanova.svm.machine import Machine
from ssanova.svm.sample import MOST_EXACT_ROWS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MSVMFit(ClassDrawing):
    """The result of `msvm`.

    Attributes
    ----------
    objective : float
        The mean hinge loss plus the penalty, at the fit.
    duality_gap : float
        Relative: no machine at these λs has an objective below ``objective * (1 - duality_gap)``.
    n_support : int
        How many rows are support vectors.
    n_landmarks : int
        How many landmarks stand in for the rows in Gaussian terms; 0 if the kernels are exact.
    """

    machine: Machine
    lambdas: FloatArray  # in the order of `machine.keys`; infinite for a dropped component
    component_edf: FloatArray  # (classes, components)
    losses: FloatArray  # (true class, predicted class): costs times population over sample share
    confusion_mass: FloatArray
    objective: float
    duality_gap: float
    n_support: int
    n_landmarks: int
    is_support: BoolArray | None = field(default=None, metadata={"saved": False})

    @lazy_on_dask
    def decision_function(self, new: Any) -> pd.DataFrame:
        """Each class's f^j, for each row of `new`. They sum to zero, and the largest wins."""
        rows = self._read(new)
        return self._by_class(rows, self.machine.scores(rows.values, len(rows.offset)))

    @property
    def smoothing(self) -> pd.DataFrame:
        """A row by class and component: `class`, `term`, `component`, `lambda`, `edf`, `rank`.

        The classes share each λ. Gaussian terms add `sigma`, and have rank 0 as they are not
        truncated. Pass the frame as `lambdas` to fit again without tuning.
        """
        machine = self.machine
        ranks = [each.rank for each in machine.design.components] + [0] * len(machine.gaussians)
        rows = [
            (label, *key, self.lambdas[place], self.component_edf[code, place], ranks[place])
            for code, label in enumerate(self.classes)
            for place, key in self._keys_in_order()
        ]
        return smoothing_frame(rows, machine.sigmas)

    @property
    def dropped_terms(self) -> list[str]:
        """The terms that are zero everywhere: removed by `select`, or of a constant variable."""
        kept = {term for place, (term, _) in self._keys_in_order() if self.lambdas[place] < np.inf}
        return [term.label for term in self.schema.formula.terms if term.label not in kept]

    @property
    def support_vectors(self) -> pd.DataFrame:
        """The training rows on or beyond a margin, which alone determine the fit."""
        if self.training_frame is None or self.is_support is None:
            raise DataError(
                "a saved fit keeps no training frame; fit again for its support vectors"
            )
        return self.training_frame.loc[self.is_support]

    @property
    def confusion(self) -> pd.DataFrame:
        """The weighted number of training rows of each true class (rows) by prediction."""
        true, predicted = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(self.confusion_mass, true, predicted, copy=True)

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return tuple(self.classes)

    def _merits(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        return self.machine.scores(values, len(offset))

    def _constant(self) -> Effect:
        return Effect(self.machine.coefficients[:, :1])

    def _effect(self, term: Term, values: Mapping[str, FloatArray]) -> Effect:
        return Effect(self.machine.term_scores(term.label, values))

    @property
    def _design(self) -> Design:
        return self.machine.design

    def _keys_in_order(self) -> list[tuple[int, tuple[str, str]]]:
        """Each component's place and names, in the order of the formula."""
        terms = [term.label for term in self.schema.formula.terms]
        return sorted(enumerate(self.machine.keys), key=lambda pair: terms.index(pair[1][0]))

    def _summary(self) -> SummaryText:
        error = 1 - self.confusion_mass.trace() / self.confusion_mass.sum()
        lines = [
            self._rows_line(),
            self._classes_line(),
            *repr(self.tuning).split("\n"),
            f"{self.n_support:,} support vectors; objective {self.objective:.6g}, "
            f"relative duality gap {self.duality_gap:.1e}",
            *(f"σ of {label}: {sigma:.3g}" for label, sigma in self.machine.sigmas.items()),
        ]
        if self.n_landmarks:
            lines.append(
                f"Gaussian terms use {self.n_landmarks:,} landmarks, since the exact kernel fits "
                f"the memory budget only up to {MOST_EXACT_ROWS:,} distinct rows"
            )
        if self.dropped_terms:
            lines.append(f"dropped terms: {', '.join(self.dropped_terms)}")
        predicted = zip(self.classes, self.confusion_mass.sum(axis=0).tolist(), strict=True)
        if absent := [str(label) for label, mass in predicted if not mass]:
            lines.append(
                f"never predicted: {', '.join(absent)}; if that is wrong, try interactions or a "
                "gaussian() term, or set costs or priors"
            )
        tables = {}
        if self.machine.keys:
            places, keys = map(list, zip(*self._keys_in_order(), strict=True))
            columns = {
                "λ": [f"{value:.1e}" for value in self.lambdas[places]],
                "edf": self.component_edf[:, places].sum(axis=0).round(2),
            }
            tables["Smoothing"] = pd.DataFrame(columns, pd.MultiIndex.from_tuples(keys))
        if not np.allclose(self.losses, 1 - np.eye(len(self.losses))):
            losses = pd.DataFrame(self.losses, self.confusion.index, self.confusion.columns)
            tables["Loss of each error, from costs and priors"] = losses.map("{:.3g}".format)
        caption = f"Confusion table of the training rows ({error:.1%} wrong)"
        tables[caption] = self.confusion.map("{:,.0f}".format)
        return SummaryText(f"Multicategory support vector machine: {self.formula}", lines, tables)
