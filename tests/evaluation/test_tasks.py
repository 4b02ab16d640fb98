"""What is asked of people who gave several answers, and how much each of them counts."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from prefbench.data.observations import Items, Observations, People
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark
from tests.generated import annotators, each_observation, sparse_stars
from tests.truths import Truth


def numbered(answers, size=3):
    """Choices with an attribute that says which task a row is of, and whether it was chosen."""
    data = Truth.named("logit").choices(sum(answers), each=1, size=size)
    columns = {"task": data.owners().astype(float), "won": data.level.astype(float)}
    person = np.repeat(np.arange(len(answers)), answers)
    return replace(data, person=person, people=People(range(len(answers))), attributes=columns)


def test_a_context_is_the_same_persons_other_answers_and_a_task_hides_its_own():
    data = numbered([1, 2, 5, 13, 400])
    short, long = (draw_test_set(data, context, 10_000, 0, longest=4) for context in (2, 4))
    given, shown = long.questions.given, long.questions.shown
    assert not shown.level.any()
    assert all(list(task) == sorted(task) for task in each_observation(shown))
    assert long.outcome.tolist() == shown.attributes["won"].tolist() == short.outcome.tolist()
    told, asked = (x.attributes["task"][x.offsets[:-1]].astype(int) for x in (given, shown))
    assert set(asked) == set(range(len(data)))
    for task, context, user in zip(asked, shown.person, long.user, strict=True):
        others = told[given.person == context]
        assert task not in others
        assert len(others) == min(4, (data.person == user).sum() - 1)
        assert set(data.person[[task, *others]]) == {user}
    assert np.bincount(long.user, long.weight) == pytest.approx(1)


def test_an_annotators_context_is_on_other_prompts():
    labels = annotators(30, 12, 4, responses=16)[0]
    tasks = draw_test_set(labels, 5, 10_000, 0).questions
    told, asked = (set(zip(x.person, x.prompt, strict=True)) for x in (tasks.given, tasks.shown))
    assert told and not told & asked


def test_a_choice_is_marked_on_its_whole_set():
    test_set = draw_test_set(numbered([1], size=4), 0, 10, 0)
    probability = np.where(test_set.outcome == 1, 0.4, 0.2)
    marks = mark(probability, test_set)
    assert np.ravel(list(marks.by_metric.values())) == pytest.approx([1, -np.log(0.4), 0.48])
    assert mark(np.full(4, 0.25), test_set).by_metric["accuracy"] == [0.25]


def test_comparisons_are_between_neighbouring_levels():
    data, expected = sparse_stars(60, 7, 7), set()
    for start, end in zip(data.offsets, data.offsets[1:], strict=False):
        levels = data.level[start:end]
        for a, b in combinations(range(start, end), 2):
            between = ((levels < data.level[a]) & (levels > data.level[b])).any()
            if len(levels) == 2 or (data.level[a] > data.level[b] and not between):
                expected.add((a, b, data.level[a] == data.level[b]))
    assert set(zip(*data.comparisons(), strict=True)) == expected
    made = np.bincount(data.owners()[data.comparisons()[0]], minlength=len(data))
    assert data.comparison_counts.tolist() == made.tolist()


def test_people_are_grouped_by_the_shape_of_their_answers():
    data = replace(sparse_stars(90, 5, 3), person=np.arange(90) % 50, people=People(range(60)))
    winners, losers, tied = data.comparisons()
    person = data.person[data.owners()]
    expected = np.column_stack([person[winners], data.item[winners], data.item[losers]])[~tied]
    found, everyone = [], []
    for people, item, above, below in data.by_pattern():
        everyone += people.tolist()
        found += [
            x
            for a, b in zip(above, below, strict=True)
            for x in zip(people, item[a], item[b], strict=True)
        ]
    assert sorted(everyone) == list(range(60))
    assert sorted(found) == sorted(map(tuple, expected))


def test_no_one_person_holds_much_of_a_fit():
    assert numbered([5] * 300).influence is None
    data = numbered([5] * 300 + [1000, 400])
    held = np.bincount(data.person, data.influence)
    assert held[:300] == pytest.approx(5)
    assert held[300:] / held.sum() == pytest.approx(0.01)


def test_attributes_stay_with_their_rows():
    task, item, level = np.array([[1, 0, 1, 0, 0], [0, 1, 2, 0, 2], [0, 0, 1, 0, 1]])
    price = {"price": 10.0 * task + item}
    data = Observations.from_rows("choices", Items([0, 1, 2]), task, item, level, attributes=price)
    dropped = data.without_items(np.array([False, True, False]))
    for part in (data, dropped):
        assert part.attributes["price"].tolist() == (10 * part.owners() + part.item).tolist()
    assert data.take(np.array([1, 1])).attributes["price"].tolist() == [12, 10, 12, 10]
