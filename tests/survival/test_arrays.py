"""The structured products and the derivatives, against the expanded rows and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad_vec
from scipy.linalg import expm

from ssanova.algebra import DesignMatrix
from ssanova.frames import read_new
from ssanova.losses import Loss, Observations
from ssanova.survival.grid import SplitDesign
from ssanova.survival.hazard import Hazards, IntervalOdds
from ssanova.survival.incidence import Incidence
from ssanova.survival.life_table import LifeTable
from ssanova.survival.loss import HazardLoss
from ssanova.survival.risk_sets import RiskSets, at_risk
from ssanova.table import MemorySource, Table, in_parts


def table_of(time, cause, entry=None, values=None):
    ones = np.ones(len(time))
    roles = {"time": np.array(time, float)} | ({} if entry is None else {"entry": np.array(entry)})
    return Table(values or {}, np.array(cause, float), ones, ones, 0 * ones, roles)


def loss_of(fit, people):
    """At the fit's own intervals, with late entry, weights and an offset."""
    read, generator = (
        read_new(fit.schema, people, response=True, censored="alive"),
        np.random.default_rng(1),
    )
    table = table_of(people["years"], read.response, people["entry"], read.values)
    exposure = LifeTable.of(in_parts(table), people["years"].max()).cut(None)[1]
    counts, weights, offset = generator.integers(1, 4, (3, len(table))) * 1.0
    table = replace(table, counts=counts, weights=weights, offset=offset)
    data = Observations(MemorySource(tuple(table.split(700))), len(table), counts.sum(), True)
    design = fit.estimate.design
    return HazardLoss(fit.estimate.family, data, fit.details.clock, exposure, design=design)


@pytest.fixture(scope="module")
def entering(people):
    return people.assign(entry=people["years"] / 3 * (people.index % 2))


@pytest.mark.parametrize(
    "formula", ["cause ~ 1", "cause ~ x * group * years", "cause ~ log(years) * x + random(clinic)"]
)
def test_products_are_those_of_the_expanded_design(fit_of, entering, formula):
    fit = fit_of(formula, entering, lambdas=1.0, entry="entry")
    loss, generator = loss_of(fit, entering), np.random.default_rng(0)
    layout, table = loss.layout, loss.data.source.parts[0].take(slice(100))
    rows = RiskSets(SplitDesign(layout, loss.clock), loss.exposure, table)
    expanded = DesignMatrix(layout, rows.table.values, len(rows.table))
    coefficients = generator.normal(size=layout.places.shape)
    vectors = generator.random((2, len(rows.table)))
    assert_allclose(rows.predict(coefficients), expanded.predict(coefficients), atol=1e-9)
    assert_allclose(rows.project(vectors), expanded.project(vectors), atol=1e-9)
    gram, expected = rows.gram(vectors[0]), expanded.gram(vectors[0])
    identity = np.eye(layout.design.n_columns)
    assert_allclose(gram @ identity, expected @ identity, atol=1e-8)
    is_own = np.equal.outer(at_risk(loss.clock, loss.exposure, table)[0] % 100, range(100))
    follow = generator.normal(size=(layout.size - layout.n_dense, layout.n_dense))
    by_row = expanded.gradients(vectors).reduced(follow)
    assert_allclose(rows.unit_scores(vectors).reduced(follow), is_own.T @ by_row, atol=1e-9)


@pytest.mark.parametrize("formula", ["cause ~ 1", "cause ~ x * group + random(clinic)"])
def test_the_pass_over_people_is_the_pass_over_their_intervals(fit_of, entering, formula):
    fit = fit_of(formula, entering, lambdas=1.0, entry="entry")
    loss, generator = loss_of(fit, entering), np.random.default_rng(0)
    point, step = generator.normal(0, 0.1, (2, loss.layout.size))
    quick, plain = loss.expand(point), Loss.expand(loss, point)
    assert quick.loss == pytest.approx(plain.loss, rel=1e-10)
    assert_allclose(quick.score, plain.score, atol=1e-7)
    assert_allclose(quick.hessian @ step, plain.hessian @ step, atol=1e-7)
    assert_allclose(quick.score_variance @ step, plain.score_variance @ step, atol=1e-7)
    for ours, theirs in zip(loss.constant_sums(), Loss.constant_sums(loss), strict=True):
        assert_allclose(ours, theirs)
    up, down = (loss.expand(point + size * step) for size in (1e-6, -1e-6))
    assert (down.loss - up.loss) / 2e-6 == pytest.approx(quick.score @ step, rel=1e-6)
    assert_allclose((down.score - up.score) / 2e-6, quick.hessian @ step, atol=1e-3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 300), st.sampled_from([2, 30, 1000]), st.booleans())
def test_each_interval_has_the_hazard_of_nelson_aalen_and_efron(seed, n, fineness, is_late):
    generator = np.random.default_rng(seed)
    time = np.append(
        np.floor(generator.weibull(generator.uniform(0.3, 4), n).clip(0, 2) * fineness), fineness
    )
    entry = np.floor(time * generator.random(n + 1) * is_late) * (np.arange(n + 1) % 2 != n % 2)
    people = table_of(time, np.append(generator.integers(-1, 1, n), 0), entry)
    intervals, exposure, events = LifeTable.of(in_parts(people), time.max()).cut(None)
    hazards = np.zeros(len(intervals))
    for moment, tied in zip(
        *np.unique(time[people.response == 0], return_counts=True), strict=True
    ):
        size = np.sum((time >= moment) & ((entry < moment) | (entry == 0)))
        own = intervals.edges[1:-1].searchsorted(moment)
        own += events[own] == 0  # the few events of a lull count with the heap after it
        hazards[own] += np.sum(1 / (size - np.arange(tied)))
    stays = exposure.shares(people)
    assert (stays.sum(axis=0) > 0)[people.response == 0].all()
    assert_allclose(hazards * stays.sum(axis=1), events, rtol=0.02)
    assert (exposure.widths > 0).all()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(-8, 2), st.booleans())
def test_incidence_is_that_of_the_markov_chain(seed, n_causes, level, is_odds):
    generator, family = np.random.default_rng(seed), (IntervalOdds if is_odds else Hazards)((), 1.0)
    f = generator.normal(level, 1, (n_causes, 4, 1))
    shares, lengths = generator.random((2, 4, 1))
    state, area = np.eye(1 + n_causes)[0], 0
    for own, share, length in zip(np.exp(f[..., 0].T), shares[:, 0], lengths[:, 0], strict=True):
        rates = np.zeros((1 + n_causes, 1 + n_causes))
        rates[0] = np.append(-own.sum(), own) * share
        rates *= np.log1p(own.sum()) / own.sum() if is_odds else 1
        area += length * state @ quad_vec(lambda u, rates=rates: expm(rates * u), 0, 1)[0]
        state = state @ expm(rates)
    step = generator.normal(size=f.shape)
    here, up, down = (Incidence(family, np.exp(f + s * step), shares) for s in (0, 1e-6, -1e-6))
    assert_allclose(here.risks()[:, 0], state, rtol=1e-8, atol=1e-13)
    assert_allclose(here.time_lost(lengths)[:, 0], area[1:], rtol=1e-7, atol=1e-13)
    change = (up.risks() - down.risks()) / 2e-6
    assert_allclose((here.risk_slopes() * step).sum((1, 2)), change, atol=1e-8)
    change = (up.time_lost(lengths) - down.time_lost(lengths)) / 2e-6
    assert_allclose((here.time_lost_slopes(lengths) * step).sum((1, 2)), change, atol=1e-8)
