"""What every kernel must be: symmetric, positive semi-definite, centred, and its closed form."""

import numpy as np
import pandas as pd
import pytest

import ssanova
from tests import closed_forms as closed


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    n = 45
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "a": rng.gamma(3, size=n).round(1),
            "b": rng.normal(100, 15, n),
            "c": rng.uniform(size=n),
            "g": rng.permutation(np.r_[np.arange(5), rng.integers(0, 5, n - 5)]),
        }
    )


def points(frame, names):
    return frame[list(names)].to_numpy()


CASES = {
    ("a", "linear"): lambda d: closed.linear(d.a.to_numpy()),
    ("a", "smooth"): lambda d: closed.cubic(d.a.to_numpy()),
    ("periodic(b, period=24)", "smooth"): lambda d: closed.periodic(d.b.to_numpy(), 24),
    ("piecewise(a)", "smooth"): lambda d: closed.first_order(d.a.to_numpy()),
    ("nominal(g)", "nominal"): lambda d: closed.nominal(d.g.to_numpy()),
    ("ordinal(g)", "ordinal"): lambda d: closed.ordinal(d.g.to_numpy()),
    ("gaussian(a, b, sigma=0.5)", "smooth"): lambda d: closed.gaussian(points(d, "ab"), 0.5),
    ("thinplate(a, c)", "smooth"): lambda d: closed.thin_plate(points(d, "ac")),
    ("thinplate(a, b, c)", "smooth"): lambda d: closed.thin_plate(points(d, "abc")),
    ("laplace(a, c)", "smooth"): lambda d: closed.centred(closed.laplace(*[points(d, "ac")] * 2)),
}


def fitted(formula, frame):
    kernels = {"laplace": closed.laplace}
    return ssanova.regression(formula, frame, lambdas=1.0, rank="full", kernels=kernels)


def assert_close(matrix, expected):
    np.testing.assert_allclose(matrix, expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize(("term", "component"), CASES)
def test_contract(frame, term, component):
    matrix = fitted(f"y ~ {term}", frame).kernel_matrix(term, component, frame).to_numpy()
    size = np.abs(matrix).max()
    assert_close(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix)[0] > -1e-10 * size
    assert np.abs(matrix.mean(axis=0)).max() < 1e-9 * size
    assert_close(matrix, CASES[term, component](frame))


@pytest.mark.parametrize(("term", "component"), CASES)
def test_every_kernel_multiplies_inside_an_interaction(frame, term, component):
    frame = frame.assign(h=np.arange(len(frame)) % 3)
    fit = fitted(f"y ~ {term} * nominal(h)", frame)
    matrix = fit.kernel_matrix(f"{term}:nominal(h)", f"{component}×nominal", frame).to_numpy()
    assert_close(matrix, CASES[term, component](frame) * closed.nominal(frame.h.to_numpy()))


def test_random_intercepts_are_the_nominal_kernel_up_to_centring(frame):
    matrix = fitted("y ~ random(g)", frame).kernel_matrix("random(g)", "random", frame).to_numpy()
    assert_close(closed.centred(matrix), closed.nominal(frame.g.to_numpy()))


def test_a_cubic_without_fine_detail_continues_as_a_line_with_its_end_slope(frame):
    fit = ssanova.regression("y ~ b", frame, lambdas=1e-4)
    assert 3 < fit.edf < 8
    with pytest.warns(ssanova.DataWarning, match="outside the training range of b"):
        values = fit.predict({"b": frame.b.max() + np.array([-1e-4, 0, 50, 100])}).to_numpy()
    slopes = np.diff(values) / [1e-4, 50, 50]
    np.testing.assert_allclose(slopes, slopes[0], rtol=1e-4)


def test_a_periodic_term_repeats_without_a_warning(frame, recwarn):
    fit = ssanova.regression("y ~ periodic(b, period=24)", frame, lambdas=1e-6)
    shifted = fit.predict(frame.assign(b=frame.b - 240))
    np.testing.assert_allclose(shifted, fit.predict(frame), atol=1e-9)
    assert not recwarn


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda s, t: -closed.laplace(s, t), "not positive semi-definite"),
        (lambda s, t: closed.laplace(s, t) * s, "not symmetric"),
        (lambda s, t: np.ones(3), "must return a finite"),
    ],
)
def test_a_users_kernel_that_is_none_is_refused(frame, kernel, message):
    with pytest.raises(ssanova.DataError, match=f"'mine'.*{message}"):
        ssanova.regression("y ~ mine(a)", frame, kernels={"mine": kernel})
