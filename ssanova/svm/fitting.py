"""From a setting to a machine, on all the rows."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.progress import Report
from ssanova.svm.design import MachineDesign
from ssanova.svm.freedom import degrees_of_freedom
from ssanova.svm.landmarks import find_landmarks, on_landmarks
from ssanova.svm.machine import GaussianTerm, Machine
from ssanova.svm.rows import DistinctRows
from ssanova.svm.sample import MOST_EXACT_ROWS, Hyperparameters, kernel_sums
from ssanova.svm.solution import HingeSolution
from ssanova.svm.solver import LEAST_SINGLE_PRECISION_RIDGE, solve

# With more rows the solver stops at the accepted gap, which single precision can reach.
_MOST_DOUBLE_PRECISION_ROWS = 2_000


@dataclass(frozen=True)
class MachineEstimate:
    """The machine and `edf` have the table's order of classes; the solution has the problem's."""

    machine: Machine
    solution: HingeSolution
    lambdas: FloatArray  # infinite for a dropped component
    sigmas: FloatArray
    edf: FloatArray  # (classes, components)
    confusion: FloatArray  # the mass of the rows, by true and predicted class
    n_landmarks: int  # 0 where the kernels are exact


def fit_machine(
    space: MachineDesign, rows: DistinctRows, setting: Hyperparameters, report: Report
) -> MachineEstimate:
    sample = space.sample(rows)
    solved, own_setting = sample, setting
    if landmarks := find_landmarks(sample, setting):
        solved = on_landmarks(sample, setting, landmarks)
        own_setting = Hyperparameters(setting.amplitudes, np.empty(0))
    dense_type = sample.dense_type(setting, LEAST_SINGLE_PRECISION_RIDGE)
    is_small = len(sample) <= _MOST_DOUBLE_PRECISION_ROWS
    gram = solved.gram(own_setting, np.float64 if is_small else dense_type)
    solution = solve(sample.problem, gram, report)

    found = solution.coefficients[rows.places]
    by_feature = found
    if solved.is_dense:
        by_feature = found @ solved.features.T * solved.variances(own_setting)
    by_feature[:, 0] = solution.intercepts[rows.places]
    gaussians = []
    for place, (points, kernel, multiplier) in enumerate(sample.gaussians(setting)):
        if not landmarks:
            support = solution.duals.any(axis=0) & (multiplier > 0)
            centres, coefficients = points[support], multiplier * found[:, support]
        else:
            own = by_feature[:, solved.columns[len(sample.columns) + place]]
            centres, coefficients = landmarks[place].centres, own @ landmarks[place].whitening
        means = np.average(kernel_sums(kernel, centres, coefficients, points), 1, rows.mass)
        by_feature[:, 0] += means
        coordinates = space.coordinates[place]
        are_rows = not landmarks or landmarks[place].are_rows
        gaussians.append(GaussianTerm(coordinates, kernel, centres, are_rows, coefficients, means))

    machine = Machine(space.design, by_feature[:, : len(sample.features)].copy(), tuple(gaussians))
    confusion = np.zeros((sample.problem.n_classes,) * 2)
    np.add.at(confusion, (sample.problem.labels, solution.scores.argmax(axis=0)), rows.mass)
    on_margin = sample.problem.on_margin(solution.duals)
    with np.errstate(divide="ignore"):
        lambdas = 1 / (2 * rows.problem.counts.sum() * sample.multipliers(setting))
    return MachineEstimate(
        machine,
        solution,
        lambdas,
        setting.sigmas,
        degrees_of_freedom(solved, own_setting, gram, on_margin)[rows.places],
        confusion[np.ix_(rows.places, rows.places)],
        sum(len(each.centres) for each in landmarks) if len(sample) > MOST_EXACT_ROWS else 0,
    )
