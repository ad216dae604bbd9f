"""Any library's frame, and the per-row options beside it, as named pandas columns."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import BoolArray
from ssanova.errors import DataError
from ssanova.frames.cells import Cells, RowNames
from ssanova.frames.labels import suggestion
from ssanova.frames.uses import Role


@dataclass(frozen=True)
class Part:
    """Some rows of the inputs, unchecked."""

    cells: Mapping[str, Cells]
    rows: RowNames

    def take(self, rows: BoolArray) -> "Part":
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return Part(cells, self.rows.take(rows))


def is_distributed(data: object) -> bool:
    """Whether `data` is a Dask DataFrame. Asking does not import Dask.

    Examples
    --------
    >>> is_distributed(pd.DataFrame({"x": [1, 2]}))
    False
    """
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def as_frame(data: Any) -> Any:
    """A pandas or Dask frame as it is, a dict as pandas, and any other frame in narwhals."""
    if isinstance(data, pd.DataFrame) or is_distributed(data):
        return data
    if isinstance(data, Mapping):
        is_one_row = not any(map(pd.api.types.is_list_like, data.values()))
        try:
            return pd.DataFrame(dict(data), index=pd.RangeIndex(1) if is_one_row else None)
        except (ValueError, TypeError) as error:
            raise DataError(f"the dict cannot be read as columns of one length: {error}") from error
    import narwhals

    try:
        frame = narwhals.from_native(data, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"a column name is duplicated; rename one. {error}") from error
    if isinstance(frame, narwhals.DataFrame):
        return frame
    remedy = "convert it with pd.DataFrame(...)"
    if isinstance(frame, narwhals.LazyFrame):
        remedy = "collect it first"
    elif isinstance(data, pd.Series):
        remedy = "select one row as a frame, with frame.iloc[[i]]"
    raise DataError(
        "the data must be a pandas, polars, Arrow or Dask frame, or a dict of columns, "
        f"not {type(data).__name__}; {remedy}"
    )


class Header:
    """A frame's columns by the names that a formula uses, which are text."""

    def __init__(self, frame: Any) -> None:
        columns = frame.columns
        self.keys: list[Hashable] = columns if isinstance(columns, list) else columns.tolist()
        self.names = [str(key) for key in self.keys]

    def key(self, name: str) -> Hashable:
        copies = self.names.count(name)
        if copies == 0:
            raise DataError(f"the data have no column {name!r}; {suggestion(name, self.names)}")
        if copies > 1:
            raise DataError(
                f"the column name {name!r} is duplicated ({copies} columns have it); "
                "rename or drop all but one"
            )
        return self.keys[self.names.index(name)]

    def select(self, frame: Any, names: Sequence[str]) -> Any:
        """These columns under their names, in a pandas or Dask frame apart from the caller's."""
        keys = [self.key(name) for name in names]
        if isinstance(frame, pd.DataFrame):
            selected = frame.take([self.names.index(name) for name in names], axis=1)
        elif is_distributed(frame):
            selected = frame[keys]
        else:
            columns = {name: _to_pandas(frame.get_column(name)) for name in names}
            return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)
        if keys != list(names):
            selected.columns = list(names)
        return selected

    def is_named_by(self, source: Any) -> bool:
        """Whether a per-row option stands for a column, and not for its own values."""
        is_key = isinstance(source, Integral | tuple) and str(source) in self.names
        return isinstance(source, str) or is_key

    def sort_options(self, options: Mapping[str, Role]) -> tuple[dict[str, Role], dict[str, Any]]:
        """The options with an input's name for their source, and the inputs that are arrays."""
        named, arrays = {}, {}
        for option, role in options.items():
            source = role.source
            if source is None:
                continue
            if self.is_named_by(source):
                name = str(source)
                if name not in self.names:
                    raise DataError(
                        f"{option}={name!r} is not a column; {suggestion(name, self.names)}"
                    )
            else:
                name = f"{option}=`"  # no formula can name this
                arrays[name] = source
            named[option] = Role(name, role.kind)
        return named, arrays


def option_of(array_name: str) -> str:
    return array_name.removesuffix("=`")


def _to_pandas(series: Any) -> Any:
    import narwhals

    if series.implementation.is_pyarrow():
        return series.to_native().to_pandas().array  # narwhals' own drops the categories' order
    values = series.to_numpy()  # polars' own to_pandas needs pyarrow
    if series.dtype == narwhals.Enum:
        return pd.Categorical(values, categories=series.dtype.categories, ordered=True)
    if series.dtype == narwhals.Categorical:
        return pd.Categorical(values)
    return list(values) if values.ndim > 1 else values


def read_part(frame: pd.DataFrame, keys: Mapping[str, Hashable], arrays: Mapping[str, Any]) -> Part:
    """The columns at `keys`, by name, and the option arrays lined up beside them."""
    cells = {name: Cells(f"column {name!r}", frame[key]) for name, key in keys.items()}
    for name, array in arrays.items():
        option = option_of(name)
        cells[name] = Cells(option, _lined_up(option, array, frame.index))
    return Part(cells, RowNames(frame.index))


def _lined_up(option: str, array: Any, index: "pd.Index[Any]") -> "pd.Series[Any]":
    if isinstance(array, Real) and not isinstance(array, bool):
        return pd.Series(np.full(len(index), float(array)))
    shape = array.shape if hasattr(array, "shape") else np.asarray(array, dtype=object).shape
    if shape != (len(index),):
        raise DataError(
            f"{option} must be a column's name, or one value for each of the {len(index):,} rows, "
            f"but it is a {type(array).__name__} of shape {shape}"
        )
    if not isinstance(array, pd.Series):
        return pd.Series(array.to_numpy() if hasattr(array, "to_numpy") else array, copy=True)
    if not array.index.equals(index):
        raise DataError(
            f"{option} is a Series whose index differs from the data's; match it by label with "
            ".reindex(data.index), or by position with .to_numpy()"
        )
    return array.copy()
