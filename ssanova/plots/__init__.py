"""Figures from tidy frames, and in `terms` and `estimands` from the parts of a fit.

Importing any but those two loads matplotlib, so they do it when a figure is drawn.

A column's dtype says how it is shown: as numbers, dates, durations or (Categorical) levels.
"""
