"""What the kernels need to know of the training data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design.marginals import VariableAxis, measure_all
from ssanova.design.sampling import Ranges, sample_jointly
from ssanova.frames import Schema, Training
from ssanova.kernels.measure import JointSample, Measure, standardisation
from ssanova.table import Source, Table

# Several times the most landmarks that a joint kernel is given.
_SAMPLE_ROWS = 3000


@dataclass(frozen=True)
class Description:
    schema: Schema
    source: Source[Table]
    n: float
    measures: Mapping[VariableAxis, Measure]  # of every variable; a category's is that of its codes
    _samples: dict[tuple[str, ...], JointSample] = field(default_factory=dict)

    def measure(self, name: str, period: float | None = None) -> Measure:
        return self.measures[VariableAxis(name, period)]

    def shares(self, name: str) -> FloatArray:
        """Of a categorical variable's levels."""
        return self.measure(name).weights

    def ranges(self, names: tuple[str, ...]) -> Ranges:
        return {name: (self.measure(name).lower, self.measure(name).upper) for name in names}

    def place(self, name: str) -> tuple[float, float, str]:
        """A key that sorts variables by their data, whatever their units. Names only break ties."""
        measure = self.measure(name)
        has_shape = len(measure.offsets) > 2 and not self.schema.variables[name].is_categorical
        heaping = 0.0 if measure.is_binned else float(measure.weights @ measure.weights)
        return round(measure.kurtosis, 6) if has_shape else np.inf, round(heaping, 9), name

    def sample(self, names: tuple[str, ...]) -> JointSample:
        if names not in self._samples:
            # Each from its shorter tail: the sample ignores the variables' order and signs.
            in_order = tuple(sorted(names, key=self.place))
            ranges = {
                name: (lower, upper) if self.measure(name).direction > 0 else (upper, lower)
                for name, (lower, upper) in self.ranges(in_order).items()
            }
            drawn = sample_jointly(self.source, ranges, _SAMPLE_ROWS)
            as_named = [in_order.index(name) for name in names]
            self._samples[names] = replace(drawn, points=drawn.points[as_named])
        return self._samples[names]

    def standardisation(self, names: tuple[str, ...]) -> tuple[FloatArray, FloatArray]:
        return standardisation([self.measure(name) for name in names])


def describe(training: Training) -> Description:
    schema, source = training.schema, training.source
    categories = {name: len(v.levels) for name, v in schema.variables.items() if v.is_categorical}
    axes = [VariableAxis(name) for name in schema.variables if name not in categories]
    axes += [VariableAxis(n, f.period) for f in schema.formula.factors if f.period for n in f.names]
    measures = measure_all(source, axes)
    if categories:
        mass = source.reduce(lambda table: _mass_by_level(table, categories))
        ends = np.cumsum(list(categories.values()))
        for name, by_level in zip(categories, np.split(mass, ends[:-1]), strict=True):
            codes = np.arange(len(by_level), dtype=np.float64)
            ranks = np.linspace(0, 1, len(codes))
            measures[VariableAxis(name)] = Measure(
                0.0, codes[-1], codes, by_level / by_level.sum(), ranks
            )
    return Description(schema, source, training.n, measures)


def _mass_by_level(table: Table, n_levels: Mapping[str, int]) -> FloatArray:
    mass = table.mass
    return np.concatenate(
        [np.bincount(table.values[name].astype(np.intp), mass, n) for name, n in n_levels.items()],
        dtype=np.float64,
    )
