"""What the penalized likelihood fits share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from ssanova.algebra import evaluate
from ssanova.arrays import FloatArray
from ssanova.design import Component, Design
from ssanova.errors import DataError
from ssanova.formula import Term
from ssanova.frames import read_new
from ssanova.inference.coefficients import coefficient_frame
from ssanova.inference.components import Effect
from ssanova.inference.criterion import CriterionProfile
from ssanova.inference.effects import band_multipliers, term_effect
from ssanova.inference.posterior import Posterior
from ssanova.inference.tables import anova_frame, concurvity_frame
from ssanova.likelihood.estimate import Estimate
from ssanova.models.base import Fit
from ssanova.models.options import smoothing_frame
from ssanova.models.summary import SummaryText


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(Fit):
    """The functions shown are `_mixing @ logits + _shifts`: the logits fitted, re-expressed."""

    estimate: Estimate

    @property
    @abstractmethod
    def _logit_labels(self) -> tuple[Any, ...]:
        """The `class` of each logit that was fitted."""

    @property
    def _function_labels(self) -> tuple[Any, ...]:
        return self._logit_labels

    @property
    def _mixing(self) -> FloatArray:
        return np.eye(self.estimate.family.n_functions)

    @property
    def _shifts(self) -> FloatArray:
        return np.zeros(len(self._mixing))

    @property
    def _term_labels(self) -> list[str]:
        return [term.label for term in self.schema.formula.terms]

    @property
    def _replaced_class_sizes(self) -> FloatArray | None:
        """With `priors`, the sample's: the baseline's, and then each logit's."""
        return None

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.estimate, class_sizes=self._replaced_class_sizes)

    @property
    def smoothing(self) -> pd.DataFrame:
        """A row for each λ: `class`, `term`, `component`, `lambda`, `edf`, `rank`.

        Gaussian terms add `sigma`. Pass the frame as `lambdas` to fit again without tuning.
        """
        estimate = self.estimate
        rows = [
            (
                label,
                c.term,
                c.name,
                chosen,
                estimate.edf[estimate.layout.places[logit, c.columns]].sum(),
                c.rank,
            )
            for logit, label, c, chosen in self._lambdas_in_order()
        ]
        return smoothing_frame(rows, estimate.sigmas)

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of the whole fit, intercepts included."""
        return float(self.estimate.edf.sum())

    @property
    def dropped_terms(self) -> list[str]:
        """The terms that are zero everywhere: removed by `select`, or of a constant variable."""
        design, coefficients = self.estimate.design, self.estimate.by_function
        return [t for t in self._term_labels if not coefficients[:, design.term_columns(t)].any()]

    @property
    def coefficients(self) -> pd.DataFrame:
        """The effects without a smooth part, in the units of the data, with 95% intervals.

        A slope is for one unit (a day, for dates), and a `level` is `against` the first one. The
        intercept is at zero and at first levels of these, and at the average of the other terms.
        Unless the response is Gaussian, `ratio` is exp(`estimate`): an odds or rate ratio.
        Penalized effects, such as interactions, are marked `shrunk`; `anova` tests those.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + linear(gly)", ssanova.datasets.wesdr())
        >>> fit.coefficients["term"].tolist()
        ['(intercept)', 'linear(gly)']
        """
        shown = self._mixing, self._shifts, self._function_labels
        return coefficient_frame(self._posterior, self.schema, self.summaries, *shown)

    def anova(self, by_class: bool = False) -> pd.DataFrame:
        """Whether each term is there, and how much it matters.

        Parameters
        ----------
        by_class : bool
            Give a row for each term in each class's logit against the reference.

        Returns
        -------
        DataFrame
            `term`; `edf`; `p_value`, for the term being zero; `importance`, its share of the
            fitted variation; and `kl_ratio`, the share of the fit that is lost without it. Under
            about 0.02, little is.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly + bmi", ssanova.datasets.wesdr())
        >>> fit.anova().set_index("term")["importance"].idxmax()
        'gly'
        """
        mixing = self._mixing if by_class else None
        return anova_frame(self._posterior, self._term_labels, mixing, self._function_labels)

    def concurvity(self) -> pd.DataFrame:
        """How far the other terms could stand in for each term.

        Returns
        -------
        DataFrame
            `term`; `concurvity`, the share of its variation that the others can mimic, from 0 to 1;
            the `closest` of them, and the `closest_share` that it mimics alone.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.regression("upo3 ~ sbtp + ibtp + vsty", ssanova.datasets.ozone())
        >>> fit.concurvity()["closest"][0]
        'ibtp'
        """
        return concurvity_frame(self.estimate, self._term_labels)

    def criterion_profile(self) -> pd.DataFrame:
        """The GACV as each λ alone moves about the one chosen, whichever criterion chose it.

        The loss is expanded about the fit, so far from it the values are approximate.

        Returns
        -------
        DataFrame
            `class`, `term`, `component`, `lambda`, `value`. Dropped terms have no rows.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> fit.criterion_profile()["term"].unique().tolist()
        ['dur', 'gly']
        """
        profile = CriterionProfile(self.estimate)
        rows = [
            (label, component.term, component.name, chosen * factor, value)
            for logit, label, component, chosen in self._lambdas_in_order()
            if np.isfinite(chosen)
            for factor, value in zip(*profile.along(logit, component), strict=True)
        ]
        return pd.DataFrame(rows, columns=["class", "term", "component", "lambda", "value"])

    def kernel_matrix(self, term: str, component: str, s: Any, t: Any = None) -> pd.DataFrame:
        """A component's kernel K(s, t), centred under the training data, at the fit's rank.

        Parameters
        ----------
        term, component : str
            As in `smoothing`; a main effect also has the component "linear" or "nominal".
        s, t : DataFrame
            The points of the rows and of the columns; `t` is `s` by default.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", people)
        >>> fit.kernel_matrix("dur", "smooth", people.head(3), people.head(2)).shape
        (3, 2)
        """
        design = self.estimate.design
        named = {(c.term, c.name): c for c in self._components_in_order()}
        if (term, component) not in named:
            raise DataError(f"no component {(term, component)}; the fit has {list(named)}")
        left, right = (read_new(self.schema, new) for new in (s, s if t is None else t))
        matrix = design.kernel_matrix(named[term, component], left.values, right.values)
        return pd.DataFrame(left.expand(right.expand(matrix.T).T), left.index, right.index)

    def _logits(self, values: Mapping[str, FloatArray], offset: FloatArray) -> FloatArray:
        """As fitted: (logits, rows)."""
        estimate = self.estimate
        logits = evaluate(estimate.layout, estimate.by_function, values, len(offset))
        return logits + estimate.family.shift(offset) if self.schema.formula.offsets else logits

    def _constant(self) -> Effect:
        estimate = self._mixing @ self.estimate.by_function[:, :1] + self._shifts[:, None]
        return Effect(
            estimate, np.sqrt(self._posterior.of_columns(self._mixing, slice(0, 1))[:, 0])
        )

    def _effect(self, term: Term, values: Mapping[str, FloatArray]) -> Effect:
        return term_effect(self._posterior, self._mixing, term.label, values)

    def _multiplier(self, level: float, whole: Term | None) -> float | FloatArray:
        if whole is None:
            return self._posterior.multiplier(level)
        grid = self._grid(whole)
        return band_multipliers(self._posterior, self._mixing, whole.label, grid, level)

    @property
    def _design(self) -> Design:
        return self.estimate.design

    def _logits_in_order(self) -> list[tuple[int, Any]]:
        """Each logit's place and label, in the order of the classes."""
        labels, levels = self._logit_labels, self.schema.response.levels
        return sorted(
            enumerate(labels), key=lambda p: levels.index(p[1]) if levels and len(labels) > 1 else 0
        )

    def _components_in_order(self) -> list[Component]:
        design = self.estimate.design
        by_name = attrgetter("name")
        return [c for term in self._term_labels for c in sorted(design.of_term(term), key=by_name)]

    def _lambdas_in_order(self) -> list[tuple[int, Any, Component, float]]:
        """Each λ, after its logit's place and label, and its component."""
        places = {id(c): place for place, c in enumerate(self.estimate.design.penalized)}
        return [
            (logit, label, component, self.estimate.lambdas[logit, places[id(component)]])
            for logit, label in self._logits_in_order()
            for component in self._components_in_order()
            if not component.parametric
        ]

    def _summary_of(self, title: str, lines: list[str]) -> SummaryText:
        estimate = self.estimate
        components = self._components_in_order()
        places = {id(c): place for place, c in enumerate(estimate.design.penalized)}
        columns = {}
        for logit, label in self._logits_in_order():
            columns[str(label), "λ"] = [
                "" if c.parametric else f"{estimate.lambdas[logit, places[id(c)]]:.1e}"
                for c in components
            ]
            columns[str(label), "edf"] = [
                f"{estimate.edf[estimate.layout.places[logit, c.columns]].sum():.2f}"
                for c in components
            ]
        index = pd.MultiIndex.from_arrays(
            [[c.term for c in components], [c.name for c in components]]
        )
        lines = [self._rows_line(), *lines, *repr(self.tuning).split("\n")]
        lines += [f"σ of {label}: {sigma:.3g}" for label, sigma in estimate.sigmas.items()]
        if design := estimate.sandwich:
            lines.append(
                f"design-based intervals: {design.n_clusters:,.0f} sampling units in "
                f"{design.n_strata:,} {'stratum' if design.n_strata == 1 else 'strata'}, "
                f"{design.df:,.0f} degrees of freedom"
            )
        if self.dropped_terms:
            lines.append(f"dropped terms: {', '.join(self.dropped_terms)}")
        caption = f"Smoothing ({self.edf:.1f} effective degrees of freedom in all)"
        tables = {caption: pd.DataFrame(columns, index)} if components else {}
        return SummaryText(f"{title}: {self.formula}", lines, tables)
