import numpy as np
import pandas as pd
import pytest

from ssanova.errors import DataError
from ssanova.frames import read_costs, read_priors

CLASSES = ("clear", "ice", "water")


def test_priors():
    assert read_priors(None, CLASSES) is None
    assert read_priors({"water": 1, "clear": 2, "ice": 5}, CLASSES).tolist() == [0.25, 0.625, 0.125]
    assert read_priors(pd.Series([1, 0, 0, 0]).value_counts(), (False, True)).tolist() == [
        0.75,
        0.25,
    ]


def test_costs():
    assert read_costs(None, CLASSES).tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    assert read_costs({"ice": 4}, CLASSES).tolist() == [[0, 1, 1], [4, 0, 4], [1, 1, 0]]
    frame = pd.DataFrame({"water": {"ice": 2, "clear": 3}, "clear": {"ice": 5}})
    assert read_costs(frame, CLASSES).tolist() == [[0, 1, 3], [5, 0, 2], [1, 1, 0]]


@pytest.mark.parametrize(
    ("read", "value", "message"),
    [
        (read_priors, [0.2, 0.3, 0.5], "must map each class"),
        (read_priors, {"clear": 1, "ice": 1}, "positive share.*'water'"),
        (read_priors, {"clear": -1}, r"priors\['clear'\] is -1"),
        (read_priors, {"Ice": 1}, "'Ice', which is not a class; did you mean 'ice'"),
        (read_costs, np.ones((3, 3)), "must be a DataFrame"),
        (read_costs, {"ice": np.inf}, "finite"),
        (read_costs, {"ice": {"water": 2}}, "must be a finite number"),
        (read_costs, dict.fromkeys(CLASSES, 0), "all zero"),
        (read_costs, pd.DataFrame(np.ones((3, 3))), "names 0, which is not a class"),
        (read_costs, pd.DataFrame(1, index=CLASSES, columns=CLASSES), "must cost 0"),
        (read_costs, pd.DataFrame(1, index=["ice", "ice"], columns=["water"]), "twice"),
    ],
)
def test_refused(read, value, message):
    with pytest.raises(DataError, match=message):
        read(value, CLASSES)
