"""A weight or a count of 0 is absence, and what is anonymous stays so when it is weighted."""

import io

import numpy as np
import pandas as pd
import pytest

from prefbench.data.readers.files import read_context, read_frame, read_tasks
from prefbench.data.readers.options import ReadOptions
from prefbench.errors import InputError

# Rows that start with "!" count for nothing. They bring items, levels and prompts of their own.
TABLES = {
    "ranks": """user,item,rank,weight
        !a,x,1,0
        !a,2,2,0
        !a,10,3,0
        b,2,1,3
        b,10,2,3""",
    "choices": """task,item,chosen,colour,weights
        !1,x,1,amber,0
        !1,b,0,red,0
        2,a,1,red,1
        2,b,0,blue,1
        3,a,1,blue,2
        3,b,0,red,2""",
    "wide choices": """task,price_A,price_B,choice,weights
        !500,1,2,none,0
        510,1,3,A,1
        520,2,1,A,2
        530,2,4,B,2""",
    "places": """user,Rank1,Rank2,weight
        !a,x,2,0
        b,2,10,2""",
    "counts": """user,winner,loser,prompt,count
        !a,x,2,e,0
        b,2,10,a,1
        b,2,10,b,3
        c,10,2,c,1
        c,2,10,d,1
        c,2,10,e,1""",
    "one-hot": """model_a,model_b,winner_model_a,winner_model_b,count
        !x,2,1,0,0
        2,10,1,0,3
        2,10,0,1,1""",
    "responses": """user,prompt,chosen,rejected,wt
        b,Name a fish.,Tuna.,A whale.,1
        !a,Name a bird.,Wren.,A bat.,0
        c,Name a fish.,Cod.,A whale.,2""",
}


def frame(text):
    return pd.read_csv(io.StringIO(text), skipinitialspace=True, keep_default_na=False)


def contents(data):
    people = data.people and vars(data.people)
    return vars(data) | {"people": people, "notes": None}


@pytest.mark.parametrize("name", TABLES)
def test_a_weight_or_count_of_0_gives_the_file_without_those_rows(name, read):
    lines = [line.strip() for line in TABLES[name].splitlines()]
    kept = [line for line in lines if not line.startswith("!")]
    data, without = read("\n".join(lines).replace("!", "")), read("\n".join(kept))
    np.testing.assert_equal(contents(data), contents(without))
    [note] = set(data.notes) - set(without.notes)
    assert f" {len(lines) - len(kept)} row" in note and note.endswith(" of 0.")


def test_rows_of_weight_0_are_told_apart_from_others_with_their_index():
    rows = frame("winner,loser,w\na,b,0\nb,c,1\nc,b,2").set_axis([7, 7, 7])
    data = read_frame(rows, ReadOptions(weight="w"))
    assert (data.items.labels, data.people.labels) == (["b", "c"], [2, 3])


def test_a_weight_of_0_in_one_row_leaves_out_all_of_that_users_rows(read):
    data = read("user,winner,loser,w\nu,a,x,0\nu,x,b,\nv,a,b,2", weight="w")
    assert (data.items.labels, data.people.labels) == (["a", "b"], ["v"])


def test_only_counts_of_0_are_refused_but_make_an_empty_context():
    rows = frame("winner,loser,count\na,b,0")
    with pytest.raises(InputError, match="only rows with a count of 0"):
        read_frame(rows)
    assert len(read_context(rows)) == 0


def test_a_task_of_weight_0_is_still_answered():
    rows = frame("task,item,w\n1,a,0\n1,b,0")
    data, places = read_tasks(rows, ReadOptions(weight="w"))
    assert places.tolist() == [0, 1] and not data.attributes


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("task,item,chosen,wt\n510,a,1,1\n510,b,0,1\n500,a,0,1\n500,b,1,1", ["500", "510"]),
        ("task,price_A,price_B,choice,wt\n510,1,2,A,1\n500,1,3,B,1", ["510", "500"]),
        ("price_A,price_B,choice,wt\n1,2,A,0\n1,2,A,1\n1,3,B,1", [2, 3]),
        ("winner,loser,count,wt\na,a,1,1\na,b,5,1\nb,a,2,1", [2, 3]),
        ("prompt,chosen,rejected,wt\nWhy?,Yes.,No.,1\nHow?,So.,Not so.,1", [2, 1]),
    ],
)
def test_weighted_anonymous_answers_are_nobodys_and_keep_their_labels(text, labels, read):
    data = read(text)
    assert data.is_anonymous and "with no user ids" in "".join(data.notes)
    assert [data.people.labels[code] for code in data.person] == labels
