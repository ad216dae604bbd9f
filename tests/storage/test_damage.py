"""A file that is not a sound fit gets a DataError at once."""

import copy
import json
import math
import pickle
import zipfile

import numpy as np
import pytest

import ssanova
from ssanova import DataError
from ssanova.storage.archive import VERSION, read_archive, write_archive
from tests.storage.answers import predictions
from tests.storage.cases import KERNELS


@pytest.fixture
def saved(fits, path):
    fits["polychotomous"].save(path)
    return read_archive(path)


def refused(path, message):
    with pytest.raises(DataError, match=message):
        ssanova.load(path, KERNELS)


def write_zip(path, document, arrays=b"", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("fit.json", document)
        archive.writestr("arrays.bin", arrays)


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
    write_zip(path, json.dumps({"format": "ssanova fit", "version": VERSION + 1}))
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
        assert read_archive(path) == saved


def test_compression_and_deep_nesting(saved, path):
    write_zip(path, " " * 10**6, compression=zipfile.ZIP_DEFLATED)
    refused(path, "compressed")
    write_zip(path, "[" * 10**5)
    refused(path, "damaged")
    tree, arrays = saved
    formula = tree["fields"]["schema"]["fields"]["formula"]["fields"]
    for _ in range(150):
        fields = {"function": "abs", "arguments": [formula["response"]]}
        formula["response"] = {"class": "Call", "fields": fields}
    write_archive(path, tree, arrays)
    refused(path, "nested too deeply")


@pytest.mark.parametrize(
    "value",
    [
        {"array": "float", "shape": [10**12], "order": "C"},
        {"array": "float", "shape": [0, 10**12], "order": "C"},
        {"array": "float", "shape": [-1], "order": "C"},
        {"array": "object", "shape": [3], "order": "C"},
        {"class": "Path", "fields": {}},
        {"class": "Column", "fields": {"name": "x"}},
        "text",
        None,
    ],
)
def test_the_place_of_a_wrong_value_is_named(saved, path, value):
    tree, arrays = saved
    tree["fields"]["class_mass"] = value
    write_archive(path, tree, arrays)
    refused(path, r"damaged \(fit\.class_mass")


def test_a_formula_calls_only_the_allowed_functions(saved, path):
    tree, arrays = saved
    call = {"class": "Call", "fields": {"function": "print", "arguments": []}}
    tree["fields"]["schema"]["fields"]["formula"]["fields"]["response"] = call
    write_archive(path, tree, arrays)
    refused(path, "'print' is not a function that formulas may use")


def refused_or_usable(path, tree, arrays, people, what):
    write_zip(path, json.dumps({"format": "ssanova fit", "version": VERSION, "fit": tree}), arrays)
    try:
        fit = ssanova.load(path, KERNELS)
    except DataError:
        return True
    try:
        predictions(fit, people.head(2)), repr(fit), fit.smoothing, fit.tuning.path
    except DataError:
        pass
    except Exception as error:
        pytest.fail(f"{what} needs a rule in ssanova/storage/consistency.py: {error!r}")
    return False


def test_an_array_of_another_size_is_refused(fit, people, path):
    fit.save(path)
    tree, arrays = read_archive(path)
    end, outcomes = 0, []
    for parent, key in list(nodes(tree)):
        if not (isinstance(node := parent[key], dict) and "array" in node):
            continue
        shape, item = node["shape"], 1 if node["array"] == "bool" else 8
        end += math.prod(shape) * item
        for axis in range(len(shape)):
            node["shape"] = [n + (i == axis) for i, n in enumerate(shape)]
            padding = bytes((math.prod(node["shape"]) - math.prod(shape)) * item)
            longer = arrays[:end] + padding + arrays[end:]
            outcomes.append(refused_or_usable(path, tree, longer, people, key))
        node["shape"] = shape
    assert np.mean(outcomes) > 0.75  # the number of a histogram's bins is free


@pytest.mark.filterwarnings("ignore")
def test_an_edited_document_is_refused_or_usable(fit, people, path):
    fit.save(path)
    tree, arrays = read_archive(path)
    places, rng = list(nodes(tree)), np.random.default_rng(0)
    outcomes = []
    for number in rng.permutation(len(places))[:120]:
        parent, key = places[number]
        old = parent[key]
        alike = [p[k] for p, k in places if type(p[k]) is type(old)]
        parent[key] = copy.deepcopy(alike[rng.integers(len(alike))])
        outcomes.append(refused_or_usable(path, tree, arrays, people, f"{key}={parent[key]}"))
        parent[key] = old
    assert np.mean(outcomes) > 0.5
