"""A family or a kernel of the user's own is saved by name, or refused when it is saved."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytest

import ssanova
from ssanova import DataError
from ssanova.families.negative_binomial import NegativeBinomial
from ssanova.families.poisson import Poisson
from ssanova.kernels.mercer import Subspace


@dataclass(frozen=True)
class Clumped(NegativeBinomial):
    name = "clumped"
    note: Any = ("a", 1)


@dataclass(frozen=True)
class Waves:
    frequencies: np.ndarray
    phase: float
    eigenvalues: np.ndarray

    def features(self, points):
        return np.cos(np.outer(self.frequencies, points[0]) + self.phase)


def waves(data, rank):
    steps = np.arange(1.0, 5)
    return [Subspace("smooth", Waves(3 * steps, 0.5, steps**-2))]


WAVES = ssanova.Kernel(waves, basis=Waves)


def test_a_family_is_asked_for_by_name_and_keeps_its_fitted_parameters(people, path):
    fit = ssanova.regression("events ~ a", people, family=Clumped())
    fit.save(path)
    with pytest.raises(DataError, match=r"your family 'clumped'.*families=\["):
        ssanova.load(path)
    with pytest.raises(DataError, match="families must be a list"):
        ssanova.load(path, families=Clumped())
    copy = ssanova.load(path, families=[Clumped(shape=99.0, note=None)])
    assert copy.estimate.family == fit.estimate.family
    pd.testing.assert_frame_equal(copy.intervals(people), fit.intervals(people), check_exact=True)


def test_a_family_that_would_come_back_as_another_is_refused(people, path):
    class Imitation(Poisson):
        pass

    for family, message in ((Imitation(), "a name of its own"), (Clumped(note=abs), "'note'")):
        with pytest.raises(DataError, match=message):
            ssanova.regression("events ~ a", people, family=family).save(path)
    assert not path.exists()


def test_a_kernel_with_a_basis_of_its_own(people, path):
    fit = ssanova.regression("y ~ waves(a) * sex", people, kernels={"waves": WAVES})
    fit.save(path)
    copy = ssanova.load(path, {"waves": WAVES})
    pd.testing.assert_frame_equal(copy.intervals(people), fit.intervals(people), check_exact=True)
    with pytest.raises(DataError, match="your kernel 'waves'"):
        ssanova.load(path)
    for other in (np.minimum, replace(WAVES, basis=Clumped)):
        with pytest.raises(DataError, match="'waves' is not the kernel that was fitted"):
            ssanova.load(path, {"waves": other})


def test_a_basis_that_its_kernel_does_not_name_is_refused(people, path):
    fit = ssanova.regression("y ~ waves(a)", people, kernels={"waves": ssanova.Kernel(waves)})
    with pytest.raises(DataError, match=r"'waves' cannot be saved.*basis="):
        fit.save(path)
