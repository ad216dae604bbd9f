"""Figures from tidy frames. Importing these modules loads matplotlib, so fits do it on first use.

A column's dtype says how it is shown: as numbers, dates, durations or (Categorical) levels.
"""
