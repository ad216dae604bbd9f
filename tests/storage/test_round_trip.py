"""A loaded fit is the fit that was saved, less its rows."""

import os
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ssanova
from ssanova import DataError
from ssanova.formula.limits import MAX_NESTING
from tests.storage.answers import answers, predictions
from tests.storage.cases import CASES, KERNELS, laplace
from tests.storage.make_files import FILES, kept_people

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.DataWarning")


def reloaded(fit, path):
    fit.save(path, include_rows=True)
    return ssanova.load(path, KERNELS)


def test_answers_are_identical(fit, people, path):
    for copy in (reloaded(fit, path), pickle.loads(pickle.dumps(fit))):
        assert type(copy) is type(fit)
        assert copy.training_frame is None
        assert predictions(copy, people) == predictions(fit, people)
        assert repr(copy) == repr(fit)
        pd.testing.assert_frame_equal(copy.components(), fit.components())
        pd.testing.assert_frame_equal(copy.smoothing, fit.smoothing, check_exact=True)
        pd.testing.assert_frame_equal(copy.tuning.path, fit.tuning.path, check_exact=True)


@pytest.mark.parametrize("name", CASES)
def test_every_table_is_identical(name, path):
    fit, people = CASES[name](), kept_people(name)
    assert answers(reloaded(fit, path), people) == answers(fit, people)


def test_a_file_without_rows_differs_only_in_its_rugs_and_saves_again(path, tmp_path):
    fit, people = CASES["classes"](), kept_people("classes")
    fit.save(path)
    copy = ssanova.load(path)
    assert answers(copy, people) | {"density": None} == answers(fit, people) | {"density": None}
    assert fit.data.summaries.census.ends
    assert not copy.data.summaries.census.ends
    for again in (copy, reloaded(fit, tmp_path / "private"), pickle.loads(pickle.dumps(fit))):
        again.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["full_rank", "msvm_support"])
def test_a_refusal_outlives_a_file_or_a_pickle_and_writes_nothing(name, path):
    fit, messages = CASES[name](), set()
    copies = fit, reloaded(fit, path), pickle.loads(pickle.dumps(fit))
    path.write_text("before")
    for copy in copies:
        with pytest.raises(DataError, match="include_rows=True") as refusal:
            copy.save(path)
        messages.add(str(refusal.value))
    assert len(messages) == 1
    assert [each.read_text() for each in path.parent.iterdir()] == ["before"]


@pytest.mark.parametrize("name", ["thinplate", "many_groups", "msvm_landmarks"])
def test_a_fit_from_format_1_is_saved_again_only_with_its_rows(name, path):
    old, people = ssanova.load(FILES / "format-1" / f"{name}.ssanova"), kept_people(name)
    copy = reloaded(old, path)
    assert answers(copy, people) == answers(old, people)
    for fit in (old, copy):
        with pytest.raises(DataError, match=r"format 1.*include_rows=True"):
            fit.save(path)


def test_plots_survive(fits, path):
    import matplotlib.pyplot as plt

    fit = fits["polychotomous"]
    figures = [each.plot() for each in (fit, reloaded(fit, path))]
    ours, theirs = ([line.get_xydata() for ax in f.axes for line in ax.lines] for f in figures)
    for figure in figures:
        plt.close(figure)
    assert ours
    np.testing.assert_equal(ours, theirs)


def test_saving_again_gives_the_same_bytes(fit, path, tmp_path):
    reloaded(fit, str(path)).save(tmp_path / "again", include_rows=True)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "labels",
    [(False, True), (0, 1), (0.0, 1.0), ("0", "1"), ("décès", "生"), ("inf", "x"), (1, 2**62 + 1)],
    ids=ascii,
)
def test_labels_keep_their_types(people, path, labels):
    frame = people.assign(kind=np.where(people["y"] > 0.5, *labels))
    frame["sex"] = np.where(people["sex"] == "male", *labels)
    fit = ssanova.polychotomous("kind ~ a + nominal(sex)", frame)
    copy = reloaded(fit, path)
    assert [(type(c), c) for c in copy.classes] == [(type(c), c) for c in labels]
    pd.testing.assert_series_equal(copy.predict(frame), fit.predict(frame))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ when + lag + same", {}),
        ("log(years) ~ gaussian(a, b) + piecewise(c) + I(grade > 2)", {"criterion": "reml"}),
        ("y ~ a + c", {"select": True, "counts": "grade"}),
        ("y ~ a + random(clinic)", {"weights": "w", "cluster": "grade", "strata": "sex"}),
        ("y ~ " + "abs(" * (MAX_NESTING - 2) + "a" + ")" * (MAX_NESTING - 2), {}),
    ],
)
def test_other_terms(people, path, formula, options):
    lag = pd.to_timedelta(people["c"] * 99, unit="D")
    frame = people.assign(when=pd.Timestamp("2020") + lag * people["grade"], lag=lag, same=1)
    fit = ssanova.regression(formula, frame, **options)
    copy = reloaded(fit, path)
    assert predictions(copy, frame) == predictions(fit, frame)
    assert (repr(copy), copy.schema) == (repr(fit), fit.schema)


def test_infinity_and_nan_survive(fits, path):
    odd = np.array([np.inf, np.nan])
    details = replace(fits["msvm"].details, objective=-np.inf, duality_gap=np.nan, lambdas=odd)
    fit = replace(fits["msvm"], details=details)
    copy = reloaded(fit, path)
    np.testing.assert_equal(
        [copy.objective, copy.duality_gap, *copy.details.lambdas], [-np.inf, np.nan, *odd]
    )


def test_a_kernel_is_asked_for_by_name_and_checked(fits, path):
    fits["regression"].save(path, include_rows=True)
    with pytest.raises(DataError, match=r"kernels=\{'laplace': function\}"):
        ssanova.load(path)
    with pytest.raises(DataError, match="'laplace' is not the kernel that was fitted"):
        ssanova.load(path, {"laplace": lambda s, t: laplace(2 * s, 2 * t)})


def test_a_failed_save_leaves_the_old_file(plain, path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    path.write_text("before")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        plain.save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["before"]


@pytest.mark.skipif(os.name == "nt", reason="file modes are POSIX")
def test_a_private_file_stays_private(plain, path):
    path.touch(0o600)
    plain.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name == "nt", reason="file modes are POSIX")
@pytest.mark.parametrize("earlier", [None, 0o666])
def test_a_file_with_rows_is_its_owners_alone_from_its_creation(fits, path, monkeypatch, earlier):
    def watched_open(*arguments, real=os.open, **options):
        descriptor = real(*arguments, **options)
        modes.append(os.fstat(descriptor).st_mode & 0o777)
        return descriptor

    if earlier:
        path.touch()
        path.chmod(earlier)
    modes, umask = [], os.umask(0)
    monkeypatch.setattr(os, "open", watched_open)
    try:
        fits["msvm"].save(path, include_rows=True)
    finally:
        os.umask(umask)
    assert [*modes, path.stat().st_mode & 0o777] == [0o600, 0o600]


@pytest.mark.skipif(os.name == "nt", reason="file modes are POSIX")
def test_a_file_without_rows_has_the_usual_mode(plain, path, tmp_path):
    (tmp_path / "usual").touch()
    plain.save(path)
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_absent_paths_are_named(plain, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        plain.save(tmp_path / "nowhere" / "fit")
    with pytest.raises(FileNotFoundError, match="nothing"):
        ssanova.load(tmp_path / "nothing")


def test_a_folder_is_no_place_for_a_fit(plain, tmp_path):
    with pytest.raises(IsADirectoryError, match="is a folder"):
        plain.save(tmp_path)
