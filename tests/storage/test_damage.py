"""A file that is not a sound fit gets a DataError at once."""

import copy
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import ssanova
from ssanova import DataError
from ssanova.storage import archive
from ssanova.storage.archive import VERSION, read_archive, write_archive
from tests.storage.answers import predictions
from tests.storage.cases import KERNELS
from tests.storage.make_files import FILES, kept_people

EDITED = ["classes_survey_groups", "twice_many_groups", "thinplate", "risks", "msvm_support"]


@pytest.fixture
def saved(fits, path):
    fits["polychotomous"].save(path, include_rows=True)
    return read_archive(path)[1]


@pytest.fixture(params=[(v, name) for v in range(1, VERSION + 1) for name in EDITED], ids=str)
def kept(request, monkeypatch):
    """A kept file's document, which `write_archive` then writes under its own version."""
    version, name = request.param
    monkeypatch.setattr(archive, "VERSION", version)
    return read_archive(FILES / f"format-{version}" / f"{name}.ssanova")[1]


def refused(path, message):
    with pytest.raises(DataError, match=message):
        ssanova.load(path, KERNELS)


def write_zip(path, document, arrays=b"", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("fit.json", document)
        file.writestr("arrays.bin", arrays)


def wrapped(fit, version=VERSION):
    return json.dumps({"format": "ssanova fit", "version": version, "fit": fit})


def nodes(tree):
    """Every (container, key) in the order of the file."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from nodes(tree[key])


def test_foreign_files(fits, path):
    for content in (b"", b"age,sbp\n50,120\n", pickle.dumps(fits["msvm"])):
        path.write_bytes(content)
        refused(path, "not a fit written by fit.save")
    with path.open("wb") as file:
        np.savez(file, x=np.ones(3))
    refused(path, "not a fit written by fit.save")
    write_zip(path, "[1]")
    refused(path, "not a fit written by fit.save")


def test_a_newer_file(path):
    write_zip(path, wrapped(None, VERSION + 1))
    refused(path, "newer ssanova.*upgrade")


def test_cuts_and_flipped_bits(saved, path):
    whole = path.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 20).astype(int):
        path.write_bytes(whole[:size])
        refused(path, "cut short")
    # The zip's own records lie at the two ends, and some of their bytes carry nothing.
    for place in [*range(40), *range(40, len(whole), 499), *range(-140, 0)]:
        changed = bytearray(whole)
        changed[place] ^= 1 << place % 8
        path.write_bytes(changed)
        try:
            ssanova.load(path)
        except DataError:
            continue
        np.testing.assert_equal(read_archive(path)[1], saved)


def test_compression_and_deep_nesting(saved, path):
    write_zip(path, " " * 10**6, compression=zipfile.ZIP_DEFLATED)
    refused(path, "compressed")
    write_zip(path, "[" * 10**5)
    refused(path, "damaged")
    formula = saved["data"]["formula"]
    for _ in range(110):
        formula["response"] = {"function": "abs", "arguments": [formula["response"]]}
    write_archive(path, saved)
    refused(path, "nested too deeply")


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("float", [10**12]), ("float", [0, 10**12]), ("float", [-1]), ("object", [1]), ("int", [2])],
)
def test_an_array_cannot_claim_more_than_the_file_has(path, kind, shape):
    write_zip(path, wrapped({"array": kind, "shape": shape, "order": "C"}), bytes(8))
    refused(path, r"damaged \(an array")


def test_numbers_that_no_array_claims(path):
    write_zip(path, wrapped({}), bytes(8))
    refused(path, "more numbers than its arrays hold")


@pytest.mark.parametrize("value", [np.ones(4), np.ones(3, int), np.ones((3, 1)), {}, "text", None])
def test_the_place_of_a_wrong_value_is_named(saved, path, value):
    saved["details"]["class_mass"] = value
    write_archive(path, saved)
    refused(path, r"damaged \(fit\.details\.class_mass")


def test_a_formula_calls_only_the_allowed_functions(saved, path):
    saved["data"]["formula"]["response"] = {"function": "print", "arguments": []}
    write_archive(path, saved)
    refused(path, "'print' is not a function that formulas may use")


def test_checking_a_users_kernel_takes_memory_in_proportion_to_the_file(path):
    document = read_archive(FILES / f"format-{VERSION}" / "own_kernel.ssanova")[1]
    bases = (each["basis"] for each in document["design"]["marginals"])
    basis = next(each for each in bases if each["kind"] == "landmarks")
    basis["landmarks"] = np.pad(basis["landmarks"], [(0, 4000), (0, 0)])
    basis["of_sections"] = np.pad(basis["of_sections"], [(0, 0), (0, 4000)])
    write_archive(path, document)
    tracemalloc.start()
    ssanova.load(path, KERNELS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 4


def refused_or_usable(path, document, what):
    write_archive(path, document)
    try:
        fit = ssanova.load(path, KERNELS)
    except DataError:
        return True
    try:
        predictions(fit, PEOPLE), repr(fit), fit.smoothing, fit.tuning.path
    except DataError:
        pass
    except Exception as error:
        pytest.fail(f"the reader lets {what} through: {error!r}")
    return False


PEOPLE = kept_people("").head(2)


def test_an_array_of_another_size_is_refused(kept, path):
    outcomes = []
    for parent, key in list(nodes(kept)):
        if isinstance(array := parent[key], np.ndarray):
            for axis in np.eye(array.ndim, dtype=int):
                parent[key] = np.pad(array, [(0, more) for more in axis])
                outcomes.append(refused_or_usable(path, kept, key))
            parent[key] = array
    assert np.mean(outcomes) > 0.75  # the number of a histogram's bins is free


@pytest.mark.filterwarnings("ignore")
def test_an_edited_document_is_refused_or_usable(kept, path):
    places, rng = list(nodes(kept)), np.random.default_rng(0)
    outcomes = []
    for number in rng.permutation(len(places))[:60]:
        parent, key = places[number]
        old = parent[key]
        alike = [p[k] for p, k in places if type(p[k]) is type(old)]
        parent[key] = copy.deepcopy(alike[rng.integers(len(alike))])
        outcomes.append(refused_or_usable(path, kept, f"{key}={parent[key]}"))
        parent[key] = old
    assert np.mean(outcomes) > 0.4
