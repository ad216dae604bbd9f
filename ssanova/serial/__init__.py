"""Noise that is correlated in time."""
