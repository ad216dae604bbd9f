"""Folds depend on the rows' values, and share out every copy."""

import numpy as np
import pytest

from ssanova.table import Table
from ssanova.tuning.folds import deal_by_value, deal_in_turn


def table_of(x, labels, counts):
    ones = np.ones(len(x))
    return Table({"x": np.asarray(x, float)}, labels * ones, counts * ones, ones, 0 * ones)


def test_folds_share_out_every_class_and_every_count():
    labels, counts = np.arange(60) % 3, np.r_[np.ones(57), 5, 12, 1000]
    held_out = deal_in_turn(table_of(np.arange(60), labels, counts), seed=0)
    assert held_out.sum(axis=0) == pytest.approx(counts)
    assert np.ptp(held_out[:, :57] @ np.eye(3)[labels[:57]], axis=0).max() <= 2
    assert held_out[:, -1] == pytest.approx(200, abs=50)
    assert np.ptp(held_out[:, -1]) > 0  # copies fall at random, as rows that merely tie would


@pytest.mark.parametrize("deal", [deal_in_turn, deal_by_value])
def test_a_rows_fold_ignores_the_order_but_not_the_seed(deal):
    rng = np.random.default_rng(0)
    table, order = table_of(rng.normal(size=200), np.arange(200) % 2, 1), rng.permutation(200)
    np.testing.assert_array_equal(deal(table.take(order), 0), deal(table, 0)[:, order])
    assert np.mean(deal(table, 0).argmax(axis=0) == deal(table, 1).argmax(axis=0)) < 0.35


def test_folds_by_value_are_even_on_a_grid_and_ignore_the_parts():
    table = table_of(np.arange(20_000), 0, 1)
    held_out = deal_by_value(table, 0)
    assert held_out.mean(axis=1) == pytest.approx(0.2, abs=0.012)  # four standard errors
    np.testing.assert_array_equal(
        np.hstack([deal_by_value(t, 0) for t in table.split(7000)]), held_out
    )
