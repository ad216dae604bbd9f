"""Smoothing spline ANOVA."""
