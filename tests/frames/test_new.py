import pickle

import numpy as np
import pandas as pd
import pytest

from ssanova.errors import DataError
from ssanova.frames import Role, Variable, read_new, read_training

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def schema(people):
    formula = "y ~ log(age) + sex + smokes + random(w)"
    return read_training(formula, people, response="classes").schema


ROW = {"age": 50, "sex": "male", "smokes": True, "w": 2}
ENCODED = {"age": 50, "log(age)": np.log(50), "sex": 1, "smokes": 1, "w": 1}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"age": ["50,0"], "unused": [[1, 2]]},
        {"sex": pd.Categorical(["male"], ["other", "male", "female"], ordered=True)},
        {"smokes": 1.0, "w": "2"},
        {"smokes": "TRUE", "age": pd.Categorical([50])},
    ],
    ids=str,
)
def test_other_dtypes(schema, change):
    rows = read_new(schema, ROW | change)
    assert {name: x.item() for name, x in rows.values.items()} == pytest.approx(ENCODED)


def test_incomplete_rows_keep_their_place(schema):
    new = pd.DataFrame(ROW | {"age": [50, None, 70]}, index=["b", "a", "a"])
    rows = read_new(schema, new)
    assert rows.index.equals(new.index)
    np.testing.assert_array_equal(rows.expand(rows.values["age"]), new.age)
    assert np.isnan(rows.expand(np.ones((2, 3)))).sum(axis=1).tolist() == [0, 3, 0]
    assert pd.isna(rows.expand(np.array(["u", "v"]))).tolist() == [False, True, False]


def test_no_complete_rows(schema, people):
    for new in (people[:0], people[:2].assign(age=None), people[:2].assign(sex=np.nan)):
        rows = read_new(schema, new)
        assert len(rows.offset) == len(rows.values["log(age)"]) == 0
        assert len(rows.expand(rows.offset)) == len(new)


def test_a_new_group_has_code_minus_one(schema):
    assert read_new(schema, ROW | {"w": [1, 99]}).values["w"].tolist() == [0, -1]


def test_a_misspelt_group_is_not_a_new_one(people):
    schema = read_training("y ~ random(sex)", people, response="classes").schema
    with pytest.raises(DataError, match=r"'Male '.*'male'"):
        read_new(schema, {"sex": "Male "})


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (ROW | {"sex": ["male", "mal"]}, r"'sex' has the level 'mal' \(row 1\).*mean 'male'"),
        (ROW | {"age": "old"}, r"'old' \(row 0\)"),
        (ROW | {"age": np.inf}, "non-finite"),
        (ROW | {"age": 0}, r"log\(age\)"),
        (ROW | {"age": pd.Timestamp("2020")}, "holds dates, but held numbers"),
        ({"Age": 50}, "no column 'age'; did you mean 'Age'"),
        (pd.Series(ROW), r"iloc\[\[i\]\]"),
    ],
)
def test_refused(schema, new, message):
    with pytest.raises(DataError, match=message):
        read_new(schema, new)


def test_response_and_roles(schema):
    roles = {"trials": Role(10), "time": Role("age"), "cluster": Role(["q", "r", "p"], "group")}
    rows = read_new(schema, ROW | {"y": ["heart", None, "alive"]}, response=True, roles=roles)
    assert rows.response.tolist() == [2, 0]
    assert rows.roles["trials"].tolist() == [10, 10] and rows.roles["time"].tolist() == [50, 50]
    assert rows.roles["cluster"][0] > rows.roles["cluster"][1]


def test_a_used_schema_pickles(schema):
    read_new(schema, ROW)
    assert read_new(pickle.loads(pickle.dumps(schema)), ROW).values["sex"].tolist() == [1]


def test_encode_and_decode():
    day = Variable("day", "date")
    np.testing.assert_array_equal(day.encode(["1970-01-02 12:00", None]), [1.5, np.nan])
    assert pd.isna(day.decode([1.5, np.nan])).tolist() == [False, True]
    with pytest.raises(DataError, match="holds numbers, but held dates"):
        day.encode(3)
    grade = Variable("grade", "ordinal", (30, 10))
    assert grade.encode(10).tolist() == [1]
    assert pd.Series(grade.decode([1, np.nan, -1, 0])).dropna().to_dict() == {0: 10, 3: 30}
