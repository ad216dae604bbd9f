"""The structured machine: drop the terms that the classifier does as well without."""

from dataclasses import replace

import numpy as np

from ssanova.arrays import IntArray
from ssanova.svm.search import reweighted
from ssanova.svm.trials import MachineCriterion, Trial

# A model with m more terms must win by this plus √m standard errors: it owes about √m of them to
# its terms having been chosen on the same rows.
_EVIDENCE = 1.0
_ROWS_PER_TERM = 1.5  # and by what a term of noise gained in simulations, in misclassified rows
_DROPPED_SHARE = 0.1  # of the remaining terms at each step, and at least one


def select_terms(judge: MachineCriterion, start: Trial, terms: IntArray) -> Trial:
    """Drop the weakest terms in turn, and keep the fewest that no larger set clearly beats.

    `terms` numbers the term of each component.
    """
    path = [start]
    while len(kept := _kept(path[-1], terms)):
        trial = judge(reweighted(judge.sample, path[-1]))
        _, spreads = judge.sample.sizes(trial.setting, trial.iterate.smoothed_duals)
        order = np.argsort(np.bincount(terms, spreads)[kept])
        weakest = kept[order[: max(1, int(_DROPPED_SHARE * len(kept)))]]
        amplitudes = np.where(np.isin(terms, weakest), 0.0, trial.setting.amplitudes)
        path.append(judge(replace(trial.setting, amplitudes=amplitudes)))

    def is_beaten(trial: Trial) -> bool:
        extras = (len(_kept(other, terms)) - len(_kept(trial, terms)) for other in path)
        return any(
            judge.is_better(other, trial, _EVIDENCE + extra**0.5, _ROWS_PER_TERM * extra)
            for other, extra in zip(path, extras, strict=True)
            if extra > 0
        )

    return next(trial for trial in path[::-1] if not is_beaten(trial))


def _kept(trial: Trial, terms: IntArray) -> IntArray:
    return np.unique(terms[trial.setting.amplitudes > 0])
