"""Real and simulated data for examples, tests and benchmarks."""

from ssanova.datasets.cohort import cohort_probabilities, simulated_cohort

__all__ = ["cohort_probabilities", "simulated_cohort"]
