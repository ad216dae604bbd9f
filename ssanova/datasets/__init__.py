"""Real and simulated data for examples, tests and benchmarks."""

from ssanova.datasets.bundled import flchain, lake_acidity, landsat, ozone, wesdr
from ssanova.datasets.clouds import simulated_clouds
from ssanova.datasets.cohort import cohort_probabilities, simulated_cohort
from ssanova.datasets.nhanes_cohort import nhanes

__all__ = [
    "cohort_probabilities",
    "flchain",
    "lake_acidity",
    "landsat",
    "nhanes",
    "ozone",
    "simulated_clouds",
    "simulated_cohort",
    "wesdr",
]
