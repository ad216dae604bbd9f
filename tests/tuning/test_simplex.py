import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen

from ssanova.tuning.simplex import nelder_mead


def test_finds_the_floor_of_rosenbrocks_valley():
    found = nelder_mead(
        rosen, [-1.2, 1], [-5, -5], [5, 5], point_tolerance=1e-7, max_evaluations=999
    )
    assert found.converged
    np.testing.assert_allclose(found.point, [1, 1], atol=1e-5)


def test_says_when_it_ran_out_of_evaluations():
    found = nelder_mead(
        rosen, [-1.2, 1], [-5, -5], [5, 5], point_tolerance=1e-7, max_evaluations=20
    )
    assert not found.converged


def test_stays_put_on_a_plateau():
    assert nelder_mead(lambda _: 1.0, [0.5, 2], [-5, -5], [5, 5]).point == [0.5, 2]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(-6, 6), min_size=1, max_size=4))
def test_never_leaves_the_box_or_ends_above_its_start(centre):
    def distance(point):
        assert max(map(abs, point)) <= 3
        return float(np.sum(np.subtract(point, centre) ** 2))

    size = len(centre)
    found = nelder_mead(distance, [0.0] * size, [-3] * size, [3] * size)
    assert found.value == distance(found.point) <= distance([0.0] * size)
