"""The layout says whether rankings are separate answers, and an option overrules it."""

import numpy as np
import pandas as pd
import pytest

import prefbench

RANKS = "user,task,item,rank\nu,1,a,1\nu,1,b,2\nv,1,a,2\nv,1,b,1\n"
SECOND = "v,2,a,1\nv,2,b,2\n"
RESPONSES = '{"prompt": "Why?", "responses": ["So.", "No."], "annotator": "u"}\n'


@pytest.mark.parametrize(
    ("text", "name", "separate"),
    [
        (RANKS, "a.csv", False),
        (RANKS + SECOND, "a.csv", True),
        (RESPONSES + RESPONSES.replace("Why", "How"), "a.jsonl", True),
        (RESPONSES.replace("annotator", "remark"), "a.jsonl", False),
        (RANKS.replace(",1,a", ",,a").replace(",1,b", ",,b"), "a.csv", False),
        (RANKS.replace("rank", "rating"), "a.csv", False),
        ("task,item,rank,wt\n1,a,1,2\n1,b,2,2\n", "a.csv", False),
        ("2: 1,2,3\n", "a.soc", False),
    ],
)
def test_the_layout_decides_and_says_so_unless_the_option_does(text, name, separate, read):
    data = read(text, name)
    assert data.separate == separate == any("--occasions one" in note for note in data.notes)
    assert read(text, name, occasions="separate").separate
    assert not read(text, name, occasions="one").separate


@pytest.mark.parametrize(
    "text",
    [
        "user,winner,loser\nu,a,b\n",
        "task,item,chosen\n1,a,1\n1,b,0\n",
        "user,task,item,rank,price\nu,1,a,1,3\nu,1,b,2,4\nu,2,a,1,5\nu,2,b,2,1\n",
    ],
)
def test_the_option_is_refused_where_answers_are_always_separate(text, refusal):
    assert refusal(text, occasions="one").endswith("always separate answers. Drop --occasions.")


def test_a_task_column_that_only_repeats_the_user_changes_no_score():
    user, item = np.indices((30, 5)).reshape(2, -1)
    rank = np.random.default_rng(0).random((30, 5)).argsort().ravel() + 1
    orders = pd.DataFrame({"user": user, "item": item, "rank": rank})

    def scores(data, **options):
        [row] = prefbench.table(data, models=["logit"], seeds=1, queries=500, **options)["rows"]
        return row["context"], row["cells"]["logit"]["log_loss_mean"]

    assert scores(orders.assign(task=1)) == scores(orders)
