"""From coefficients to the summed loss, its score and its Hessian."""

from ssanova.losses.independent import IndependentLoss
from ssanova.losses.loss import Expansion, Loss, Observations, RowBlock, Sums

__all__ = ["Expansion", "IndependentLoss", "Loss", "Observations", "RowBlock", "Sums"]
