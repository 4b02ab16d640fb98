import csv
import io
import os
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from prefbench import limits
from prefbench.data.datasets import find
from prefbench.data.readers.cells import texts
from prefbench.data.readers.files import read_file, read_frame
from prefbench.data.readers.options import ReadOptions
from prefbench.data.readers.tables import load_table
from prefbench.errors import InputError
from prefbench.render.sheet import Sheet, as_csv

CLEAN = "user,item,rating\nann,crème,4.5\nann,eel,3\nbob,eel,5\nbob,crème,2\n"
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
}
LAYOUTS = {
    "ratings": {"user": [1, 1], "item": [7, 8], "rating": [0.5, 4.0]},
    "ranks": {"user": ["u", "u"], "task": [1, 1], "item": [7, 8], "rank": [2, 1]},
    "pairs": {"winner": [8], "loser": [7], "count": [2]},
    "choices": {"task": [1, 1], "item": [7, 8], "chosen": [False, True]},
    "wide": {"user": ["u"], "7": [3.5], "8": [4]},
    "sides": {"model_a": [7], "model_b": [8], "winner": ["model_b"]},
    "one-hot": {"left": [7], "right": [8], "winner_left": [0], "winner_right": [1]},
    "best-worst": {"task": [1, 1], "item": [7, 8], "choice": [-1, 1]},
    "wide-choices": {"price_7": [2.5], "price_8": [3], "choice": [8]},
    "win-matrix": {"team": [7, 8], "7": [0, 2], "8": [0, 0]},
    "pair-columns": {"user": ["u"], "7 vs 8": [8], "8 vs 7": [None]},
    "places": {"user": ["u"], "1st choice": [8], "2nd choice": [7]},
}


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(tmp_path, orders, layout, form):
    WRITERS[form](pd.DataFrame(LAYOUTS[layout]), path := tmp_path / f"data.{form}")
    data = read_file(path)
    assert orders(data) == ["8 > 7"] and data.items.labels == ["7", "8"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , ").replace("eel ", '"eel"'),
        "Survey, autumn,\n,,\n" + CLEAN + ",,\n\n",
        "# Exported today\nDetails,,Values\n" + CLEAN,
        "```csv\n" + CLEAN + "```\n",
        CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
        CLEAN.replace("bob,eel", "  \nbob,eel").replace("user,item", "User ID,ITEM"),
        CLEAN.replace("è", "e\u0300", 1),
        CLEAN.replace("rating", "rating,remark").replace("4.5", '4.5,"two\nlines"'),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, orders, text):
    data = read(text)
    assert orders(data) == ["crème > eel", "eel > crème"] and data.level.tolist() == [4.5, 3, 5, 2]


def test_another_encoding_must_be_named(read, refusal, orders):
    for encoding in ("cp1252", "utf-16"):
        assert "--encoding" in refusal(CLEAN.encode(encoding))
        assert orders(read(CLEAN.encode(encoding), encoding=encoding)) == orders(read(CLEAN))
    assert "no encoding" in refusal(CLEAN, encoding="klingon")


def test_the_locale_plays_no_part(saved):
    code = (
        "import sys; from prefbench.data.readers.files import read_file;"
        "print(ascii(read_file(sys.argv[1]).items.labels))"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [sys.executable, "-c", code, saved(CLEAN)]
    assert (
        subprocess.check_output(words, env=os.environ | locale).strip() == rb"['cr\xe8me', 'eel']"
    )


@pytest.mark.parametrize(
    "text, message",
    [
        ("winner,loser\na,b\nc,d, the second\n", "line 3: 3 cells"),
        ('winner,loser\na,"b\nc,d\n', "line 2: a quote mark is never closed"),
        ('winner,loser\na,"b\nc,d\ne,"f\ng,h\n', "line 2: a quote mark is never closed"),
        ('winner,loser\na,"b\nb"\nc,\n', 'line 4: "loser" is blank'),
    ],
)
def test_broken_rows_are_found_by_line(refusal, text, message):
    assert message in refusal(text)


def test_our_own_sheet_gives_back_its_labels(read):
    labels = ["=1+1", "'=x", "-1", "'-1", "-a", "@b", "'tis", "[red]", "a_b&c", "a > b", 'x,"y"']
    rows = [["u", label, str(rank)] for rank, label in enumerate(labels, 1)]
    data = read(as_csv(Sheet(["user", "item", "rank"], rows)))
    assert [data.items.labels[code] for code in data.item] == labels


def read_table(path):
    """The file's cells as text, by line number and without blank rows."""
    table = load_table(path)
    cells = {name: texts(table, column) for column, name in enumerate(table.header)}
    frame = pd.DataFrame(cells, table.places, dtype=object)
    return frame[(frame != "").any(axis=1)]


def test_a_table_gives_text_by_line_number(saved):
    frame = read_table(saved("Dishes;;\n\nname;kind;price\n007; fish ;1,5\n;;\nNA;;2\n"))
    assert frame.to_dict("index") == {
        4: {"name": "007", "kind": "fish", "price": "1,5"},
        6: {"name": "NA", "kind": "", "price": "2"},
    }


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_with_the_data_is_found_or_asked_for(tmp_path, orders):
    path = tmp_path / "book.xlsx"
    first, second = ([["winner", "loser"], pair] for pair in (["a", "b"], ["b", "a"]))
    assert orders(read_file(workbook(path, notes=[["By", "me"]], one=first))) == ["a > b"]
    with pytest.raises(InputError, match=r'"one", "two"\. Choose one with .sheet'):
        read_file(workbook(path, one=first, two=second))
    assert orders(read_file(path, ReadOptions(sheet="two"))) == ["b > a"]


def test_the_older_excel_format(tmp_path, orders):
    book = xlwt.Workbook()
    sheet = book.add_sheet("votes")
    for position, cell in enumerate(["winner", "loser", 8, 7]):
        sheet.write(*divmod(position, 2), cell)
    book.save(tmp_path / "old.xls")
    assert orders(read_file(tmp_path / "old.xls")) == ["8 > 7"]


def test_a_merged_cell_stands_for_its_rows(tmp_path, orders):
    frame = pd.DataFrame({"user": list("uuvv"), "item": list("abab"), "rank": [1, 2, 2, 1]})
    frame.set_index(["user", "item"]).to_excel(tmp_path / "merged.xlsx")
    assert orders(read_file(tmp_path / "merged.xlsx")) == ["a > b", "b > a"]


@pytest.mark.parametrize("label", [pa.large_string(), pa.string_view(), pa.binary(), "dictionary"])
@pytest.mark.parametrize("number", [pa.float32(), pa.decimal128(3, 1), pa.string()])
def test_parquet_types(tmp_path, orders, label, number):
    item = pa.array(["b", "a", "c"])
    item = item.dictionary_encode() if label == "dictionary" else item.cast(label)
    rating = pa.array([1.5, 2, None]).cast(number)
    table = pa.table({"user": [1] * 3, "item": item, "rating": rating})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    assert orders(read_file(tmp_path / "a.parquet")) == ["a > b"]


def test_a_far_cell_is_refused_before_the_grid_is_built(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        read_file(tmp_path / "far.xlsx")


@pytest.mark.parametrize("limit, value", [("ROWS", 3), ("ITEMS", 1), ("UNPACKED_BYTES", 30)])
@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "jsonl"])
def test_limits(tmp_path, monkeypatch, form, limit, value):
    frame = pd.DataFrame({"winner": ["first"] * 4, "loser": ["second"] * 4})
    WRITERS[form](frame, path := tmp_path / f"data.{form}")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="past the limit"):
        read_file(path)


def test_a_long_line_is_refused(refusal, read, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 20)
    assert len(read(CLEAN)) == 2
    assert "line 6: its length is past the limit" in refusal(CLEAN + "x" * 21)


def test_what_is_no_table_is_named(refusal, tmp_path):
    assert "no workbook" in refusal(CLEAN, "a.xlsx")
    assert "not Parquet" in refusal(CLEAN, "a.parquet")
    assert "line 1: this is not JSON" in refusal(CLEAN, "a.jsonl")
    assert "nested too deeply" in refusal('{"a":' + "[" * 100_000, "a.jsonl")
    assert "Unpack" in refusal(CLEAN, "a.zip")
    with pytest.raises(InputError, match="is not a file"):
        read_file(tmp_path / "absent.csv")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_packed_files(tmp_path, orders, monkeypatch, suffix):
    texts = {"csv": CLEAN + ",,\n" * 500, "jsonl": '{"winner": 1, "loser": 2}', "soi": "1: 1,2"}
    for form, text in texts.items():
        with pa.output_stream(path := tmp_path / f"a.{form}.{suffix}") as file:
            file.write(text.encode())
        assert orders(read_file(path))[0] == ("crème > eel" if form == "csv" else "1 > 2")
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="Cannot read"):
        read_file(path)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        read_file(tmp_path / f"a.csv.{suffix}")


def test_a_folder_of_parquet_parts(tmp_path, orders):
    frame = pd.DataFrame({"user": ["007", "007", "7"], "winner": list("abc"), "loser": list("bca")})
    frame.to_parquet(tmp_path, partition_cols=["user"], index=False)
    (tmp_path / "_SUCCESS").touch()
    data = read_file(tmp_path)
    assert orders(data) == ["a > b", "b > c", "c > a"] and data.people.labels == ["7", "007"]
    frame[["winner"]].to_parquet(tmp_path / "user=7" / "z.parquet")
    with pytest.raises(InputError, match="other columns"):
        read_file(tmp_path)


@pytest.mark.parametrize("users", [pd.RangeIndex(5, 7), pd.Index([5, 6])])
def test_a_named_index_is_a_column(tmp_path, users):
    frame = pd.DataFrame({"a": [5, 3], "b": [4, 4]}, users.rename("user"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_file(tmp_path / "a.parquet").people.labels == ["5", "6"]
    assert read_frame(frame).people.labels == [5, 6]


def test_a_json_array_may_be_one_long_line(read, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 40)
    assert len(read("[" + ",".join(['{"winner":1,"loser":2}'] * 9) + "]", "a.json")) == 9


def test_preflibs_other_files_are_named(refusal):
    assert "categorical" in refusal("1: {1},{2}\n", "a.cat")
    assert "weighted matching" in refusal("1,2,1.0\n", "a.wmd")


@settings(max_examples=60)
@given(
    rows=st.lists(st.lists(st.text('ab,"\n', max_size=4), max_size=3), max_size=6),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_and_lines_agree_with_the_csv_module(tmp_path_factory, rows, ending, quoting):
    text, expected = io.StringIO(), {}
    for row in [["user", "item", "rating"], *rows]:
        line = text.getvalue().count("\n") + 1
        csv.writer(text, lineterminator=ending, quoting=quoting).writerow(row)
        if line > 1 and any(cells := [cell.strip() for cell in (*row, "", "", "")][:3]):
            expected[line] = cells
    (path := tmp_path_factory.getbasetemp() / "twin.csv").write_bytes(text.getvalue().encode())
    assert read_table(path).T.to_dict("list") == expected


def test_arrow_is_never_lent_pythons_memory(read, monkeypatch):
    """An Arrow thread that frees it while Python exits aborts the process."""
    lent, reader = [], pa.BufferReader

    def watched(data):
        root = data
        while root.parent is not None:
            root = root.parent
        lent.append(not root.is_mutable)  # Unlike Arrow's own memory, bytes are read-only.
        return reader(data)

    monkeypatch.setattr(pa, "BufferReader", watched)
    read(CLEAN)
    read(CLEAN.replace("eel", ' "eel"').replace(",3", "").encode("utf-16"), encoding="utf-16")
    assert lent and not any(lent)


def test_every_part_that_is_read_tells_a_folder_from_another(tmp_path):
    frame = pd.DataFrame({"winner": ["a"], "loser": ["b"]})
    frame.to_parquet(tmp_path / "one.parquet")
    before = find(tmp_path).digest
    frame.to_parquet(tmp_path / "TWO.PARQUET")
    assert len(read_file(tmp_path)) == 2 and find(tmp_path).digest != before
