"""The figures that probabilities and means share: contrasts and calibration."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssanova.errors import DataWarning, warn
from ssanova.inference.intervals import LIMITS
from ssanova.models.drawing import Drawing, shown_as
from ssanova.models.response_fit import ResponseFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ssanova.plots.style import Labels


class ResponseDrawing(Drawing, ResponseFit):
    def plot_contrast(
        self,
        x: str,
        reference: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        scale: str | None = None,
        classes: Any = None,
        level: float = 0.95,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `contrast_curve`, with a panel for each class. Ratios get a logarithmic axis.

        Examples
        --------
        >>> import ssanova
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", ssanova.datasets.wesdr())
        >>> fit.plot_contrast("gly", 10).axes[0].get_yscale()
        'log'
        """
        from ssanova.plots.curves import contrast_figure, held_fixed

        style, scale = self._style(labels), scale or self._usual_contrast
        rows, by = self._profiles_by(x, None, at)
        at = {str(name): list(column.drop_duplicates()) for name, column in rows.items()}
        frame = self.contrast_curve(x, reference, at=at, scale=scale, level=level)
        frame = self._typed(self._of_classes(frame, classes), ("class", *LIMITS))
        base = [self.summaries.variables[x].typical]
        base_value = self._column(x, base if reference is None else self._codes_of(x, reference))
        held = held_fixed(self._typed(rows, ()), [shown_as(x), *by], style)
        note = f"Against {style.settings({shown_as(x): base_value.iloc[0]})}"
        name = scale.replace("_", " ").capitalize()
        if scale == "odds_ratio" and len(style.classes) > 2:
            name += f" vs {style.name(self._reference_class)}"
        return contrast_figure(
            frame,
            shown_as(x),
            style,
            scale=style.name(scale, name),
            is_ratio=scale != "difference",
            note=f"{note}; a{held[1:]}" if held.startswith("At") else note,
            by=by,
            density=self.density(x),
            ax=ax,
        )

    def plot_calibration(
        self,
        new: Any = None,
        bins: int = 10,
        *,
        classes: Any = None,
        level: float = 0.95,
        weights: Any = None,
        labels: Labels = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `calibration`, with a panel for each class; of two, for the one that is modelled.

        `new` is by default the rows fitted, each counted once, which flatter the fit.

        Examples
        --------
        >>> import ssanova
        >>> people = ssanova.datasets.wesdr()
        >>> fit = ssanova.polychotomous("ret ~ dur + gly", people[::2])
        >>> fit.plot_calibration(people[:600:2], bins=5).axes[0].get_xlabel()
        'Predicted probability'
        """
        from ssanova.plots.calibration import calibration_figure

        frame = self.calibration(self._rows_or_training(new), bins, level=level, weights=weights)
        is_weighted = self.n != self.n_rows or self.estimate.score_variance is not None
        if (
            new is None
            and weights is None
            and (is_weighted or self._replaced_class_sizes is not None)
        ):
            warn(
                "the fit has counts, weights or priors, but each of its rows is counted once here, "
                "so it may look miscalibrated; pass weights=",
                DataWarning,
            )
        if classes is None and len(self._function_labels) == 1:
            classes = self._function_labels
        scale = "mean" if self._usual_contrast != "odds_ratio" else "probability"
        frame = self._of_classes(frame, classes)
        return calibration_figure(frame, self._style(labels), scale=scale, ax=ax)

    def _profile(self) -> pd.DataFrame | None:
        chosen = self.smoothing[["class", "term", "component", "lambda"]]
        return self.criterion_profile().merge(chosen.rename(columns={"lambda": "chosen"}))

    @property
    def _usual_contrast(self) -> str:
        names = {"polychotomous": "odds_ratio", "binomial": "odds_ratio", "gaussian": "difference"}
        return names.get(self.estimate.family.name, "ratio")

    @property
    def _reference_class(self) -> Any:
        return next(c for c in self.schema.response.levels if c not in self._function_labels)

    def _curves(self, rows: pd.DataFrame, level: float, prediction: bool = False) -> pd.DataFrame:
        """`intervals`, class by class, beside the rows that they are for."""
        intervals = self.intervals(rows, level, prediction=prediction)
        intervals = self._of_classes(intervals, intervals["class"].unique())
        variables = self._typed(rows, ()).iloc[intervals["row"]].set_axis(intervals.index)
        parts = [intervals[["class"]], variables, intervals[list(LIMITS)]]
        return pd.concat(parts, axis=1).reset_index(drop=True)
