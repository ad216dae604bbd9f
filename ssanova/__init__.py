"""Smoothing spline ANOVA."""

from ssanova import datasets as datasets
