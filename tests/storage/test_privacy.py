"""What docs/saving.md says that files and pickles hold of the training rows."""

import pickle

import numpy as np
import pytest

import ssanova
from tests.storage.cases import simulate


def stored(fit, path):
    fit.components()  # what a fit has cached must not travel either
    fit.save(path)
    return path.read_bytes(), pickle.dumps(fit)


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: ssanova.polychotomous("kind ~ a * b", rows, weights="w", rank=6),
        lambda rows: ssanova.regression("y ~ a + sex", rows, cluster="clinic", rank=6),
        lambda rows: ssanova.msvm("kind ~ a + b", rows, lambdas=1e-3, rank=6),
        lambda rows: ssanova.competing_risks("kind ~ a", rows, time="years", censored="r", rank=6),
    ],
    ids=["polychotomous", "regression", "msvm", "competing_risks"],
)
def test_a_spline_fit_does_not_grow_with_its_rows(model, path):
    sizes = []
    for n in (500, 2000):
        people = simulate(n)
        people.index = people["clinic"] = [f"secret {i // 5}" for i in range(n)]
        fit = model(people)
        contents = stored(fit, path)
        edges = fit.details.clock.intervals.edges if hasattr(fit.details, "clock") else []
        sizes.append([len(each) for each in contents])
        for content in contents:
            assert b"secret" not in content
            for name in ("a", "y", "w", "years"):
                values = np.setdiff1d(people[name][:500], edges)
                # The two ends of the range and the quartiles may be values of rows.
                assert sum(x.tobytes() in content for x in values) <= 5
    assert np.diff(sizes, axis=0).max() < 1500  # a byte for each further row


def test_landmarks_and_support_vectors_are_training_rows(fits, people):
    basis = fits["regression"].estimate.design.marginals
    basis = next(m.basis for m in basis if m.names == ("a", "b") and hasattr(m.basis, "landmarks"))
    term = fits["msvm"].estimate.gaussians[0]
    for points, units in ((basis.landmarks, basis), (term.centres, term.coordinates)):
        rows = points * units.scale + units.centre
        gaps = np.abs(rows[:, None] - people[["a", "b"]].to_numpy()).sum(axis=2)
        assert gaps.min(axis=1).max() < 1e-12


def test_a_group_of_one_row_gives_that_row_away(path):
    people = simulate(300).assign(clinic=np.append(0, 1 + np.arange(299) % 60))
    ssanova.regression("y ~ linear(a) + random(clinic)", people).save(path)
    estimate = ssanova.load(path).estimate
    line = estimate.design.marginals[0].basis
    a = estimate.hessian.cross[0, 1] / line.slopes[0, 0] + line.centre[0]
    assert a == pytest.approx(people["a"][0])
