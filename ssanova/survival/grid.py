"""The design on people × intervals, where each column is a person feature times a time feature."""

from dataclasses import dataclass, replace

import numpy as np

from ssanova.algebra import BlockMatrix, DesignMatrix, Gradients, Layout
from ssanova.arrays import BoolArray, FloatArray
from ssanova.design import Component
from ssanova.design.design import Values
from ssanova.survival.intervals import Intervals

# A block's arrays over people × intervals should stay in cache.
_BLOCK_CELLS = 40_000
_WILDEST = 250.0  # a logarithm, twice which cannot overflow


@dataclass(frozen=True, eq=False)
class Clock:
    """The intervals, and the formula's functions of time at their midpoints."""

    intervals: Intervals
    values: Values

    @property
    def block_people(self) -> int:
        return _BLOCK_CELLS // len(self.intervals)


class SplitDesign:
    """A design's columns as steady ones, which ignore time, and moving ones."""

    def __init__(self, layout: Layout, clock: Clock) -> None:
        self.layout, self.clock, design = layout, clock, layout.design
        is_time = [marginal.names[0] in clock.values for marginal in design.marginals]
        is_moving = np.zeros(design.n_columns, dtype=bool)
        steady: list[Component] = []
        of_time: list[FloatArray] = [np.empty((0, len(clock.intervals)))]
        owners = [np.empty(0, dtype=np.intp)]
        # The moving columns share few person features: the constant, then those of these.
        self.person_parts: list[Component] = []
        for component in design.components:
            timed = np.array([is_time[place] for place in component.marginals])
            if not timed.any():
                steady.append(replace(component, start=steady[-1].columns.stop if steady else 1))
                continue
            is_moving[component.columns] = True
            of_time.append(design.features_of([_part(component, timed)], clock.values))
            if timed.all():
                owners.append(np.zeros(len(component.eigenvalues), dtype=np.intp))
                continue
            part = _part(component, ~timed)
            indices, owner = np.unique(part.indices, axis=1, return_inverse=True)
            owners.append(owner.ravel() + 1 + sum(len(p.eigenvalues) for p in self.person_parts))
            self.person_parts.append(
                replace(part, indices=indices, eigenvalues=np.ones(len(indices.T)))
            )
        self.steady_layout = replace(layout, design=replace(design, components=tuple(steady)))
        self.steady, self.moving = np.flatnonzero(~is_moving), np.flatnonzero(is_moving)
        n_steady = self.steady_layout.dense_design.n_columns
        self.order = np.argsort(np.append(self.steady[:n_steady], self.moving))  # of dense columns
        self.time_features = np.vstack(of_time)  # (moving columns, intervals)
        self.owners = np.concatenate(owners)  # each moving column's person feature


def _part(component: Component, kept: BoolArray) -> Component:
    marginals = tuple(np.array(component.marginals)[kept].tolist())
    return replace(component, marginals=marginals, indices=component.indices[kept])


def _exp(logarithms: FloatArray) -> FloatArray:
    return np.asarray(np.exp(logarithms.clip(-_WILDEST, _WILDEST)))


class Grid:
    """Some people in every interval. Arrays over it end in the axes (intervals, people).

    Those that are summed may stop short of the last intervals.
    """

    def __init__(self, split: SplitDesign, values: Values, n_people: int) -> None:
        self.split = split
        self.shape = len(split.clock.intervals), n_people
        self.steady = DesignMatrix(split.steady_layout, values, n_people)
        self._person = np.ones((1, n_people))
        if split.person_parts:
            features = split.layout.design.features_of(split.person_parts, values)
            self._person = np.vstack([self._person, features])
        self._is_owner = np.equal.outer(split.owners, range(len(self._person))) * 1.0

    def predict(self, coefficients: FloatArray) -> FloatArray:
        split = self.split
        moving = coefficients[:, None, split.moving] * split.time_features.T @ self._is_owner
        result: FloatArray = moving @ self._person
        result += self.steady.predict(coefficients[:, split.steady])[:, None]
        return result

    def exponentials(self, coefficients: FloatArray, offset: FloatArray, n_used: int) -> FloatArray:
        """exp(f) times the width, in the first intervals. They are never zero nor infinite."""
        split = self.split
        widths = split.clock.intervals.widths[:n_used, None]
        if split.person_parts:
            return np.asarray(_exp(self.predict(coefficients)[:, :n_used] + offset) * widths)
        in_time = coefficients[:, split.moving] @ split.time_features[:, :n_used]
        risks = _exp(self.steady.predict(coefficients[:, split.steady]) + offset)
        return np.asarray(_exp(in_time)[:, :, None] * widths * risks[:, None])

    def project(self, arrays: FloatArray) -> FloatArray:
        split = self.split
        result = np.empty((len(arrays), split.layout.design.n_columns))
        result[:, split.steady] = self.steady.project(arrays.sum(axis=1))
        by_interval = (arrays @ self._person.T)[:, :, split.owners]
        result[:, split.moving] = (by_interval * split.time_features.T[: arrays.shape[1]]).sum(
            axis=1
        )
        return result

    def gradients(self, slopes: FloatArray) -> Gradients:
        """Person by person, of quantities with these (quantities, functions, ...) slopes."""
        split, steady, summed = self.split, self.steady, slopes.sum(axis=2)
        (size, k, n_people), n_steady = summed.shape, len(steady.features)
        dense, places = np.empty((size, k, len(split.order), n_people)), split.order.argsort()
        dense[:, :, places[:n_steady]] = summed[:, :, None] * steady.features
        dense[:, :, places[n_steady:]] = self._moving_sums(slopes)
        by_person = dense.transpose(3, 0, 1, 2).reshape(n_people * size, split.layout.n_dense)
        return Gradients(
            by_person, steady.grouped_gradients(summed) if split.layout.tiers else None
        )

    def _moving_sums(self, arrays: FloatArray) -> FloatArray:
        """Σ over intervals of each moving column times the arrays: (..., columns, people)."""
        sums: FloatArray = self.split.time_features[:, : arrays.shape[-2]] @ arrays
        return sums * self._person[self.split.owners] if self.split.person_parts else sums

    def gram(self, weights: FloatArray) -> BlockMatrix:
        split, person = self.split, self._person
        mixed = self.steady.project(self._moving_sums(weights))
        by_interval = (weights[:, None] * person @ person.T)[:, split.owners][:, :, split.owners]
        moving = np.einsum("mab,am,bm->ab", by_interval, *[split.time_features] * 2)
        border = split.steady_layout.single.flat(mixed[:, None])
        return self.steady.gram(weights.sum(axis=0)).bordered(border, moving, split.order)
