"""`load` gives back the episodes that were written, however they were saved, or says why it cannot."""

import gzip
import io
import random
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statewise
from loading import MODEL, episodes_of, load, load_frame
from statewise.dsl.formats.tables import delimited, fields, sorting, table
from statewise.dsl.formats.tables.content import Content
from statewise.engine.logs import spool, stored

CLEAN = "id,t,Sex,L,A,Y\n1,0,f,low,2,0.5\n1,1,f,high,7,1.25\n2,0,m,high,0,-3\n"
EPISODES = {
    1: {"Sex": "f", "L": ["low", "high"], "A": [2, 7], "Y": [0.5, 1.25]},
    2: {"Sex": "m", "L": ["high"], "A": [0], "Y": [-3]},
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace("\n", ",,\n").replace("Y,,", "Y"),
        CLEAN.replace("\n2", "\n\n  \n,,,,,\n2"),
        CLEAN.replace("\n1,", "\n1.0,", 1),
        CLEAN.replace("id,t,Sex,L,A,Y", "ID,Time,SEX,l,a,y"),
        "\ufeffExport,,,,,\nid,77\n\n" + CLEAN,
        CLEAN.replace("1,1,f", "1,1,"),
        CLEAN + "2,1,m,,NA,\n2,2,,,,\n",
        "id,t,Sex,L,A,Y\n2,-1,m,high,0,-3\n1,0,f,high,7,1.25\n1,-1,f,low,2,0.5\n",
        CLEAN.replace(",0,f", ",31/01/2024,f").replace(",1,f", ",01/02/2024,f").replace(",0,m", ",02/02/2024,m"),
        'id,t,Sex,L,A,Y,note\n1,0,f,low,2,0.5,"a,\nb"\n1,1,f,high,7,1.25,5" pin\n2,0,m,high,0,-3,#\n',
    ],
)
def test_spellings_of_one_table(text):
    assert load(text)[0] == EPISODES


@pytest.mark.parametrize(
    ("other", "cells", "numbers"),
    [
        ("0", ["1,234.50", "-12,000", "7"], [1234.5, -12000, 7]),
        ("0", ["1.234,5", "1.000", "0,125"], [1234.5, 1000, 0.125]),
        ("0", ["1 234,5", "1\u202f000", "1'000'000"], [1234.5, 1000, 1e6]),
        ("0", ["\u22122.5", "(7.25)", "3-", "\uff11\uff12", "1e-3"], [-2.5, -7.25, -3, 12, 0.001]),
        ("0", ["$5", "-$1,200.50", "($3)", "0"], [5, -1200.5, -3, 0]),
        ("0", ["TRUE", "false", " NA", "1"], [1, 0, None, 1]),
        ("0", ["1.250"], [1.25]),
        ("0.5", ["1,250"], [1250]),
        ("0,5", ["1,250"], [1.25]),
        ("0,5", ["1.250"], [1250]),
    ],
)
def test_numbers_as_spreadsheets_show_them(other, cells, numbers):
    text = "id;t;A;Y\n" + "".join(f"1;{t};{other};{cell}\n" for t, cell in enumerate(cells))
    assert load(text)[0][1]["Y"] == numbers


@pytest.mark.parametrize(
    ("other", "options", "number"), [("71,5", "", 1250), ("71.5", "", 1.25), ("x", "decimal ','", 1250)]
)
def test_the_whole_file_shows_the_decimal_mark(other, options, number):
    text = f"id;t;A;Y;kg\n1;1;0;980;{other}\n1;2;0;1.250;{other}\n"
    assert load(text, options)[0][1]["Y"] == [980, number]


def test_a_long_cell_in_an_unused_column(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    text = "id,t,A,note\n" + "".join(f"1,{t},{t},{'x' * (300_000 if t == 400 else 1)}\n" for t in range(500))
    assert load(text)[0] == {1: {"A": list(range(500))}}


def test_titles_and_line_breaks_are_counted():
    notes = load('Export\n\nid,t,A,note\n1,1,0,"a\nb"\n')[1].notes
    assert notes[:2] == ("lines above the header in logs.csv: 1", "line breaks inside quoted cells in logs.csv: 1")


def test_categories_that_resemble_numbers():
    assert load("id,t,L,A\n1,1,inf,1_2\n1,2,well,2_1\n")[0] == {1: {"L": ["inf", "well"], "A": ["1_2", "2_1"]}}


def test_compressed():
    assert load(gzip.compress(CLEAN.encode()), name="logs.csv.gz")[0] == EPISODES


def test_a_row_that_looks_like_a_comment_is_kept():
    assert list(load(CLEAN.replace("\n2", "\n#2"))[0]) == ["#2", "1"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "2,0,m,low,0,1\n", "", "two rows for episode 2 at time 0"),
        (CLEAN + "1,0,f,low,0,1\n", "", "two rows for episode 1 at time 0"),
        (CLEAN + "2,2,m,low,0,1\n", "", "`t` has a gap: episode 2 goes from time 0 to 2"),
        (CLEAN + "".join(f"{i},0,m,low,0,1\n" for i in range(3, 12)) + "12,1,m,low,0,1", "", "12 starts at time 1"),
        (CLEAN + "2,1,f,low,0,1\n", "", "`Sex` changes within episode 2 at time 1"),
        (CLEAN + "2,1,m,low,0,oops\n", "", "`Y` holds numbers, and also 'oops' in episode 2 at time 1"),
        (CLEAN + "2,1,m,low,0,inf\n", "", "`Y` is infinite in episode 2 at time 1"),
        (CLEAN + "2,1,m,Low,0,1\n", "", "both 'Low' and 'low'"),
        (CLEAN + "2,inf,m,low,0,1\n", "", "`t` is infinite in episode 2"),
        (CLEAN + ",1,m,low,0,1\n", "", "`id` is blank in a row at time 1"),
        (CLEAN + "2,,m,low,0,1\n", "", "`t` is blank in a row in episode 2"),
        (CLEAN + "2,1,m,low,0,1,5\n3,0,m,low,0,1,5\n", "", "line 5 .* has 7 cells"),
        (CLEAN + "2,1,m\n", "", "line 5 .* has 3 cells"),
        (CLEAN.replace("0.5", '"0.5'), "", "quote on line 2"),
        (CLEAN + "Total,1,,,9,0\n", "", "'Total'"),
        ("id;t;A;Y\n1;1;0;1,250\n", "", "decimals or thousands"),
        ("id;t;L;A;Y\n1;1;0.5;0,5;1.250\n", "", "decimals or thousands"),
        ("id,t,A,Y\n1,1,0,$5\n1,2,0,€5\n", "", "several currencies"),
        ("id;t;A;Y\n1;1;0;1,5\n1;2;0;2.5\n", "", "one decimal mark"),
        ("id,t,A,Y\n1,1,0,5%\n", "", "not a plain number"),
        ("id,t,A\n1,01/02/2024,0\n1,02/02/2024,0\n", "", "day or month"),
        ("id,t,A\n1,01/02/24,0\n", "", "day or month"),
        ("id,t,A\n1,soon,0\n", "", "not a number or a clear date"),
        ("id,t,A\n1,2024-01-31,0\n1,2024-02-29,0\n1,2024-03-31,0\n1,2024-05-31,0\n", "", "2024-03-31 to 2024-05-31"),
        ("id,t,A,A\n1,1,0,1\n", "", "any of the columns 3"),
        ("patient,t,A\n1,1,0\n2,1,0\n", "", "tells the episodes apart"),
        ("id,t,dose\n1,1,0\n", "", "no column holds `A`"),
        ("id,visit,A\n1,1,0\n1,2,0\n", "", "id COLUMN, time COLUMN"),
        ("id,A1\n1,1\n1,0\n", "", "episode 1 has more than one row"),
        ("A0,L1,A1\n1,0,0\n", "", "which step of `A` column `A0`"),
        ("A0,A1,y\n1,0,0\n", "Y[1] = y", "which step of `A` column `A0`"),
        ("id,t,A,N\n1,1,0,-1\n", "weight N", "`N` is negative in episode 1"),
        ("id,t,A\n", "", "no rows"),
        ("id,t,A,N\n1,1,0,1e-300\n", "weight N", "add up to 1e-300"),
        ("id,t,A,N\n1,1,0,1e300\n", "weight N", "`N` is over"),
        ("id,t,A\n1,1,0,\n1,2,0\n", "", "line 2 .* has 4 cells"),
        ("id,t,A\n1,1,0,\n1,2,0,5\n", "", "line 3 .* has 4 cells"),
        ('id,t,A,note\n1,1,0,"5 pin\n1,2,0,x\n1,3,0,7 pin"\n', "", "quote on line 2"),
        ('id,note,t,A\n1,a,1,0\n1,"b,2,0\n1,"c",3,0\n', "", "quote on line 3"),
        ('note,id,t,A\n"a,1,1,0\nb",1,2,0\n', "", "quote on line 2"),
        ('id,note,t,A\n1,"a,1,0\n1,b,2,0\n', "", "quote on line 2"),
        ("id;t;A;Y\n1;1;0;980\n1;2;0;1.250\n", "", "decimal '.'"),
        ('id,t,A,Y,tags\n1,1,0,1.125,"1,2"\n', "", "decimal '.'"),
        ("id;t;A;Y\n1;1;0;2.5\n", "decimal ','", "also '2.5'"),
        (CLEAN, "decimal ';'", "not a decimal mark"),
        (CLEAN, "encoding 'morse'", "no text encoding"),
        (CLEAN, "encoding 'utf-8', encoding 'cp1252'", "given twice"),
        (CLEAN, "sheet 'visits'", "not a workbook"),
        (CLEAN.encode() + b"2,1,m,low,0,1\n" * 9000 + b"2,2,m,\xe9,0,1\n", "", "encoding 'cp1252'"),
        ("A1,A99999\n0,1\n", "", "`A99999` would hold step 99,999"),
        ("A2010,A2011,A2013\n0,1,1\n", "", "which step of `A` column `A2013`"),
        ("", "", "is empty"),
        (CLEAN.encode("utf-16"), "", "not UTF-8"),
        (b"PK\x03\x04", "", "workbook"),
        (b"PAR1 and no more", "", "cannot read"),
        (CLEAN, "cluster L", "`L` changes within episode 1 at time 1"),
        (CLEAN + "2,1,,low,0,1\n", "cluster Sex", "`Sex` is blank in a row in episode 2"),
        (CLEAN, "id ids", "did you mean `id`"),
        (CLEAN, "id id, time id", "clashes"),
        (CLEAN, "W = L", "W"),
        (CLEAN, "Y[t+1] = Y", "shifted"),
    ],
    ids=lambda value: str(value[-40:]),
)
def test_refusals(text, options, message):
    with pytest.raises(statewise.Error, match=message):
        load(text, options)


def test_options_that_settle_doubts():
    text = "id,day,A,L\n1,1,0,NA\n1,5,1,3\n1,6,1,na\n"
    assert load(text, "order day, text L")[0] == {1: {"A": [0, 1, 1], "L": ["NA", "3", "na"]}}


def test_uneven_dates_are_taken_in_order_only_when_asked():
    days = [date(2024, 1, 1) + timedelta(day) for day in (40, 0, 3, 17)]
    text = "id,t,A\n" + "".join(f"1,{day},{a}\n" for a, day in enumerate(days))
    assert load(text, "order t")[0] == {1: {"A": [1, 2, 3, 0]}}
    with pytest.raises(statewise.Error, match="`order t`"):
        load(text)


def test_wide_rows_with_blanks_after_the_end():
    text = "Sex,L_1,L_2,A1,A2,first,second\nf,low,high,2,7,0.5,1.25\nm,high,,0,,-3,\n"
    assert load(text, "Y[1] = first, Y[2] = second")[0] == EPISODES


def test_wide_columns_that_all_count_from_zero():
    text = "Sex,L_t0,L_t1,A0,A1,Y.0,Y.1\nf,low,high,2,7,0.5,1.25\nm,high,,0,,-3,\n"
    assert load(text)[0] == EPISODES
    with pytest.raises(statewise.Error, match="which step of `A`"):
        load("A0,A1,A2\n0,0,0\n", model="A[1] -> A[2] -> Y")


def test_a_run_of_columns_is_shown_by_its_ends():
    assert "columns: A[1] = A1 to A[4] = A4" in statewise.render(load("A1,A2,A3,A4\n0,0,0,0\n")[1])


def test_one_column_read_as_text_makes_text_of_the_other_steps():
    assert load("A1,A2\n1,1\n", "text A1")[0] == {1: {"A": ["1", "1"]}}


def test_a_heading_with_a_line_break():
    text = '"note\nmore",id,t,A,"CD4\r\ncount"\nx,1,1,0,350\n'
    assert load(text, 'L = "CD4 count"')[0] == {1: {"A": [0], "L": [350]}}


@pytest.mark.parametrize("room", [2**28, 500], ids=["in memory", "spilt"])
@pytest.mark.parametrize(
    ("last", "a", "y"), [("1; NA", 1, None), ("1;$5", 1, 5), ("0,5;2", 0.5, 2)], ids=["blank", "dressed", "comma"]
)
def test_a_late_cell_that_is_not_plain(monkeypatch, room, last, a, y):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    monkeypatch.setattr(fields, "IN_MEMORY_BYTES", room)
    found, _ = load("id;t;A;Y\n" + "".join(f"1;{t};0;1.250\n" for t in range(200)) + f"1;200;{last}\n")
    assert found == {1: {"A": [0] * 200 + [a], "Y": [1250 if a == 0.5 else 1.25] * 200 + [y]}}


def test_typed_formats_keep_a_category_called_na():
    session = statewise.Session()
    session.run("L[t] ~ choice('NA', 'EU'); A[t] ~ bernoulli(0.5); horizon 2")
    session.run('simulate 20 episodes seed 1 to "logs.parquet"; load "logs.parquet"')
    assert session.workspace.declared.logs.categories["L"] == ("EU", "NA")
    assert load_frame(pa.table({"id": [1, 1], "t": [1, 2], "A": ["NA", "2"]})) == {1: {"A": [None, 2]}}


def test_the_unit_of_sampling_weights_changes_no_interval():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"A": random.integers(0, 2, 2000), "w": random.integers(1, 4, 2000)})
    frame["Y"] = frame.A + frame.w * random.normal(size=2000)
    treated = frame[frame.A == 1]
    mean = np.average(treated.Y, weights=treated.w)
    error = np.linalg.norm(treated.w * (treated.Y - mean)) / treated.w.sum()
    for scale, role in [(1e-4, "weight"), (1234.5, "weight"), (1000, "sampling")]:
        frame.assign(w=frame.w * scale).to_csv("logs.csv")
        loaded, result = statewise.run(f'A -> Y; reward Y; policy g: A ~ 1; load "logs.csv" {role} w; estimate g')
        assert (loaded.episodes, result.value) == (2000, pytest.approx(mean))
        assert result.interval[1] - mean == pytest.approx(1.96 * error, rel=0.05)


def test_an_event_time_in_wide_rows_is_not_the_step():
    text = "id,time,A1,A2\n1,3.5,0,1\n"
    assert load(text)[0] == load(text, "A[1] = A1, A[2] = A2")[0] == {1: {"A": [0, 1]}}


def test_counts():
    text = "N,A0,A1,Y\n30,0,1,5\n0,1,1,6\n12,1,0,7\n"
    found, result = load(text, "weight N, A[1] = A0, A[2] = A1", "A[1], A[2] -> Y[3]")
    assert found == {1: {"A": [0, 1, None], "Y": [None, None, 5]}, 3: {"A": [1, 0, None], "Y": [None, None, 7]}}
    assert (result.episodes, result.rows) == (42, 3)


@pytest.mark.parametrize(("column", "labels"), [("Sex", ["f", "m"]), ("id", [1, 2]), ("site", [7, 7])])
def test_clusters(column, labels):
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(site=7)
    frame.to_csv("logs.csv")
    for source in (frame, "logs.csv"):
        session = statewise.Session()
        session.run(MODEL)
        assert session.load(source, cluster=column).roles["cluster"] == column
        assert episodes_of(session) == EPISODES
        assert [label for block in session.workspace.declared.logs.blocks([]) for label in block.clusters] == labels


def test_whole_weights_are_said_to_be_counts():
    assert "`sampling N`" in load("N,A1\n3,0\n", "weight N")[1].notes[-1]


def test_names_and_paths_are_only_text(tmp_path):
    name, folder = "x'); DROP TABLE raw; --\" y", tmp_path / "A=9" / "it's [1]"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1], "t": [1], "a": [5], "A": [3], name: ["'); --"]}), folder / "logs.parquet")
    found = load_frame(folder / "logs.parquet", columns={"L": name})
    assert found == {1: {"A": [3], "L": ["'); --"]}}


def test_globs(tmp_path):
    pq.write_table(pa.table({"id": [2], "t": [1], "A": [1]}), "a.parquet")
    pq.write_table(pa.table({"A": [0.5, 2.5], "id": [1, 2], "t": [1, 2]}), "b.parquet")
    (tmp_path / "a.csv").write_text("id,t,A\n2,1,1\n")
    (tmp_path / "b.csv").write_text("A;ID;t\n0.5;1;1\n2.5;2;2\n")
    assert load_frame("*.parquet") == load_frame("*.csv") == {1: {"A": [0.5]}, 2: {"A": [1, 2.5]}}
    with pytest.raises(statewise.Error, match="no file"):
        load_frame("*.tsv")


def test_frames(tmp_path):
    (tmp_path / "logs.csv").write_text(CLEAN)
    frame = pd.read_csv("logs.csv").astype({"L": "category", "Y": "float32"})
    polars = pl.read_csv("logs.csv").with_columns(pl.col("L").cast(pl.Categorical))
    dated = frame.assign(t=pd.to_datetime(frame.t, unit="D", utc=True))
    for native in (frame, frame.set_index(["id", "t"]), frame[::-1], dated, polars, polars.lazy(), pa.table(frame)):
        assert load_frame(native) == EPISODES
    wide = pd.DataFrame({0: [True, False], "dose": [1.0, np.nan]})
    found = load_frame(wide, columns={"A[1]": 0, "A[2]": "dose"})
    assert found == {1: {"A": [1, 1]}, 2: {"A": [0]}}
    pivoted = frame.pivot(index=["id", "Sex"], columns="t").rename(columns=lambda t: t + 1, level="t")
    assert load_frame(pivoted) == load_frame(pa.table(frame).to_reader()) == EPISODES
    odd = frame.assign(L=pd.cut([1, 2, 3], [0, 2, 4]), A=[2, "7", None], Y=frame.Y.astype("float16"))
    assert load_frame(odd)[1] == {**EPISODES[1], "L": ["(0, 2]", "(0, 2]"]}
    with pytest.raises(statewise.Error, match="from a list"):
        load_frame([1, 2])


def test_a_later_change_to_the_file_or_a_failed_load_changes_nothing(tmp_path):
    (tmp_path / "logs.csv").write_text(CLEAN)
    session = statewise.Session()
    session.run(f'{MODEL}; load "logs.csv"')
    (tmp_path / "logs.csv").write_text(CLEAN + "2,0,m,low,0,1\n")
    with pytest.raises(statewise.Error, match="two rows"):
        session.run('load "logs.csv"')
    assert episodes_of(session) == EPISODES


@pytest.mark.parametrize("seed", range(8))
def test_sorting_on_disk_is_stable(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "IN_MEMORY_BYTES", rng.choice([0, 2000]))
    labels = rng.choice([[7], range(-3, 3), range(10**12, 10**13), ["b", "a", "é"]])
    rows = [{"id": rng.choice(labels), "t": rng.randint(1, 3) / 2, "row": row} for row in range(600)]
    tables = [pa.Table.from_pylist(rows[start : start + 50]) for start in range(0, 600, 50)]
    found = pa.concat_tables(sorting.sorted_by(["id", "t"], tables)).to_pylist()
    assert found == sorted(rows, key=lambda row: (row["id"], row["t"]))


@pytest.mark.parametrize("seed", range(12))
def test_sorting_in_memory_is_stable(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "_TAKEN_ROWS", 70)
    monkeypatch.setattr(sorting, "_KEY_BITS", rng.choice([8, 63]))
    kinds = [range(-128, 128), range(2**63 - 9, 2**63 - 1), [-(2**63), 0, 2**63 - 1], [-0.5, 2.5]]
    labels = rng.choice([*kinds, ["p10", "p9", "é"]])
    times = rng.choice(kinds)
    rows = [{"id": rng.choice(labels), "t": rng.choice(times), "row": row} for row in range(600)]
    tables = [pa.Table.from_pylist(rows[start : start + 50]) for start in range(0, 600, 50)]
    found = pa.concat_tables(sorting.sorted_by(["id", "t"], tables)).to_pylist()
    assert found == sorted(rows, key=lambda row: (row["id"], row["t"]))


@pytest.mark.parametrize("seed", range(6))
def test_the_bytes_of_cells_rule_out_only_what_no_cell_has(seed):
    rng = random.Random(seed)
    for _ in range(100):
        cells = rng.choices([None, "", "1.5", "N", "a b", "é", "0x1"], k=rng.randint(0, 6))
        start = rng.randint(0, len(cells))
        content = Content(pa.array([*cells, "~"], pa.string())[start:-1])
        texts = [cell for cell in cells[start:] if cell]
        assert content.is_utf8
        assert content.is_ascii == all(map(str.isascii, texts))
        for character in "1.N bx~":
            assert content.holds(character.encode()) == any(character in text for text in texts)
            assert content.has_initial(character.encode()) >= any(text[0] == character for text in texts)


def test_decimal_commas_in_slices_of_a_frame(monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CELLS", 9)
    values = [None if k % 4 == 1 else k + 0.5 for k in range(11)]
    cells = [value and str(value).replace(".", ",") for value in values]
    assert load_frame(pa.table({"t": range(11), "A": [0] * 11, "Y": cells}))[1]["Y"] == values


def test_no_files():
    with pytest.raises(statewise.Error, match="may not use files"):
        statewise.run(f'{MODEL}; load "logs.csv"', files=False)


@pytest.mark.parametrize("seed", range(12))
def test_random_logs_survive_small_batches_and_any_order(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(table, "CHUNK_CELLS", rng.choice([6, 40, 200]))
    monkeypatch.setattr(fields, "IN_MEMORY_BYTES", rng.choice([500, 2**28]))
    monkeypatch.setattr(sorting, "IN_MEMORY_BYTES", rng.choice([500, 2**28]))
    monkeypatch.setattr(stored, "BLOCK_CELLS", 12)
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 500)
    expected, rows = {}, []
    for number in range(10, 40):
        episode, steps, sex = f"p{number}" if seed % 3 else number, rng.randint(1, 9), rng.choice([0, 300])
        series = {
            "L": rng.choices(["a", "é", "z z", None], k=steps),
            "A": rng.choices([-200, 0, 127, 128, 2**40], k=steps),
            "Y": rng.choices([0, 1, 1, 1, 0.1, None], k=steps),
        }
        expected[episode] = {"Sex": sex, **series}
        rows += [
            {"id": episode, "t": 5 * k, "Sex": sex, **{name: cells[k] for name, cells in series.items()}}
            for k in range(steps)
        ]
    if seed % 2:
        rng.shuffle(rows)
    frame = pd.DataFrame(rows)
    frame.to_parquet("logs.parquet")
    assert load(frame.to_csv(index=False))[0] == load_frame("logs.parquet") == expected
