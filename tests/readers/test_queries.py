import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefbench.data.readers.queries import parse_given, parse_list, read_item_list, read_queries
from prefbench.errors import InputError


def test_odd_names():
    text = '=1+1 > [red]>a_b&c >  "a > b" > x, y > 5" nail'
    assert parse_given(text) == ["=1+1", "[red]", "a_b&c", "a > b", "x, y", '5" nail']
    assert parse_list('a > b, "c, ""d""",007') == ["a > b", 'c, "d"', "007"]
    assert parse_given(" ") == []


@given(st.lists(st.text(min_size=1), min_size=1))
def test_quoting_carries_any_label(labels):
    fields = ['"' + label.replace('"', '""') + '"' for label in labels]
    assert parse_given(" > ".join(fields)) == parse_list(",".join(fields)) == labels


@pytest.mark.parametrize("text", ["a > > b", "a >", '"a > b', '"a" b > c'])
def test_a_broken_order_is_refused(text):
    with pytest.raises(InputError, match="label"):
        parse_given(text)


def test_queries(saved):
    path = saved('Given,A,B\nx > y,007,NA\n\n,a,b\n"""a > b"" > c",d,\'=e\n')
    assert read_queries(path)[1] == [
        (2, ["x", "y"], "007", "NA"),
        (4, [], "a", "b"),
        (5, ["a > b", "c"], "d", "=e"),
    ]
    assert read_queries(saved('{"given": ["x", "y"], "a": 1, "b": 2}', "q.jsonl"))[1] == [
        (1, ["x", "y"], "1", "2")
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("given,a,b\n,x,y\nx >,a,b\n", "line 3: "),
        ("given,a,b\nx,y,\n", 'line 2: "b" is blank'),
        ("a,b\nx,y\n", 'no column "given"'),
        ("given,a,b\n", "no queries"),
    ],
)
def test_bad_queries(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_queries(saved(text))


def test_item_lists(saved, tmp_path):
    text = '\ufeffitem\r\n tuna \r\n\r\na, b\r\n"c, d"\r\n#1\r\n007'
    assert read_item_list(saved(text, "items.txt")) == ["tuna", "a, b", "c, d", "#1", "007"]
    pd.DataFrame({"tuna": ["eel", 7]}).to_excel(tmp_path / "items.xlsx", index=False)
    assert read_item_list(tmp_path / "items.xlsx") == ["tuna", "eel", "7"]
    pd.DataFrame({"item": ["eel", 7]}).to_excel(tmp_path / "moved.xlsx", index=False, startcol=2)
    assert read_item_list(tmp_path / "moved.xlsx") == ["eel", "7"]
    with pytest.raises(InputError, match='line 3: "a" is also on line 1'):
        read_item_list(saved("a\nb\na\n", "items.txt"))
