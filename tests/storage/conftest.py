import pytest

import ssanova
from tests.storage.cases import KERNELS, simulate

MODELS = ["polychotomous", "regression", "msvm", "competing_risks"]


@pytest.fixture(scope="package")
def people():
    return simulate()


@pytest.fixture(scope="package")
def fits(people):
    """Between them they have every kind of basis."""
    return {
        "polychotomous": ssanova.polychotomous(
            "kind ~ a * sex + linear(b)", people, weights="w", costs={"q": 2}, rank=4
        ),
        "regression": ssanova.regression(
            "events ~ thinplate(a, b) + laplace(c) + random(clinic) + offset(log(w))",
            people,
            family="negative_binomial",
            kernels=KERNELS,
            rank=3,
        ),
        "msvm": ssanova.msvm(
            "kind ~ gaussian(a, b, sigma=1) + ordinal(grade)", people.head(80), lambdas=1e-3
        ),
        "competing_risks": ssanova.competing_risks(
            "kind ~ a + periodic(c, period=1)",
            people,
            time="years",
            censored="r",
            n_intervals=4,
            rank=3,
        ),
    }


@pytest.fixture(params=MODELS)
def fit(request, fits):
    return fits[request.param]


@pytest.fixture(scope="package")
def plain(people):
    """A fit that reveals no rows."""
    return ssanova.regression("y ~ a", people)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.ssanova"
