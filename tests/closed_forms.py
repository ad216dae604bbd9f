"""The textbook kernels, written without any of the package's code."""

import numpy as np
from scipy.spatial.distance import cdist


def k1(x):
    return x - 0.5


def k2(x):
    return (k1(x) ** 2 - 1 / 12) / 2


def k4(x):
    return (k1(x) ** 4 - k1(x) ** 2 / 2 + 7 / 240) / 24


def unit(x):
    return (x - x.min()) / np.ptp(x)


def gaps(u):
    return np.abs(np.subtract.outer(u, u))


def centred(kernel, *beside_constant):
    """(I − P) K (I − P)', P projecting on 1 and the columns given, under the data."""
    null = np.column_stack([np.ones(len(kernel)), *beside_constant])
    residual = np.eye(len(kernel)) - null @ np.linalg.pinv(null)
    return residual @ kernel @ residual.T


def linear(x):
    z = (x - x.mean()) / x.std()
    return np.outer(z, z)


def cubic(x):
    u = unit(x)
    return centred(np.outer(k2(u), k2(u)) - k4(gaps(u)), u)


def periodic(x, period):
    return centred(-k4(gaps(x % period / period)))


def first_order(x):
    u = unit(x)
    return centred(np.outer(k1(u), k1(u)) + k2(gaps(u)))


def nominal(codes):
    return centred(np.equal.outer(codes, codes) - 1 / (codes.max() + 1))


def ordinal(codes):
    differences = np.diff(np.eye(codes.max() + 1), axis=0)
    return centred(np.linalg.pinv(differences.T @ differences)[np.ix_(codes, codes)])


def gaussian(points, sigma):
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    return centred(np.exp(-cdist(z, z, "sqeuclidean") / (2 * sigma**2)))


def thin_plate(points):
    scaled = points / np.ptp(points, axis=0).max()
    r = cdist(scaled, scaled)
    radial = r**2 * np.log(r + (r == 0)) if points.shape[1] == 2 else -r
    return centred(radial / (8 * np.pi), scaled)


def laplace(s, t):
    return np.exp(-cdist(s, t))
