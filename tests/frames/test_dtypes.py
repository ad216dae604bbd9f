"""However a column is stored, it reads as the plain one does."""

import datetime
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ssanova.errors import DataError, DataWarning
from ssanova.frames import read_new, read_training

FORMULA = "y ~ age + hba1c + sex + smokes"
pytestmark = pytest.mark.filterwarnings("error")


def read(data, formula=FORMULA):
    return read_training(formula, data, response="classes")


def polars(frame):
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    return pytest.importorskip("polars").DataFrame(columns)


def arrow_backed(frame):
    pytest.importorskip("pyarrow")
    return frame.convert_dtypes(dtype_backend="pyarrow")


def arrow_table(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame)


def with_unused_levels(frame):
    return frame.assign(sex=pd.Categorical(frame.sex, ["child", "female", "male"]))


FORMS = {
    "object": lambda frame: frame.astype(object),
    "string": lambda frame: frame.astype({"y": "string", "sex": "string", "hba1c": "string"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "float32": lambda frame: frame.astype({"hba1c": "float32", "age": "float32"}),
    "decimal": lambda frame: frame.assign(hba1c=frame.hba1c.map(Decimal)),
    "sparse": lambda frame: frame.astype({"hba1c": "Sparse[float]"}),
    "bytes": lambda frame: frame.assign(sex=frame.sex.map(str.encode, na_action="ignore")),
    "categorical": with_unused_levels,
    "repeated index": lambda frame: frame.set_axis([7] * len(frame)),
    "multi-level index": lambda frame: frame.set_index([frame.w, frame.sex]),
    "dict": lambda frame: frame.to_dict("list"),
    "arrow-backed": arrow_backed,
    "arrow": arrow_table,
    "arrow dictionary": lambda frame: arrow_table(with_unused_levels(frame)).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": polars,
}


@pytest.mark.parametrize("form", FORMS)
def test_complete_data(people, assert_same, form):
    assert_same(read(FORMS[form](people)), read(people))


@pytest.mark.parametrize("form", FORMS)
def test_gaps_in_every_column(people, assert_same, form):
    holed = people.assign(smokes=people.smokes.astype(object))
    for row, name in enumerate(["y", "age", "hba1c", "sex", "smokes"]):
        holed[name] = holed[name].mask(holed.index == row)
    expected = read(people[5:])
    with pytest.warns(DataWarning, match="dropped 5 of 60"):
        training = read(FORMS[form](holed))
    assert training.schema == expected.schema
    rows = read_new(expected.schema, FORMS[form](holed), response=True)
    assert rows.complete.tolist() == [False] * 5 + [True] * 55
    for name, values in expected.table.values.items():
        np.testing.assert_array_equal(training.table.values[name], values)
        np.testing.assert_array_equal(rows.values[name], values)


@pytest.mark.parametrize(
    "labels",
    [[3, 10], [False, True], ["é", "生"], [0.0, 1.0], ["9", "10"], [2**60, 2**60 + 1]],
    ids=str,
)
def test_class_labels_are_kept_as_they_are(labels):
    training = read({"y": labels[::-1] * 2}, "y ~ 1")
    response = training.schema.response
    assert json.dumps(response.levels) == json.dumps(labels)
    assert json.dumps(response.decode(training.table.response).tolist()[:2]) == json.dumps(
        labels[::-1]
    )


def test_intervals_keep_their_order(people):
    people["band"] = pd.cut(people.age, [0, 5, 50, 100])
    schema = read(people, "y ~ band").schema
    assert schema.variables["band"].kind == "ordinal"
    assert schema.variables["band"].levels == ("(5, 50]", "(50, 100]")
    np.testing.assert_array_equal(read_new(schema, people).values["band"], people.age > 50)


def test_ordered_categories_from_other_libraries():
    pl = pytest.importorskip("polars")
    order = ["low", "mid", "high"]
    data = {"y": [0, 1] * 3, "x": order[::-1] * 2}
    as_pandas = pd.DataFrame(data).astype({"x": pd.CategoricalDtype(order, ordered=True)})
    for frame in (pl.DataFrame(data).cast({"x": pl.Enum(order)}), arrow_table(as_pandas)):
        variable = read(frame, "y ~ x").schema.variables["x"]
        assert (variable.kind, variable.levels) == ("ordinal", tuple(order))


def test_polars_needs_neither_pyarrow_nor_dask():
    pytest.importorskip("polars")
    script = """
import sys; sys.modules["pyarrow"] = sys.modules["dask"] = None
import polars as pl; from ssanova.frames import read_training
data = pl.DataFrame({"y": ["a", "b"], "x": [1, 2], "g": ["u", "v"]}).cast({"g": pl.Categorical})
print(read_training("y ~ x + g", data, response="classes").schema.variables["g"].levels)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "('u', 'v')", result.stderr


@pytest.mark.parametrize("name", [0, 2.5, True, ("a", "b")], ids=str)
def test_names_that_are_not_text(name):
    data = pd.DataFrame({"y": [0, 1, 0], name: [4.0, 5.0, 6.0]})
    schema = read(data, "y ~ .").schema
    assert read_new(schema, data).values[str(name)].tolist() == [4, 5, 6]


DAYS = [0.0, 1.0, 18262.0]
DATES = pd.Series(pd.to_datetime(["1970-01-01", "1970-01-02", "2020-01-01"]))
IN_TOKYO = DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
DATE_FORMS = {
    "seconds": lambda: DATES.dt.as_unit("s"),
    "nanoseconds": lambda: DATES.dt.as_unit("ns"),
    "zoned": lambda: IN_TOKYO,
    "zoned objects": lambda: IN_TOKYO.astype(object),
    "date objects": lambda: DATES.dt.date,
    "periods": lambda: DATES.dt.to_period("D"),
    "text": lambda: ["1970-01-01", "1970-01-02 00:00", "2020-01-01T09:00:00+09:00"],
    "arrow": lambda: arrow_backed(DATES),
    "zoned arrow": lambda: arrow_backed(IN_TOKYO),
    "arrow days": lambda: arrow_backed(DATES).astype("date32[pyarrow]"),
}


@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_are_days_since_1970(form):
    data = pd.DataFrame({"y": [0, 1, 0], "x": DATE_FORMS[form]()})
    training = read(data, "y ~ x")
    assert training.table.values["x"].tolist() == DAYS
    assert (training.schema.variables["x"].decode(DAYS) == DATES).all()
    assert read_new(training.schema, data.reindex([2, 9])).complete.tolist() == [True, False]


def test_durations_are_days():
    spans = pd.Series(pd.to_timedelta(["12h", "36h", "-24h"]))
    objects = pd.Series([datetime.timedelta(days=d) for d in (0.5, 1.5, -1)], dtype=object)
    for x in (spans, spans.dt.as_unit("s"), objects, arrow_backed(spans)):
        training = read(pd.DataFrame({"y": [0, 1, 0], "x": x}), "y ~ x")
        assert training.table.values["x"].tolist() == [0.5, 1.5, -1]
        assert (training.schema.variables["x"].decode([0.5, 1.5, -1]) == spans).all()


def test_polars_dates():
    pl = pytest.importorskip("polars")
    dates = pl.Series(DATES.dt.date.tolist())
    zoned = dates.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("Asia/Tokyo")
    data = pl.DataFrame({"y": [0, 1, 0], "a": dates, "b": zoned, "c": dates - dates[0]})
    assert [x.tolist() for x in read(data, "y ~ .").table.values.values()] == [DAYS] * 3


@pytest.mark.parametrize(("x", "message"), [([[1], [2]], "lists"), ([1j, 2j], "complex")])
def test_cells_that_are_not_values(x, message):
    with pytest.raises(DataError, match=f"column 'x' holds {message}"):
        read(pd.DataFrame({"y": [0, 1], "x": x}), "y ~ x")


def test_things_that_are_not_frames(people):
    with pytest.raises(DataError, match="not ndarray"):
        read(people.to_numpy())
    with pytest.raises(DataError, match="one length"):
        read({"y": [1, 2], "x": [1]})
    with pytest.raises(DataError, match="collect"):
        read(polars(people).lazy())
