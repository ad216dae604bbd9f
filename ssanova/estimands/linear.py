"""The functions themselves, on the scale of the link."""

from ssanova.arrays import FloatArray
from ssanova.design.design import Values
from ssanova.families import IDENTITY, Link
from ssanova.inference.estimand import Estimand
from ssanova.inference.linearised import Linearised


class LinearPredictor(Estimand):
    @property
    def link(self) -> Link:
        return IDENTITY

    def linked(self, values: Values, offset: FloatArray) -> Linearised:
        return self.functions.linearised(values, offset)
