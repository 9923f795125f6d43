"""Times in every spelling put rows in the right order, and a missing step is never passed over."""

from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statewise
from loading import load, load_frame
from statewise.dsl.formats.tables import delimited

IN_ORDER = {1: {"A": [0, 1, 2, 3]}}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(times):
    rows = [f"1;{time};{a}\n" for a, time in enumerate(times.split("|"))]
    return "id;t;A\n" + "".join(rows[1::2] + rows[::2])


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ("2020-W52|2020-W53|2021-W01|2021-W02", ""),
        ("2024W51|2024W52|2025W01|2025W02", ""),
        ("2023Q3|2023Q4|2024Q1|2024Q2", ""),
        ("2023-Q3|2023-Q4|2024-Q1|2024-Q2", ""),
        ("Q3 2023|Q4 2023|Q1 2024|Q2 2024", ""),
        ("2023-12|2024-01|2024-02|2024-03", ""),
        ("2023M12|2024M01|2024M02|2024M03", ""),
        ("12/2023|1/2024|2/2024|3/2024", ""),
        ("Dec 2023|Jan 2024|Feb 2024|Mar 2024", ""),
        ("December 2023|January 2024|February 2024|March 2024", ""),
        ("20240130|20240131|20240201|20240202", ""),
        ("30JAN2024|31JAN2024|01FEB2024|02FEB2024", ""),
        ("31JAN2024:22:00:00|31JAN2024:23:00:00|01FEB2024:00:00:00|01FEB2024:01:00:00", ""),
        ("30-Jan-24|31-Jan-24|1-Feb-24|2-Feb-24", ""),
        ("1/30/24|1/31/24|2/1/24|2/2/24", ""),
        ("30.01.2024|31.01.2024|01.02.2024|02.02.2024", ""),
        ("1/31/2024 11:00 AM|1/31/2024 12:00 PM|1/31/2024 1:00 PM|1/31/2024 2:00 PM", ""),
        ("2024-01-31 11:00:00 PM|2024-02-01 12:00:00 AM|2024-02-01 01:00:00 AM|2024-02-01 02:00:00 AM", ""),
        ("2024-10-27T01:00+02:00|2024-10-27T02:00+02:00|2024-10-27T02:00+01:00|2024-10-27T03:00+01:00", ""),
        ("2024-01-04|2024-01-05|2024-01-08|2024-01-09", ""),
        ("2024-01-04 08:00|2024-01-05 19:30|2024-01-06 07:00|2024-01-07 12:00", ""),
        ("2024-02-29|2024-03-28|2024-04-30|2024-05-31", ""),
        ("0.33|0.67|1|1.33", ""),
        ("0,5|1|1,5|2", ""),
        ("22.01|29.01|05.02|12.02", "format '%d.%m'"),
        ("28.02|29.02|01.03|02.03", "format '%d.%m'"),
        ("11.2023|12.2023|01.2024|02.2024", "format '%m.%Y'"),
        ("202311|202312|202401|202402", "format '%Y%m'"),
        ("202451|202452|202501|202502", "format '%G%V'"),
        ("01/02/2024|02/02/2024|03/02/2024|04/02/2024", "format '%d/%m/%Y'"),
        ("1.01|1.02|1.03|1.04", "decimal '.'"),
    ],
)
def test_spellings(times, options):
    assert load(table(times), options)[0] == IN_ORDER


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ("22.01|29.01|05.02", "", "format '%d.%m'"),
        ("22.01|29.01|05.02", "order t", "format '%d.%m'"),
        ("12.2023|01.2024", "", "format '%m.%Y'"),
        ("22.1|29.1|5.2", "", "gap"),
        ("25.12|01.01", "format '%d.%m'", "no year"),
        ("25.11|31.11", "format '%d.%m'", "'31.11' in episode 1, which does not fit"),
        ("1|2", "format '%Q'", "not a format"),
        ("0.5|1|1.7", "", "gap"),
        ("2023Q3|2023Q4|2024Q2", "", "gap"),
        ("2023Q4|2023Q5", "", "'2023Q5'"),
        ("2024-01-04|2024-01-05|2024-01-08|2024-01-10", "", "2024-01-08 to 2024-01-10"),
        ("2024-01-05|2024-01-06|2024-01-08", "", "gap"),
        ("2024-01-31|2024-02-01|2024-03-31", "", "gap"),
        ("2024-01-31|today", "", "'today'"),
    ],
)
def test_refusals(times, options, message):
    with pytest.raises(statewise.Error, match=message):
        load(table(times), options)


VISITS = ["screening", "baseline", "week 2", "week 10"]


@pytest.mark.parametrize(
    "times",
    [
        pd.Categorical(VISITS, VISITS, ordered=True),
        pd.Categorical([11, 12, 1, 2], [11, 12, 1, 2], ordered=True),
        pd.period_range("2023Q3", periods=4, freq="Q"),
        pd.bdate_range("2024-01-04", periods=4, tz="Asia/Tokyo"),
        pd.date_range("2024-10-27", periods=4, freq="h", tz="Europe/Berlin"),
        pd.to_timedelta([0, 90, 180, 270], unit="ms"),
        pd.date_range("2024-01-30", periods=4).date,
        [20240130, 20240131, 20240201, 20240202],
    ],
    ids=["ordered", "fiscal", "periods", "local days", "clocks change", "durations", "dates", "compact"],
)
def test_typed_times(times):
    frame = pd.DataFrame({"id": 1, "t": times, "A": range(4)})
    frame[::-1].to_feather("logs.feather")
    assert load_frame(frame[::-1]) == load_frame("logs.feather") == IN_ORDER
    with pytest.raises(statewise.Error, match="gap"):
        load_frame(frame.drop(index=1))


def test_an_ordered_category_is_named_in_errors():
    frame = pl.DataFrame({"id": 1, "t": pl.Series(VISITS, dtype=pl.Enum(VISITS)), "A": range(4)})
    assert load_frame(frame.reverse()) == IN_ORDER
    with pytest.raises(statewise.Error, match="from time baseline to week 10"):
        load_frame(frame[[0, 1, 3]])


def test_files_may_count_durations_in_different_units():
    for name, unit, times, actions in (("a", "ns", [0, 2 * 10**9], [0, 2]), ("b", "us", [10**6, 3 * 10**6], [1, 3])):
        pq.write_table(pa.table({"id": [1, 1], "t": pa.array(times, pa.duration(unit)), "A": actions}), f"{name}.pq")
    assert load_frame("*.pq") == IN_ORDER


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+05:30"]
)
@pytest.mark.parametrize("last", ["2024-03-01", "2024-3-1", "2024-03-01T00:00:00.000000001-02:00"])
def test_iso_times_are_read_as_pandas_reads_them(form, last, monkeypatch):
    """Blocks are small, so that the odd spelling comes in a later one."""
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    spelt = [*pd.date_range("1969-11-03 07:08:09.25", periods=60, freq="7919h").strftime(form), last]
    session = statewise.Session()
    Path("logs.csv").write_text("id,t,A,L\n" + "".join(f"1,{time},0,\n" for time in spelt))
    session.run('L[t] -> A[t]; load "logs.csv" order t')
    (block,) = session.workspace.declared.logs.blocks(["L"])
    assert list(block.times[:, 0]) == sorted(pd.Timestamp(time, tz="UTC").as_unit("us").asm8 for time in spelt)
