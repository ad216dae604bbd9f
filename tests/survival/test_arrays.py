"""The structured products and the derivatives, against the expanded rows and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

from ssanova.algebra import DesignMatrix
from ssanova.frames import read_new
from ssanova.survival.grid import SplitDesign
from ssanova.survival.hazard import LATE, DiscreteHazard
from ssanova.survival.incidence import Incidence
from ssanova.survival.intervals import Intervals
from ssanova.survival.risk_sets import RiskSets, at_risk
from ssanova.table import Table


def table_of(time, cause, entry=None, values=None):
    ones = np.ones(len(time))
    roles = {"time": np.array(time, float)} | ({} if entry is None else {"entry": np.array(entry)})
    return Table(values or {}, np.array(cause, float), ones, ones, 0 * ones, roles)


@pytest.mark.parametrize(
    "formula", ["cause ~ 1", "cause ~ x * group * years", "cause ~ log(years) * x + random(clinic)"]
)
def test_products_are_those_of_the_expanded_design(fit_of, people, formula):
    fit = fit_of(formula, lambdas=1.0)
    layout, some, generator = fit.estimate.layout, people[:150], np.random.default_rng(0)
    read = read_new(fit.schema, some, response=True, censored="alive")
    table = table_of(some["years"], read.response, some["years"] / 3, read.values)
    rows = RiskSets(SplitDesign(layout, fit.details.clock), table)
    expanded = DesignMatrix(layout, rows.table.values, len(rows.table))
    coefficients = generator.normal(size=layout.places.shape)
    vectors = generator.random((2, len(rows.table)))
    assert_allclose(rows.predict(coefficients), expanded.predict(coefficients), atol=1e-9)
    assert_allclose(rows.project(vectors), expanded.project(vectors), atol=1e-9)
    gram, expected = rows.gram(vectors[0]), expanded.gram(vectors[0])
    identity = np.eye(layout.design.n_columns)
    assert_allclose(gram @ identity, expected @ identity, atol=1e-8)
    is_own = np.equal.outer(at_risk(fit.details.clock, table)[0] % len(some), range(len(some)))
    follow = generator.normal(size=(layout.size - layout.n_dense, layout.n_dense))
    by_row = expanded.gradients(vectors * rows.table.counts).reduced(follow)
    assert_allclose(rows.unit_scores(vectors).reduced(follow), is_own.T @ by_row, atol=1e-9)


@pytest.mark.parametrize(
    ("entry", "time", "cause", "counts", "missed"),
    [
        (0.0, 3.0, -1, [1, 0.25], 0),
        (0.0, 3.0, 0, [1, 1], 0),
        (0.0, 2.0, 0, [1], 0),
        (0.0, 0.0, 0, [1], 0),
        (0.0, 0.0, -1, [], 0),
        (1.5, 6.0, -1, [0.25, 1], 0),
        (2.0, 4.0, 0, [1], 0),
        (3.0, 4.0, -1, [0.25], 0),
        (3.0, 4.0, 0, [1], 0.25),
    ],
)
def test_exposure_of_one_person(fit, entry, time, cause, counts, missed):
    clock = replace(fit.details.clock, intervals=Intervals(np.array([0.0, 2, 6])))
    rows = at_risk(clock, table_of([time], [cause], [entry]))[1]
    assert rows.counts.tolist() == counts
    assert rows.response.tolist() == ([-1] * len(counts) + [cause])[1:]
    assert rows.roles[LATE].sum() == missed


def test_loss_after_late_entry_has_its_gradient_and_a_floor():
    family, f = DiscreteHazard((-1, 0, 1), -1, 1.0), np.array([[-2.0, 0.5, 40], [-1.0, 0.3, 0]])
    table = replace(table_of([1] * 3, [0, 1, 0]), roles={LATE: np.array([0.3, 0.9, 0.9])})
    for step, residual in zip(np.eye(2) * 1e-6, family.derivatives(f, table).residual, strict=True):
        up, down = (family.derivatives(f + s * step[:, None], table).loss for s in (1, -1))
        assert_allclose((down - up) / 2e-6, residual, atol=1e-7)
    assert family.derivatives(f, table).loss.min() > -1.5


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(-8, 3))
def test_incidence_is_that_of_the_markov_chain(seed, n_causes, level):
    generator = np.random.default_rng(seed)
    logits, shares = generator.normal(level, 1, (n_causes, 4, 1)), generator.random((4, 1))
    state = np.eye(1 + n_causes)[0]
    for odds, share in zip(np.exp(logits[..., 0].T), shares[:, 0], strict=True):
        rates = np.zeros((1 + n_causes, 1 + n_causes))
        rates[0] = np.append(-1, odds / odds.sum()) * np.log1p(odds.sum())
        state = state @ expm(rates * share)
    incidence = Incidence(logits, shares)
    assert_allclose(incidence.probabilities[:, 0], state, rtol=1e-8, atol=1e-13)
    step = generator.normal(size=logits.shape)
    up, down = (Incidence(logits + s * step, shares).probabilities for s in (1e-6, -1e-6))
    assert_allclose((incidence.derivatives() * step).sum((1, 2)), (up - down) / 2e-6, atol=1e-8)
