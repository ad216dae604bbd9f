"""Figures from tidy frames, and in `terms` and `estimands` from the parts of a fit.

Importing these modules loads matplotlib, so fits do it on first use.

A column's dtype says how it is shown: as numbers, dates, durations or (Categorical) levels.
"""
