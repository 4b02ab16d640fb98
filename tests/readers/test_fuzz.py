"""Whatever a file holds, it gives a sound store or an InputError."""

import io
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefbench.data.readers.cells import texts
from prefbench.data.readers.files import read_context, read_file, read_frame, read_tasks
from prefbench.data.readers.options import CHOICES, ReadOptions
from prefbench.data.readers.queries import read_item_list, read_queries
from prefbench.data.readers.rewards import read_texts
from prefbench.data.readers.tables import load_table
from prefbench.errors import InputError

SEEDS = [
    ("a.csv", "user,item,rating\nu,a,1\nu,b,2.5\nv,a,3\nv,c,3\n"),
    ("a.csv", "user,task,item,rank\nu,1,a,1\nu,1,b,2\nv,1,a,\nv,1,c,1\n"),
    ("a.csv", "user,x,item,rank\nu,1,a,1\nu,1,b,2\nv,1,a,1\nv,1,c,1\n"),
    ("a.csv", 'user,winner,loser,count\nu,a,"b",2\nv,b,c,1\n'),
    ("a.csv", "task,item,chosen\n1,a,1\n1,b,0\n2,a,0\n2,c,1\n"),
    ("a.csv", "user,a,b,c\nu,4,2,\nv,1,5,3\n"),
    ("a.csv", "model_a,model_b,winner,judge\na,b,model_a,u\nb,c,tie,u\nc,a,model_b,v\n"),
    ("a.csv", "left,right,wins_left,wins_right\na,b,1,2\nb,c,0,1\n"),
    ("a.csv", "id,p1,p2,choice\n1,2,3,1\n1,4,1,2\n"),
    ("a.csv", "id,block,item,value\n1,1,a,1\n1,1,b,-1\n1,1,c,0\n"),
    ("a.csv", "task,choice,price,weights\n1,1,2,1\n1,0,3,1\n2,0,1,2\n2,1,a,2\n"),
    ("a.csv", "id,a:b,a:c,b:c\n1,1,-1,1\n2,-1,1,0\n"),
    ("a.csv", "voter,Rank1,Rank2,Rank3\n1,a,b,c\n2,b,a,\n"),
    ("a.csv", ",a,b,c\na,0,1,2\nb,3,0,1\nc,1,1,0\n"),
    ("a.csv", "given,a,b\nx > y,a,b\n"),
    ("a.toi", "# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n2: 1,2\n1: {1,2}\n"),
    ("a.order", "3 1\n0 2 1 0\n0 3 0 1 2\n"),
    ("a.jsonl", '{"prompt":"p","responses":["a","b"]}\n{"prompt":"","chosen":"a","rejected":"b"}'),
]
HEADERS = [text.split("\n")[0].split(",") for _, text in SEEDS[:15]]
HEADERS += [["prompt", "responses", "conversation"], ["prompt", "chosen", "rejected"]]
PIECES = [*',;\t\n\r"{}[]:# 0123ab-.\0', "", "1e308", "-1e308", "nan", "\x1c", "²", "٣", "\ufeff"]


def cell_texts(path):
    table = load_table(path)
    return table.places, [texts(table, column) for column in range(len(table.header))]


OTHER_READERS = (cell_texts, read_context, read_tasks, read_queries, read_item_list, read_texts)

options = st.builds(
    ReadOptions,
    layout=st.none() | st.none() | st.sampled_from(CHOICES["layout"]),
    direction=st.sampled_from([None, "lower"]),
    unranked=st.sampled_from(CHOICES["unranked"]),
    missing=st.sampled_from([None, "none", "1"]),
)
plain = st.sampled_from([None, "", "a", "b", 0, 1, 2, 1.5, True, float("nan"), 1e308, -1e308])
message = st.fixed_dictionaries({"role": plain, "content": plain})
cell = plain | plain | st.lists(plain | message | st.lists(message, max_size=2), max_size=3)


def edits(pieces):
    return st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 3), pieces), max_size=4)


def edited(content, changes):
    for position, length, piece in changes:
        position %= len(content) + 1
        content = content[:position] + piece + content[position + length :]
    return content


@pytest.fixture(scope="module")
def check(tmp_path_factory, orders):
    folder = tmp_path_factory.mktemp("fuzz")

    def sound(read, *arguments):
        with suppress(InputError):
            data = read(*arguments)
            assert orders(data) and np.isfinite(data.level).all()

    def run(name, content, options, frame=None):
        (path := folder / name).write_bytes(content)
        sound(read_file, path, options)
        if frame is not None:
            sound(read_frame, frame, options)
        with suppress(InputError):
            OTHER_READERS[len(content) % len(OTHER_READERS)](path)

    return run


@settings(max_examples=200)
@given(st.sampled_from(SEEDS), edits(st.sampled_from(PIECES)), options)
def test_edited_text(check, seed, changes, options):
    check(seed[0], edited(seed[1], changes).encode(), options)


@settings(max_examples=100)
@given(st.sampled_from(HEADERS), st.lists(st.lists(cell, min_size=4, max_size=4)), options)
def test_cells_of_any_type(check, header, rows, options):
    records = [dict(zip(header, row, strict=False)) for row in rows]
    check("a.jsonl", "\n".join(map(json.dumps, records)).encode(), options, pd.DataFrame(records))


@pytest.mark.parametrize("name, write", [("a.xlsx", "to_excel"), ("a.parquet", "to_parquet")])
def test_damaged_binary_files(check, name, write):
    getattr(pd.read_csv(io.StringIO(SEEDS[0][1])), write)(buffer := io.BytesIO())

    @given(edits(st.binary(max_size=3)))
    def damage(changes):
        check(name, edited(buffer.getvalue(), changes), ReadOptions())

    damage()
