"""A policy gives the same actions however a frame stores its columns."""

from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statewise


def policy(rule):
    session = statewise.Session()
    session.run(f"L[t] -> A[t] -> Y[t]; policy g: A[t] ~ {rule}")
    return session.policy("g")


def dictionaries(cells, kind=None):
    """Each cell has a dictionary of its own."""
    chunks = [pa.DictionaryArray.from_arrays([0], pa.array([cell], kind)) for cell in cells]
    return pa.chunked_array(chunks)


@pytest.mark.parametrize(
    ("rule", "frame"),
    [
        ("L[t] > 1", pd.DataFrame({"L": pd.arrays.SparseArray([0, 2.5], fill_value=0)})),
        ("L[t] > 1", pd.DataFrame([[0, 1, 1], [2, 1, 1]], columns=["L", "x", "x"])),
        ("L[t] > 1", pa.table([[0, 2], [1, 1], [1, 1]], names=["L", "x", "x"])),
        ("L[t] > 1", pa.table({"L": dictionaries([0, 2**60])})),
        ("L[t] > 1", pl.DataFrame({"L": [timedelta(milliseconds=500), timedelta(seconds=2)]})),
        ("L[t] == 9.99", pa.table({"L": dictionaries([1, 9.99], pa.float32())})),
        ("L[t] == 9.99", pd.DataFrame({"L": [Decimal(1), Decimal("9.99")]})),
        ("L[t] == 'b'", pa.table({"L": dictionaries("ab", pa.string_view())})),
        ("L[t] == 'b'", pa.table({"L": dictionaries("ab")}).to_pandas(types_mapper=pd.ArrowDtype)),
        ("L[t] == '2024-01-02'", pl.DataFrame({"L": [date(2024, 1, 1), date(2024, 1, 2)]})),
    ],
)
def test_any_storage(rule, frame):
    assert policy(rule)(frame).tolist() == [0, 1]


def test_ids_and_times_in_dictionaries():
    frame = pa.table({"id": dictionaries("aba"), "t": dictionaries([2, 1, 1]), "L": [5, 6, 7]})
    assert policy("L[t-1]")(frame, id="id", time="t").tolist() == [7, 0, 0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[0, 1]], columns=["L", "L"]), "2 columns named `L`"),
        (pd.DataFrame({"L": [1, "a"]}), "several types"),
        (pd.DataFrame({"L": pd.to_datetime(["2024-01-01"])}), "text where a number"),
        (pl.DataFrame({"L": [[1], [2]]}), "of type .*list"),
        (pa.table({"L": dictionaries([1, None], pa.int8())}), "blank in row 1"),
    ],
)
def test_refusals(frame, message):
    with pytest.raises(statewise.Error, match=message):
        policy("L[t] > 1")(frame)
