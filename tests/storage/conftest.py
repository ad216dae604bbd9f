import pytest

from tests.storage.make_files import fit_each_model, simulate

MODELS = ["polychotomous", "regression", "msvm", "competing_risks"]


@pytest.fixture(scope="package")
def people():
    return simulate()


@pytest.fixture(scope="package")
def fits(people):
    return fit_each_model(people)


@pytest.fixture(params=MODELS)
def fit(request, fits):
    return fits[request.param]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.ssanova"
