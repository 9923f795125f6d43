"""Random logs, written in every format and layout, read back the same."""

import random
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
import statewise
from loading import MODEL, episodes_of, load_frame
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from statewise.dsl.formats.tables import fields, sorting, table
from statewise.engine.logs import stored


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def to_parts(frame, path):
    Path(path).mkdir()
    (Path(path) / "_SUCCESS").touch()
    for part, rows in enumerate(np.array_split(np.arange(len(frame)), 11)):
        frame.iloc[rows].to_parquet(f"{path}/part-{part}.parquet")


def to_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a trial"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="logs", startrow=2, startcol=1, index=False)


def to_csv(**options):
    return lambda frame, path: frame.to_csv(path, index=False, **options)


WRITERS = {
    "logs.csv": (to_csv(), {}),
    "logs.tsv": (to_csv(sep="\t", na_rep="NA"), {}),
    "logs.csv.gz": (to_csv(quoting=1), {}),
    "logs.csv.bz2": (to_csv(sep="|"), {}),
    "logs.csv.xz": (to_csv(), {}),
    "german.csv": (to_csv(sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"), {"encoding": "cp1252"}),
    "unicode.txt": (to_csv(sep="\t", encoding="utf-16"), {"encoding": "utf-16"}),
    "logs.parquet": (lambda frame, path: frame.to_parquet(path, row_group_size=7), {}),
    "parts": (to_parts, {}),
    "logs.feather": (pd.DataFrame.to_feather, {}),
    "stream.arrow": (lambda frame, path: pl.from_pandas(frame).write_ipc_stream(path), {}),
    "logs.jsonl": (lambda frame, path: frame.to_json(path, orient="records", lines=True), {}),
    "logs.json.gz": (lambda frame, path: frame.to_json(path, orient="records"), {}),
    "logs.xlsx": (to_workbook, {}),
    "logs.dta": (
        lambda frame, path: frame.fillna(blank_text(frame)).to_stata(path, write_index=False, version=118),
        {},
    ),
    "logs.sav": (lambda frame, path: pyreadstat.write_sav(frame.fillna(blank_text(frame)), path), {}),
    "logs.xpt": (lambda frame, path: pyreadstat.write_xport(frame.fillna(blank_text(frame)), path), {}),
    "logs.rds": (lambda frame, path: rdata.write_rds(path, for_r(frame)), {}),
    "logs.RData": (lambda frame, path: rdata.write_rda(path, {"n": 1, "logs": for_r(frame)}), {}),
    "pandas": (lambda frame, _: frame, {}),
    "polars": (lambda frame, _: pl.from_pandas(frame), {}),
}


def for_r(frame):
    return frame.astype(dict.fromkeys(blank_text(frame), "category")).reset_index(drop=True)


def blank_text(frame):
    return {name: "" for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}


def random_episodes(rng):
    episodes = {}
    for number in range(1, 16):
        steps = rng.randint(1, 5) if number > 1 else 5
        episodes[number] = {
            "Sex": rng.choice(["f", "m"]),
            "L": rng.choices(["low", "très haut", "a, b", 'say "x"', None], k=steps),
            "A": rng.choices([-200, 0, 1, 70_000], k=steps),
            "Y": rng.choices([0, 0.1, -2.75, 1234.5, None], k=steps),
        }
    return episodes


def rows_of(episodes, times, first=lambda _: 0):
    return [
        {"id": number, "t": times[first(number) + k], "Sex": own["Sex"], **{name: own[name][k] for name in "LAY"}}
        for number, own in episodes.items()
        for k in range(len(own["A"]))
    ]


def shuffled(rng, rows):
    return rng.sample(rows, len(rows)) if rng.random() < 0.6 else rows


def long(rng, episodes):
    times = rng.choice(
        [
            range(0, 50, 5),
            list(pd.bdate_range("2024-01-29", periods=9)[2:].strftime(rng.choice(["%Y-%m-%d", "%d%b%Y", "%d/%m/%Y"]))),
            list(pd.period_range("2023Q3", periods=9, freq="Q").astype(str)),
        ]
    )
    return shuffled(rng, rows_of(episodes, times)), {}, episodes


def wide(rng, episodes):
    first, joint = rng.choice([0, 1, 2019]), rng.choice(["", "_"])
    rows = [
        {"id": number, "Sex": own["Sex"]}
        | {f"{name}{joint}{first + k}": cell for name in "LAY" for k, cell in enumerate(own[name])}
        for number, own in episodes.items()
    ]
    return shuffled(rng, rows), {}, episodes


def split(rng, episodes):
    rows = rows_of(episodes, range(9))
    for row in rows:
        row["done"] = int(row["t"] == len(episodes[row.pop("id")]["A"]) - 1)
    if (clock := rng.choice(["restarts", "runs on", "none"])) == "runs on":
        rows = shuffled(rng, [row | {"t": k} for k, row in enumerate(rows)])
    elif clock == "none":
        rows = [{name: cell for name, cell in row.items() if name != "t"} for row in rows]
    return rows, {"split": "done == 1"}, episodes


def eligible(rng, episodes):
    rows = [row | {"ok": rng.choice(["yes", "no"]) if row["t"] else "yes"} for row in rows_of(episodes, range(9))]
    for number in (*episodes, 99):
        sex = episodes.get(number, {"Sex": "f"})["Sex"]
        rows += [{"id": number, "t": -k, "Sex": sex, "A": 5, "ok": "no"} for k in range(1, rng.randint(2, 4))]
    return shuffled(rng, rows), {"from_": "ok == 'yes'"}, episodes


def late(rng, episodes):
    waits = {number: rng.randint(0, 3) for number in episodes}
    times = rng.choice([range(10, 99, 2), list(pd.date_range("2024-01-01", periods=9, freq="MS").astype(str))])
    padded = {
        number: own | {name: [None] * waits[number] + own[name] for name in "LAY"} for number, own in episodes.items()
    }
    return shuffled(rng, rows_of(episodes, times, waits.get)), {"origin": times[0]}, padded


def carried(rng, episodes):
    rows, options, _ = rng.choice([long, wide])(rng, episodes)
    for own in episodes.values():
        for k in range(1, len(own["L"])):
            own["L"][k] = own["L"][k] or own["L"][k - 1]
    return rows, options | {"carry": "L"}, episodes


@pytest.mark.parametrize("layout", [long, wide, split, eligible, late, carried])
@pytest.mark.parametrize("name", WRITERS)
def test_round_trip(name, layout, monkeypatch):
    rng = random.Random(f"{name} {layout.__name__}")
    monkeypatch.setattr(table, "CHUNK_CELLS", rng.choice([40, 2**21]))
    monkeypatch.setattr(fields, "IN_MEMORY_BYTES", rng.choice([500, 2**28]))
    monkeypatch.setattr(sorting, "IN_MEMORY_BYTES", rng.choice([500, 2**28, 2**28]))
    monkeypatch.setattr(stored, "BLOCK_CELLS", rng.choice([12, 2**20]))
    rows, options, expected = layout(rng, random_episodes(rng))
    write, spelling = WRITERS[name]
    frame = write(pd.DataFrame(rows), name)
    assert load_frame(name if frame is None else frame, **options, **spelling) == expected


def test_partitioned_folders():
    frame = pd.DataFrame({"id": [1, 1, 2], "t": [9, 10, 9], "Sex": ["f/x", "f/x", None], "A": [0, 1, 2]})
    frame.to_parquet("logs", partition_cols=["Sex", "t"])
    expected = {1: {"Sex": "f/x", "A": [0, 1]}, 2: {"Sex": None, "A": [2]}}
    assert load_frame("logs") == load_frame("logs/*/*/*.parquet") == expected


def test_sheets():
    with pd.ExcelWriter("logs.xlsx") as book:
        for number in (1, 2):
            pd.DataFrame({"id": [number], "t": [1], "A": [0]}).to_excel(book, sheet_name=f"site {number}")
    assert list(load_frame("logs.xlsx", sheet="site 2")) == [2]
    for sheet, message in ((None, "any of the sheets"), ("site 3", "no sheet")):
        with pytest.raises(statewise.Error, match=message):
            load_frame("logs.xlsx", sheet=sheet)


@pytest.mark.parametrize(
    "name", ["xlsx", "xls", "dta", "sav", "sas7bdat", "xpt", "rds", "rda", "feather", "jsonl", "csv.xz", "csv.gz"]
)
def test_a_damaged_file(name):
    Path(f"logs.{name}").write_text("id,t,A\n1,1,0\n")
    with pytest.raises(statewise.Error, match="cannot read"):
        load_frame(f"logs.{name}")


@pytest.mark.parametrize("cells", [["1.1", "1.10"], ["01", "1"], ["01", "02"], pd.Categorical(["1", "2"])], ids=str)
def test_typed_categories_stay_categories(cells):
    frame = pd.DataFrame({"id": 1, "t": [1, 2], "A": cells})
    frame.to_parquet("logs.parquet")
    assert load_frame(frame) == load_frame("logs.parquet") == {1: {"A": list(cells)}}


def test_numbers_among_text_cells_are_numbers():
    frame = pd.DataFrame({"id": 1, "t": [1, 2], "A": [2.5, "2.50"], "Y": ["1.5", "7"]})
    assert load_frame(frame) == {1: {"A": [2.5, 2.5], "Y": [1.5, 7]}}


def test_each_file_keeps_its_own_types():
    kinds = [(0.1, pa.float32()), (0.1, pa.float64()), (Decimal("0.10"), pa.decimal256(40, 2)), ("0.1", pa.string())]
    for step, (cell, kind) in enumerate(kinds):
        pq.write_table(pa.table({"id": [1], "t": [step], "A": pa.array([cell], kind)}), f"{step}.parquet")
    assert load_frame("*.parquet") == {1: {"A": [0.1] * 4}}


@pytest.mark.parametrize(("whole", "lacking"), ["ab", "ba"])
def test_a_column_that_one_file_lacks(whole, lacking):
    pq.write_table(pa.table({"id": [1], "t": [1], "A": [0], "Y": [1]}), f"{whole}.parquet")
    pq.write_table(pa.table({"id": [2], "t": [1], "A": [0]}), f"{lacking}.parquet")
    with pytest.raises(statewise.Error, match=f"{lacking}.parquet has no columns named `Y`"):
        load_frame("*.parquet")


@pytest.mark.parametrize("name", ["logs.csv", "logs.parquet"])
@pytest.mark.parametrize(
    "words",
    [["=1+1", "+x", "-1", "@a", "'=b", "'tis"], ["01", "1"], ["1", "2"], ["NA", "EU"], ["true", "false"]],
    ids=str,
)
def test_our_own_files_load_back(name, words):
    options = ", ".join("'" + word.replace("'", "''") + "'" for word in words)
    session = statewise.Session()
    session.run(f'"=L"[t] ~ choice({options}); A[t] ~ bernoulli(0.5); horizon 2')
    session.run(f'simulate 40 episodes seed 1 to "{name}"')
    written = episodes_of(session)
    session.run(f'load "{name}"')
    assert episodes_of(session) == written
    if name == "logs.csv":
        cells = pd.read_csv(name, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_frame_with_a_lone_surrogate():
    session = statewise.Session()
    session.run(MODEL)
    with pytest.raises(statewise.Error, match="ud800"):
        session.load(pd.DataFrame({"A1": ["\ud800"]}, dtype=object))


def test_a_workspace_that_r_wrote():
    path = Path(__file__).parent / "fixtures" / "cohort.rda"
    model = "Sex -> L -> A -> Y[t]; terminal Y[t] == 1"
    people = {
        1: {"Sex": "f", "L": "très haut", "A": 1, "Y": [1]},
        2: {"Sex": None, "L": None, "A": None, "Y": [0, 0]},
        3: {"Sex": "m", "L": "NA", "A": 0, "Y": [None]},
    }
    for options in ({"begin": "entry", "end": "exit"}, {"duration": "followed"}):
        assert load_frame(path, model, sheet="people", every="7 days", **options) == people
    assert load_frame(path, sheet="hours") == {1: {"A": [1, 2, 3]}}
    with pytest.raises(statewise.Error, match="are 'people', 'hours'"):
        load_frame(path)


def workbook(rows, epoch=WINDOWS_EPOCH):
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row in [("id", "t", "A"), *rows]:
        book.active.append(row)
    book.save("logs.xlsx")
    return "logs.xlsx"


@pytest.mark.parametrize(("epoch", "count"), [(WINDOWS_EPOCH, 45293), (MAC_EPOCH, 43831)])
def test_a_date_in_the_general_format(epoch, count):
    rows = [(1, date(2024, 1, 1), 1), (1, count, 2), (1, date(2024, 1, 3), 3)]
    assert load_frame(workbook(rows, epoch)) == {1: {"A": [1, 2, 3]}}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, date(2024, 1, 1), 1), (1, 2, 2), (1, date(2024, 1, 3), 3)], "dates, and also '2'"),
        ([(1, 1, date(2024, 5, 1)), (1, 2, 45400), (1, 3, 45500)], "numbers, and also '2024-05-01"),
        ([(1, date(2024, 5, 1), 1), (1, 2, 2), (1, 3, 3)], "several ways"),
    ],
)
def test_dates_among_numbers(rows, message):
    for source in (workbook(rows), pd.DataFrame(rows, columns=["id", "t", "A"])):
        with pytest.raises(statewise.Error, match=message):
            load_frame(source)


def test_times_of_day_among_days_keep_their_hours():
    times = [date(2024, 1, 1), datetime(2024, 1, 1, 12), date(2024, 1, 2)]
    assert load_frame(pd.DataFrame({"id": 1, "t": times, "A": [1, 2, 3]})) == {1: {"A": [1, 2, 3]}}


@pytest.mark.parametrize("kind", [int, float, str])
def test_months_and_weeks_run_on_past_the_new_year(kind):
    for times, options in (([202411, 202412, 202501], {}), ([202451, 202452, 202501], {"format": "%G%V"})):
        frame = pd.DataFrame({"id": 1, "t": list(map(kind, times)), "A": [1, 2, 3]})
        assert load_frame(frame, **options) == {1: {"A": [1, 2, 3]}}


def test_text_with_blanks_in_a_slice_of_a_column(monkeypatch):
    """Before version 24, Arrow's `if_else` took such cells from the wrong place."""
    monkeypatch.setattr(table, "CHUNK_CELLS", 30)
    cells = random.Random(0).choices(["low", "highest", "x", ""], k=60)
    frame = pd.DataFrame({"id": 1, "t": range(60), "A": 0, "L": pd.Series(cells, dtype=object)})
    assert load_frame(frame)[1]["L"] == [cell or None for cell in cells]
