"""Censored follow-up as arrays: people × intervals, cumulative incidence, and validation."""
