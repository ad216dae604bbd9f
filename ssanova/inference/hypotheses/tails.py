"""The tail of Σ w_i u_i², for standard normal u, from its `traces` Σw, Σw² and Σw³.

Each is exact where the w are equal. An `inflation` of the variance, by heavy tails, makes every
count of squares that many times smaller.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc


class Traces(NamedTuple):
    first: float
    second: float
    third: float


def over_independent_variance(
    statistic: float, traces: Traces, inflation: float, error_df: float
) -> float:
    """Where the variance of u was estimated from other rows, or is known."""
    first, second, third = (each / inflation for each in traces)
    statistic, error_df = statistic / inflation, error_df / inflation
    if min(traces) <= 0:
        return 1.0
    scale, df = third / second, second * (second / third) ** 2
    # Matching three moments shifts the distribution, which is wrong near zero: there, match two.
    if statistic < first:
        scale, df = second / first, first**2 / second
    value = max(df + (statistic - first) / scale, 0.0)
    return float(chdtrc(df, value) if np.isinf(error_df) else fdtrc(df, error_df, value / df))


def under_design(statistic: float, traces: Traces, design_df: float) -> float:
    """Rao and Scott's second-order F."""
    if min(traces) <= 0:
        return 1.0
    df = traces.first**2 / traces.second
    return float(fdtrc(df, df * design_df, statistic / traces.first))


def as_share(share: float, traces: Traces, n_squares: float, inflation: float = 1.0) -> float:
    """Of the sum of `n_squares` squares, the u_i² among them. No w is over 1.

    The share is a mean of the w, and of zeros, under Dirichlet weights. It is referred to the beta
    distribution that ends at 1 and has its first three moments. What cannot occur has a tail of 0.
    """
    mean, second, third = np.divide(traces, n_squares)
    half, above = n_squares / inflation / 2, 1 - mean
    variance = (second - mean**2) / (half + 1)
    if min(traces) <= 0 or variance <= 0 or share >= 1:
        return 0.0
    skew = 2 * (third - 3 * mean * second + 2 * mean**3) / (half + 1) / (half + 2)
    below = mean  # from the start of the distribution to its mean
    if share > mean and skew * above + 2 * variance**2 > 0:
        below = variance * (2 * variance * above - skew) / (skew * above + 2 * variance**2)
    size = 2 * (below * above / variance - 1) / (below + above)
    ratio = (share - mean + below) / below * above / (1 - share)
    return float(fdtrc(size * below, size * above, max(ratio, 0.0)))
