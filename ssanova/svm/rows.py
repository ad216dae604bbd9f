"""The distinct rows, in an order that depends on neither the frame's order nor the class names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ssanova.arrays import FloatArray, IntArray
from ssanova.svm.problem import Problem, hinge_problem
from ssanova.table import Table


@dataclass(frozen=True)
class DistinctRows:
    values: Mapping[str, FloatArray]
    problem: Problem
    mass: FloatArray
    places: IntArray  # of each class of the table, among the problem's
    of_rows: IntArray  # for each row of the table, the distinct row that stands for it


def distinct_rows(table: Table, costs: FloatArray, classes: Sequence[int]) -> DistinctRows:
    """Repeated rows become counts, so that both ways of writing them give one fit.

    `classes` are the table's codes, in the order that the problem is to have.
    """
    labels = table.response.astype(np.intp)
    places = np.argsort(classes)
    columns = [table.values[name] for name in sorted(table.values)]
    first, of_rows = _distinct([*columns, places[labels], table.weights])
    counts = np.bincount(of_rows, table.counts).astype(np.float64)
    mass = counts * table.weights[first]
    problem = hinge_problem(places[labels[first]], costs[np.ix_(classes, classes)], mass, counts)
    return DistinctRows(table.take(first).values, problem, mass, places, of_rows)


def _distinct(columns: list[FloatArray | IntArray]) -> tuple[IntArray, IntArray]:
    """One row of each distinct combination, in sorted order, and each row's place among those."""
    order = np.lexsort(columns[::-1])
    is_new = np.zeros(len(order), dtype=bool)
    is_new[0] = True
    for column in columns:
        is_new[1:] |= np.diff(column[order]) != 0
    places = np.empty_like(order)
    places[order] = is_new.cumsum() - 1
    return order[is_new], places
