"""Fixed splits into training and test rows."""

from typing import Literal

import pandas as pd

from ssanova.errors import DataError

Split = Literal["all", "train", "test"]


def take_split(table: pd.DataFrame, split: Split, n_training: int) -> pd.DataFrame:
    """The first `n_training` rows, the rest, or all, with their index in the whole table."""
    parts = {"all": slice(None), "train": slice(n_training), "test": slice(n_training, None)}
    if split not in parts:
        raise DataError(f"split must be 'all', 'train' or 'test', not {split!r}")
    return table.iloc[parts[split]].copy()
