import math
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch

import prefbench
from prefbench.evaluation.draws import draw_new_item_test_set, draw_test_set, fitting_context
from prefbench.optim.control import Control
from prefbench.optim.draws import Sampler
from prefbench.optim.tuples import count_tuples
from tests.generated import choices_frame, each_observation, pairs_frame, sparse_stars


def slow_shares(data, size):
    """The protocol's draw, one order at a time."""
    shares = np.zeros((len(data.items),) * size)
    for levels in each_observation(data):
        for order in permutations(levels, size):
            values = [levels[item] for item in order]
            if values == sorted(values, reverse=True):
                shuffles = math.prod(map(math.factorial, Counter(values).values()))
                shares[order] += len(levels) / math.comb(len(levels), size) / shuffles
    return shares / shares.sum()


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("items", [6, 110])
def test_exact_counts_match_the_slow_twin(size, items):
    data = sparse_stars(60, items, 6)
    orders, shares = count_tuples(data, size)
    counted = np.zeros((items,) * size)
    counted[tuple(orders)] = shares
    assert np.allclose(counted, slow_shares(data, size))


@pytest.mark.parametrize("size", [2, 3, 4])
def test_sampled_orders_have_the_exact_shares(size):
    data, sampled = sparse_stars(40, 5, 5), np.zeros((5,) * size)
    sampler = Sampler(data, size, seed=0)
    for _ in range(40):
        np.add.at(sampled, tuple(sampler.orders(10_000, size).numpy()), 1 / 400_000)
    expected = slow_shares(data, size)
    assert (np.abs(sampled - expected) <= 4.5 * np.sqrt(expected / 400_000)).all()


def test_the_control_variate_counts_the_same_triples():
    data = sparse_stars(50, 7, 7)
    shares, control = slow_shares(data, 3), Control.count(Sampler(data, 3, seed=0), 3e6)
    neighbours = shares.sum(0) + shares.sum(2)
    assert np.allclose(control.outer, shares.sum(1), atol=3e-4)
    assert np.allclose(control.neighbours, (neighbours + neighbours.T) / 2, atol=3e-4)


def test_the_control_variate_adds_no_bias():
    data = sparse_stars(50, 7, 7)
    sampler = Sampler(data, 3, seed=0)
    mean, table = torch.linspace(-1, 1, 7), torch.arange(7.0)[:, None] + torch.arange(7.0) + 1
    correction = Control.count(sampler, 3e6).correction(mean, table, sampler.orders(500_000, 3))
    assert abs(correction) < 3e-3


def test_a_count_weighs_as_much_as_that_many_copies():
    copies = pairs_frame(30, 5)[["winner", "loser"]]
    counted = copies.value_counts().reset_index()
    first, second = (count_tuples(prefbench.load(frame), 2) for frame in (copies, counted))
    assert np.array_equal(first[0], second[0])
    assert np.allclose(first[1], second[1])


def test_a_choice_never_orders_its_losers_above_the_winner():
    data = prefbench.load(choices_frame(1, 1, 4))
    orders, shares = count_tuples(data, 3)
    assert set(orders[0]) == {data.item[0]}
    assert np.allclose(shares, 1 / 6)
    assert set(Sampler(data, 3, seed=0).orders(50, 3)[0].tolist()) == {data.item[0]}


def test_queries_come_from_one_user_in_proportion_to_their_ratings():
    data = sparse_stars(30, 12, 12)
    test_set, people = draw_test_set(data, 4, 3000, seed=0), list(each_observation(data))
    orders, pairs = (x.item.reshape(3000, -1) for x in vars(test_set.questions).values())
    outcomes = test_set.outcome[::2]
    for given, pair, outcome, user in zip(orders, pairs, outcomes, test_set.user, strict=True):
        levels = people[user]
        assert len({*given, *pair}) == 6
        assert [levels[i] for i in given] == sorted((levels[i] for i in given), reverse=True)
        assert outcome == (1 + np.sign(levels[pair[0]] - levels[pair[1]])) / 2
    weights = data.sizes * (data.sizes >= 6)
    assert (
        np.abs(np.bincount(test_set.user, minlength=30) - 3000 * weights / weights.sum()).max() <= 1
    )


def test_contexts_of_several_lengths_share_their_users_and_pairs():
    data = sparse_stars(30, 12, 12)
    short, long = (draw_test_set(data, k, 200, seed=0, longest=8) for k in (2, 8))
    assert np.array_equal(short.questions.shown.item, long.questions.shown.item)
    assert np.array_equal(short.user, long.user)
    contexts = (each_observation(x.questions.given) for x in (short, long))
    for few, many in zip(*contexts, strict=True):
        assert set(few) < set(many)


def test_new_items_are_asked_about_and_never_given():
    new = np.arange(20) < 5
    queries = draw_new_item_test_set(sparse_stars(50, 20, 20), new, 4, 500, 0, longest=4).questions
    assert new[queries.shown.item].all()
    assert not new[queries.given.item].any()


def test_the_context_shrinks_to_what_fits():
    assert fitting_context(sparse_stars(200, 30, 30), 4) == 4
    assert fitting_context(sparse_stars(200, 30, 4), 4) == 1
    assert fitting_context(prefbench.load(pairs_frame(5, 3)), 4) == 2
    assert fitting_context(prefbench.load(pairs_frame(5, 3)[["winner", "loser"]]), 4) == 0
