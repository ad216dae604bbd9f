"""The folds of cross-validation, for rows that stand for several copies."""

from zlib import crc32

import numpy as np

from ssanova.arrays import FloatArray, IntArray

N_FOLDS = 5


def deal_copies(copies: FloatArray, own: IntArray, seed: int) -> FloatArray:
    """(rows, folds): one copy of each row goes to its `own` fold, and the others fall at random.

    Copies dealt evenly would make each fold a replica of the rest, which rewards interpolation.
    """
    others = (np.ceil(copies) - 1).astype(np.int64)
    generator = np.random.default_rng([seed, crc32(others.tobytes())])
    dealt = generator.multinomial(others, np.full(N_FOLDS, 1 / N_FOLDS)).astype(np.float64)
    dealt[np.arange(len(own)), own] += copies - others
    return dealt
