"""The structured machine: drop the terms that the classifier does as well without."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ssanova.svm.search import reweighted
from ssanova.svm.trials import MachineCriterion, MachineTrial
from ssanova.tuning.selection import select_backward

# A model with m more terms must win by this plus √m standard errors: it owes about √m of them to
# its terms having been chosen on the same rows.
_EVIDENCE = 1.0
_ROWS_PER_TERM = 1.5  # and by what a term of noise gained in simulations, in misclassified rows
_DROPPED_SHARE = 0.1  # of the remaining terms at each step, and at least one


def select_terms(
    judge: MachineCriterion, start: MachineTrial, terms: Sequence[str]
) -> MachineTrial:
    """`terms` has each component's. The λs are reweighted as terms go."""

    def drop_weakest(trial: MachineTrial, kept: Sequence[str]) -> tuple[MachineTrial, list[str]]:
        trial = judge(reweighted(judge.sample, trial))
        _, spreads = judge.sample.sizes(trial.setting, trial.iterate.smoothed_duals)
        in_order = sorted(kept, key=lambda term: spreads[np.isin(terms, term)].sum())
        weakest = in_order[: max(1, int(_DROPPED_SHARE * len(kept)))]
        amplitudes = np.where(np.isin(terms, weakest), 0.0, trial.setting.amplitudes)
        return judge(replace(trial.setting, amplitudes=amplitudes)), weakest

    def beats(larger: MachineTrial, smaller: MachineTrial, count: int) -> bool:
        return judge.is_better(larger, smaller, _EVIDENCE + count**0.5, _ROWS_PER_TERM * count)

    return select_backward(start, terms, drop_weakest, beats)
