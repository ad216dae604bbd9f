"""The polychotomous likelihood of one person in one interval: survived it, or had an event."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.families import Derivatives, Multinomial
from ssanova.table import Table

LATE = "late"  # a role: for an event in the interval of entry, the part of it that was missed


@dataclass(frozen=True)
class DiscreteHazard(Multinomial):
    """Survival is the baseline class. A part-interval survived comes as a fractional count.

    This is the actuarial rule: an event is exposed to the end of its interval. After an entry a of
    the way in, that is an exposure of 1 − a, and a loss that falls without limit as the risk q
    nears 1. The exposure 1 − a(1 − q²) is the same for small risks, and keeps the loss bounded.
    """

    name = "competing risks"
    intervals_per_person: float

    def derivatives(self, f: FloatArray, table: Table) -> Derivatives:
        whole = super().derivatives(f, table)
        if LATE not in table.roles:
            return whole
        missed, risks = table.roles[LATE], self.observed(table) - whole.residual
        risk = risks.sum(axis=0)
        exposure = 1 - missed * (1 - risk**2)
        return Derivatives(
            whole.loss - missed * (risk + risk**2 / 2),
            whole.residual + (1 - exposure) * risks,
            # Without the exposure's own derivative, which is of third order in the risk.
            lambda a, b: whole.weight(a, b) * exposure,
        )

    def leave_out_products(self, table: Table, derivatives: Derivatives) -> FloatArray:
        # The sum is divided by n, which counts people, and must come to a mean over intervals.
        products = super().leave_out_products(table, derivatives)
        return np.asarray(products / self.intervals_per_person)
