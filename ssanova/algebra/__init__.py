"""Where each coefficient lies, and matrices over them. Only these know that groups are sparse."""

from ssanova.algebra.covariance import Covariance
from ssanova.algebra.design_matrix import DesignMatrix, Gradients, evaluate
from ssanova.algebra.layout import Layout
from ssanova.algebra.matrix import BlockMatrix
from ssanova.algebra.system import System

__all__ = ["BlockMatrix", "Covariance", "DesignMatrix", "Gradients", "Layout", "System", "evaluate"]
