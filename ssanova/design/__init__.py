"""From terms to components, and from rows to their features."""

from ssanova.design.build import Ranks, build_design
from ssanova.design.description import Description, describe
from ssanova.design.design import Component, Design

__all__ = ["Component", "Description", "Design", "Ranks", "build_design", "describe"]
