import numpy as np
import pandas as pd
import pytest

from prefbench.data.observations import Items
from prefbench.data.readers.files import read_context, read_frame, read_scenarios, read_tasks
from prefbench.data.readers.options import ReadOptions
from prefbench.errors import InputError, naming_flags


@pytest.fixture
def study():
    """20 people with 6 tasks of 3 alternatives, chosen at random."""
    random = np.random.default_rng(0)
    user, task, alt = np.indices((20, 6, 3)).reshape(3, -1) + 1
    return pd.DataFrame(
        {
            "id": user,
            "task": task,
            "alt": alt,
            "choice": (alt == np.repeat(random.integers(1, 4, 120), 3)).astype(int),
            "price": random.uniform(1, 9, 360).round(2),
            "colour": random.choice(["red", "None", "blue"], 360),
            "age": 20 + user,
        }
    )


def load(frame, **options):
    return read_frame(frame, ReadOptions(**options))


def refused(frame, **options):
    with naming_flags(), pytest.raises(InputError) as caught:
        load(frame, **options)
    return str(caught.value)


def shown(data):
    """Each row of the store with all that is known of it, in a fixed order."""
    people = [str(data.people.labels[code]) for code in data.person[data.owners()]]
    items = [str(data.items.labels[code]) for code in data.item]
    columns = [data.attributes[name].tolist() for name in sorted(data.attributes)]
    return sorted(zip(people, items, data.level.tolist(), *columns, strict=True))


def test_attributes_stay_with_their_rows(study, read):
    data = load(study.sample(frac=1, random_state=0))
    rows = study.astype({"id": str, "alt": str})[["id", "alt", "choice", "colour", "price"]]
    assert shown(data) == sorted(map(tuple, rows.to_numpy())) == shown(read(study.to_csv()))
    assert (data.attributes["price"].dtype, data.attributes["colour"].dtype.kind) == (float, "U")
    assert (len(data), data.people.labels[:2], data.items.named) == (120, [1, 2], False)
    assert 'Attributes: "price", "colour".' in data.notes


def test_the_user_may_choose_attributes_and_covariates(study):
    data = load(study, attribute="price", covariate="age")
    assert list(data.attributes) == ["price"]
    assert data.people.covariates["age"].tolist() == list(range(21, 41))
    assert load(study, attributes=[]).attributes == {}
    assert "for the same user" in refused(study, covariates=["price"])


def test_row_ids_and_times_are_no_attributes(study):
    stamps = pd.date_range("2024-01-01", periods=360, freq="h")
    more = study.assign(
        row_id=range(360), seen=stamps.astype(str), remark=stamps.day_name() + stamps.astype(str)
    )
    assert list(load(more).attributes) == ["price", "colour"]


def test_weights_belong_to_people(study):
    assert load(study.assign(weights=study.id / 10)).people.weight[:2].tolist() == [0.1, 0.2]
    heavy = load(study.assign(weight=study.price * 2))
    assert heavy.people.weight is None and "weight" in heavy.attributes
    anonymous = study.assign(task=np.arange(360) // 3, w=study.task).drop(columns="id")
    assert load(anonymous).person is None
    assert load(anonymous, weight="w").survey_weight[:2] == pytest.approx([1 / 3.5, 2 / 3.5])
    assert "only rows with a weight of 0" in refused(study.assign(weights=0))
    assert '"-1" is below 0' in refused(study.assign(weights=study.id - 2))


@pytest.mark.parametrize(
    "leak",
    [
        lambda x: x.choice * 3,
        lambda x: x.price - 100 * x.choice + 1000 * x.task,
        lambda x: x.price.where(x.choice == 1),
        lambda x: x.choice.map({0: "passed", 1: "taken"}),
    ],
)
def test_a_column_that_gives_the_choice_away_is_refused(study, advised, leak):
    data, call = advised(study.assign(leak=leak).to_csv(index=False))
    assert call == "--ignore-column leak" and list(data.attributes) == ["price", "colour"]


def test_numbered_alternatives_that_differ_keep_their_names(study):
    assert load(study.assign(price=study.price + 9 * study.alt)).items.named
    assert load(study.assign(choice=study.alt == 1 + study.id % 3)).items.named
    assert load(study, item="alt").items.named
    unnamed = load(study.drop(columns="alt"))
    assert not unnamed.items.named and shown(unnamed) == shown(load(study))


def test_a_column_that_repeats_the_item_names_it(study):
    branded = study.assign(brand=study.alt.map({1: "z", 2: "y", 3: "x"}))
    for data in (load(branded), load(branded, item="brand"), load(branded.drop(columns="alt"))):
        assert (data.items.labels, data.items.named) == (["x", "y", "z"], True)
        assert list(data.attributes) == ["price", "colour"]
    tasks, _ = read_tasks(branded.head(2), items=data.items)
    assert tasks.items.labels == ["y", "z"]


@pytest.mark.parametrize("price, colour", [(0, "0"), (np.nan, None)])
def test_an_alternative_with_nothing_to_it_is_none(study, price, colour):
    assert load(study).items.none is None and load(study, none=2).items.none == 2
    assert load(study.replace({"alt": {3: "No choice"}})).items.none == "No choice"
    study.loc[study.alt == 3, ["price", "colour"]] = price, colour
    data = load(study)
    assert data.items.none == 3 and set(data.attributes["colour"]) == {"red", "None", "blue"}
    assert not data.attributes["price"][data.item == 2].any()


def test_a_blank_or_mistyped_attribute_is_found(study):
    assert 'row 7: the attribute "price" is blank' in refused(
        study.assign(price=study.price.mask(study.index == 7))
    )
    typed = study.assign(price="$" + study.price.astype(str))
    assert shown(load(typed)) == shown(load(study))
    typed.loc[9, "price"] = "1.5O"
    assert 'row 9: "1.5O" under "price" is not a number' in refused(typed)


def test_what_was_not_available_was_not_shown(read, refusal, orders):
    text = "person_id,chid,alt,choice,avail,cost\n1,1,bus,0,1,2\n1,1,car,1,1,3\n1,1,rail,0,0,\n"
    data = read(text)
    assert orders(data) == ["car > bus"] and data.attributes["cost"].tolist() == [3, 2]
    assert orders(read(text.replace("avail", "open"), available="open")) == ["car > bus"]
    assert "line 3: this row holds an answer" in refusal(text.replace("1,1,3", "1,0,3"))


def test_a_task_may_name_its_choice_in_each_row(read, orders):
    data = read("task,alt,choice\n1,a,b\n1,b,b\n2,a,a\n2,b,a\n")
    assert orders(data) == ["b > a", "a > b"]


def test_tasks_and_people_in_unknown_columns_are_asked_about(study, advised):
    for old, new, role in (("task", "screen", "task"), ("id", "who", "user")):
        data, call = advised(
            study.drop(columns="age").rename(columns={old: new}).to_csv(index=False)
        )
        assert call == f"--{role}-column {new}" and shown(data) == shown(load(study))


@pytest.mark.parametrize(
    "header, cells",
    [
        ("value", ["0", "-1", "1", "0"]),
        ("choice", ["", "Worst", "Best", ""]),
        ("score", ["0", "-1", "1", "0"]),
        ("best,worst", ["0,0", "0,1", "1,0", "0,0"]),
        ("most,least", ["c,b"] * 4),
    ],
)
def test_best_and_worst(read, orders, header, cells):
    rows = [f"{user},1,{item},{x}" for user in "uv" for item, x in zip("abcd", cells, strict=True)]
    data = read("\n".join([f"id,block,issue,{header}", *rows]))
    assert (data.kind, orders(data)) == ("best-worst", ["c > a = d > b"] * 2)
    assert data.level.tolist() == [1, 0, 0, -1] * 2 and data.people.labels == ["u", "v"]


def test_picks_may_have_codes_of_their_own(read, orders):
    text = "task,item,choice\n1,a,2\n1,b,0\n1,c,1\n"
    assert orders(read(text, codes="1=best,2=worst")) == ["c > b > a"]


def test_ranks_take_attributes_and_unknown_headers_get_a_call(advised, orders):
    rows = [
        f"3{u},{item},{rank},{(rank + u) % 2},{u}"
        for u in (1, 2)
        for rank, item in enumerate("cab", 1)
    ]
    data, call = advised("\n".join(["age,platform,ch,own,chid", *rows]))
    assert call == "--user-column chid --item-column platform --rank-column ch"
    assert orders(data) == ["c > a > b"] * 2 and data.attributes["own"].tolist() == [
        0,
        1,
        0,
        1,
        0,
        1,
    ]


def widened(study, form, names):
    study = study.assign(alt=study.alt.map(dict(enumerate(names, 1))))
    wide = study.pivot(index=["id", "task"], columns="alt", values=["price", "colour"])
    wide.columns = [form.format(*column) for column in wide.columns]
    wide["choice"] = study[study.choice == 1].set_index(["id", "task"]).alt
    return wide.reset_index().drop(columns="task"), study


@pytest.mark.parametrize(
    "form, names",
    [
        ("{}{}", [1, 2, 3]),
        ("{}_{}", "ABC"),
        ("{}{}", "ABC"),
        ("{}.{}", ["bus", "car", "rail"]),
        ("{1}_{0}", ["BUS", "CAR", "RAIL"]),
        ("{1}_{0}", ["alt1", "alt2", "alt3"]),
        ("{}_{}", ["blue_bus", "car", "red_bus"]),
    ],
)
def test_wide_choices_equal_their_long_form(study, read, form, names):
    wide, long = widened(study, form, names)
    data = read(wide.to_csv(index=False))
    assert shown(data) == shown(load(wide)) == shown(load(long))
    assert data.items.named == load(long).items.named


def test_wide_choices_with_codes_and_availability(advised, orders):
    header = "ID,AGE,BUS_AV,CAR_AV,RAIL_AV,BUS_TT,RAIL_TT,CAR_TT,RAIL_SEATS,CHOICE"
    rows = [
        "1,3,1,0,1,5,6,0,1,2",
        "1,3,1,1,1,7,8,9,0,3",
        "2,4,1,1,1,1,2,3,0,1",
        "2,4,1,1,1,4,4,4,0,0",
    ]
    data, call = advised("\n".join([header, *rows]))
    assert call == "--codes 1=BUS,2=RAIL,3=CAR --missing 0"
    assert orders(data) == ["RAIL > BUS", "CAR > BUS = RAIL", "BUS > CAR = RAIL"]
    assert data.attributes["TT"].tolist() == [6, 5, 9, 7, 8, 1, 3, 2]
    assert data.attributes["SEATS"].tolist() == [1] + [0] * 7


def test_wide_choices_of_nothing_and_counts_from_zero(read, advised, orders):
    header = "price_A,price_B,choice\n"
    data = read(header + "1,2,B\n3,4,Neither\n")
    assert orders(data) == ["B > A = none", "none > A = B"] and data.items.none == "none"
    assert orders(read(header + "1,2,2.0\n3,4,\n")) == ["B > A"]
    assert advised(header + "1,2,1\n3,4,2\n5,6,3\n")[1] == "--none 3"
    data, call = advised(header + "1,2,0\n3,4,1\n")
    assert (call, orders(data)) == ("--codes 0=A,1=B", ["A > B", "B > A"])


def test_wide_sets_of_items(read, orders):
    header = "user,item1,item2,item3,"
    assert orders(read(header + "choice\nu,x,y,z,2\nu,z,w,,z\n".replace(",z\n", ",1\n"))) == [
        "y > x = z",
        "z > w",
    ]
    assert orders(read(header + "best,worst\nu,x,y,z,z,x\n")) == ["z > y > x"]


def test_tasks_need_no_answer_and_lose_no_row(study):
    tasks = study.drop(columns="choice").head(7).iloc[::-1].assign(available=[1] * 6 + [0])
    data, row = read_tasks(tasks)
    assert data.sizes.tolist() == [2, 3, 1] and row[-1] == -1 and not data.level.any()
    assert data.attributes["price"][row[:-1]].tolist() == tasks.price[:-1].tolist()
    assert list(data.attributes) == ["price", "colour", "age"] and data.people.labels == [1]


def test_scenarios_keep_their_names():
    frame = pd.DataFrame({"scenario": ["now", "cut", "now", "cut"], "price": [3, 2, 4, 4]})
    data, row, names = read_scenarios(frame)
    assert names == frame.scenario.tolist() and data.owners()[row].tolist() == [1, 0, 1, 0]


def test_a_context_may_be_tiny_or_odd(study):
    assert len(read_context(study.head(0))) == 0
    assert "leak" in read_context(study.assign(leak=study.choice)).attributes
    tie = read_context(pd.DataFrame({"a": ["x"], "b": ["y"], "winner": ["tie"]}))
    assert tie.level.tolist() == [1, 1]
    offer = pd.DataFrame({"item": [1, 2], "chosen": [0, 1], "price": [3, None]})
    data = read_context(offer, items=Items([1, 2], none=2))
    assert data.attributes["price"].tolist() == [0, 3] and data.items.none == 2
    with pytest.raises(InputError, match="alternative 1 has attributes"):
        read_tasks(offer, items=Items([1, 2], none=1))


def test_a_frames_types_play_no_part(study):
    typed = study.assign(choice=study.choice == 1).astype({"alt": "category", "colour": "category"})
    arrow = study.convert_dtypes(dtype_backend="pyarrow")
    for frame in (typed, study.convert_dtypes(), arrow, study.astype(object)):
        assert shown(load(frame)) == shown(load(study))
        assert shown(load(widened(frame.astype({"alt": int}), "{}{}", [1, 2, 3])[0])) == shown(
            load(study)
        )


def test_codes_for_picks_are_never_passed_over(read, refusal, orders):
    text = "task,item,choice\n1,a,-1\n1,b,0\n1,c,1\n"
    assert orders(read(text, codes="1=Worst,-1=Best,0=other")) == ["a > b > c"]
    assert '"bad" is neither best nor worst' in refusal(text, codes="1=bad,-1=good")
