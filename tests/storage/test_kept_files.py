"""Files of every format so far still open, and the format does not change unannounced."""

import importlib
import json
import pkgutil
from dataclasses import is_dataclass

import numpy as np
import pytest

import ssanova
import ssanova.kernels
from ssanova.storage.archive import VERSION
from tests.storage.make_files import CURRENT, FILES, KERNELS, answers, layout

ADVICE = f"""
If format {VERSION} has been released: raise VERSION in ssanova/storage/archive.py, and have
ssanova.load convert the older trees. In either case, give any new array a rule in
ssanova/storage/consistency.py, list it in docs/saving.md and run
python -m tests.storage.make_files"""


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("model", ["polychotomous", "regression", "msvm", "competing_risks"])
def test_a_kept_file_gives_its_kept_answers(version, model):
    path = FILES / f"format-{version}" / f"{model}.ssanova"
    kept = json.loads(path.with_suffix(".json").read_text())
    found = answers(ssanova.load(path, KERNELS), kept["new"])
    for name, expected in kept["answers"].items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-7, atol=1e-9, err_msg=name)


def test_saved_classes_have_the_fields_of_this_format():
    kept, found = json.loads((CURRENT / "layout.json").read_text()), layout()
    changed = sorted(name for name in kept | found if kept.get(name) != found.get(name))
    assert not changed, f"The saved fields of {', '.join(changed)} have changed.{ADVICE}"


def test_every_basis_and_family_can_be_loaded():
    names = (each.name for each in pkgutil.iter_modules(ssanova.kernels.__path__))
    modules = [importlib.import_module(f"ssanova.kernels.{name}") for name in names]
    modules.append(ssanova.likelihood.families)
    kinds = [each for module in modules for each in vars(module).values() if is_dataclass(each)]
    needed = {k.__name__ for k in kinds if hasattr(k, "features") or hasattr(k, "derivatives")}
    assert len(needed) > 5
    assert needed <= layout().keys(), "list the new class in ssanova/storage/classes.py"
