"""The structured machine: drop the terms that the classifier does as well without."""

from dataclasses import replace

import numpy as np

from ssanova.arrays import IntArray
from ssanova.svm.judge import Judge, Trial
from ssanova.svm.search import reweighted

# A larger model must win by this many standard errors. The best of many models owes about one of
# them to having been chosen.
_EVIDENCE = 2.0
_DROPPED_SHARE = 0.1  # of the remaining terms at each step, and at least one


def select_terms(judge: Judge, start: Trial, terms: IntArray) -> Trial:
    """Reweight and drop the weakest terms in turn; keep the fewest that rival the best on the way.

    `terms` numbers the term of each component.
    """
    path = [start]
    while path[-1].setting.amplitudes.any():
        setting = reweighted(judge.sample, judge(reweighted(judge.sample, path[-1])))
        sizes = np.bincount(terms, setting.amplitudes)
        kept = np.flatnonzero(sizes)
        weakest = kept[np.argsort(sizes[kept])][: max(1, int(_DROPPED_SHARE * len(kept)))]
        amplitudes = np.where(np.isin(terms, weakest), 0.0, setting.amplitudes)
        path.append(judge(replace(setting, amplitudes=amplitudes)))
    best = min(path, key=lambda trial: trial.value)
    return next(trial for trial in path[::-1] if not judge.is_better(best, trial, _EVIDENCE))
