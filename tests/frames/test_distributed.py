"""A Dask frame reads as the same rows in memory do."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

from ssanova.errors import DataError, DataWarning
from ssanova.frames import Role, RowCheck, is_distributed, lazily, read_new, read_training
from ssanova.table import PART_ROWS

dd = pytest.importorskip("dask.dataframe")


def read(data, formula="y ~ log(age) + hba1c + sex + smokes", **options):
    return read_training(formula, data, response="classes", **options)


def counted(frame, n_partitions):
    """A Dask frame, and the list of the columns asked for in each reading of a partition."""
    _READS.clear()
    pieces = [frame.iloc[rows] for rows in np.array_split(range(len(frame)), n_partitions)]

    def load(number, columns=None):
        _note(columns)
        return pieces[number] if columns is None else pieces[number][columns]

    return dd.from_map(load, range(n_partitions), meta=frame[:0]), _READS


_READS = []


def _note(columns):
    _READS.append(columns)


@pytest.mark.parametrize("n_partitions", [1, 7, 30])
def test_same_as_in_memory(people, assert_same, n_partitions):
    people = people.sort_values(["y", "sex"], ignore_index=True)
    people.loc[:9, "w"] = 0
    people["hba1c"] = [
        f"{x:.3f}".rstrip("0").replace(".", ",") + "0" * (x % 1 == 0) for x in people.hba1c
    ]
    people.loc[20:29, "hba1c"] = "n/a"
    options = {"weights": "w", "counts": "age", "roles": {"strata": Role("sex", "group")}}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        training = read(dd.from_pandas(people, npartitions=n_partitions), **options)
        assert_same(training, read(people, **options))
    assert len(caught) == 2 and str(caught[0].message) == str(caught[1].message)
    assert training.table is None and training.frame is None and not training.source.in_memory


def test_passes_and_columns(people):
    data, reads = counted(people, 5)
    training = read(data, "y ~ age + sex")
    assert [set(columns) for columns in reads] == [{"y", "age", "sex"}] * 5
    doubled = training.source.map(lambda table: 2 * table.values["age"])
    assert len(reads) == 5
    assert doubled.reduce(np.sum) == 2 * people.age.sum()
    assert len(reads) == 10


def test_big_partitions_are_split():
    data = pd.DataFrame({"y": np.arange(2 * PART_ROWS + 1) % 2})
    sizes = read(dd.from_pandas(data, npartitions=1), "y ~ 1").source.reduce(lambda t: [len(t)])
    assert sum(sizes) == len(data) and max(sizes) <= PART_ROWS


def test_categories_that_differ_by_partition(people, assert_same):
    people = people.sort_values("y", ignore_index=True)
    data = dd.from_pandas(people, npartitions=6).astype({"y": "category"})
    assert_same(read(data), read(people))


@pytest.mark.parametrize(
    ("name", "value"), [("age", 0), ("hba1c", "<4.0"), ("sex", "Male"), ("w", -1), ("age", 200)]
)
def test_same_errors(people, name, value):
    people = people.astype({"hba1c": str})
    people.loc[41, name] = value
    check = RowCheck(lambda table: table.values["age"] > 150, lambda table, row: "too old")
    messages = []
    for data in (people, dd.from_pandas(people, npartitions=6)):
        with pytest.raises(DataError) as caught:
            read(data, weights="w", checks=[check]).source.reduce(len)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_refused(people):
    data = dd.from_pandas(people, npartitions=2)
    with pytest.raises(DataError, match="weights must be the name of a column"):
        read(data, weights=data.w)
    with pytest.raises(DataError, match="no rows"):
        read(data[data.age < 0])
    with pytest.raises(DataError, match="compute"):
        read_new(read(people).schema, data)


def test_prediction_is_lazy(people):
    schema = read(people, "y ~ age + sex").schema

    def predict(frame):
        rows = read_new(schema, frame)
        return pd.DataFrame({0: rows.expand(rows.values["age"] + rows.values["sex"])}, rows.index)

    data, reads = counted(people, 3)
    result = lazily(data, predict, schema.formula.columns)
    assert is_distributed(result) and not reads
    pd.testing.assert_frame_equal(result.compute(), predict(people))
    with pytest.raises(DataError, match="no column 'sex'"):
        lazily(data[["age"]], predict, schema.formula.columns)


def test_a_worker_that_dies_costs_only_recomputation(people, tmp_path):
    distributed = pytest.importorskip("distributed")
    dd.from_pandas(people, npartitions=6).to_parquet(tmp_path / "people")
    marker = tmp_path / "died"

    def total_age(table):
        if last_age in table.values["age"] and not marker.exists():
            marker.touch()
            os._exit(1)
        return table.values["age"].sum()

    last_age = people.age.iloc[-1]
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster):
        source = read(dd.read_parquet(tmp_path / "people")).source
        assert source.reduce(total_age) == people.age.sum()
    assert marker.exists()
