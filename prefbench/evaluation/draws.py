"""Draw test people's questions: from within each one's order, or from their separate answers."""

from dataclasses import replace

import numpy as np
import torch

from prefbench.data.observations import ORDERED_KINDS, Observations, People, offsets_of, ranges
from prefbench.errors import UnsupportedError, option
from prefbench.evaluation.questions import Questions, TestSet
from prefbench.optim.draws import Sampler, draw_weights
from prefbench.seeds import derive_seed, generator

_LEAST_ELIGIBLE_SHARE = 0.5
# Each test person gets this many contexts, so that little depends on which answers were drawn.
_CONTEXTS = 3
# More questions than this say nothing more of one person.
_MOST_ANSWERS = 1000


def fitting_context(data: Observations, wanted: int) -> int:
    """The longest context, up to `wanted`, that half of the data has room for."""
    if data.separate:
        return min(wanted, int(np.bincount(data.respondent, data.repeats).max()) - 1)
    rows = np.bincount(data.sizes) * np.arange(data.sizes.max() + 1)
    at_least = rows[::-1].cumsum()[::-1]
    if len(at_least) < 3:
        raise UnsupportedError("Nobody has two items to compare.")
    roomy = np.flatnonzero(at_least >= _LEAST_ELIGIBLE_SHARE * at_least[2])
    return min(wanted, int(roomy[-1]) - 2)


def eligible_weights(data: Observations, context: int) -> np.ndarray:
    return draw_weights(data, 2 if data.separate else context + 2)


def draw_test_set(
    data: Observations, context: int, count: int, seed: int, *, longest: int | None = None
) -> TestSet:
    """Up to `count` questions, given `context` items of a person's order, or other answers.

    Test sets that share `longest` and `seed` ask the same people the same questions, and each
    context contains the shorter ones.
    """
    longest = context if longest is None else longest
    if data.separate:
        return _from_separate_answers(data, context, longest, count, seed)
    sampler = Sampler(data, longest + 2, derive_seed(seed, "queries"))
    drawn = sampler.observations(count)
    rows = sampler.rows(drawn, longest + 2)[0]
    given = sampler.best_first(rows[2 : 2 + context]) if context else rows[:0]
    return _from_orders(sampler, drawn.numpy(), rows[:2], given)


def draw_new_item_test_set(
    data: Observations, new: np.ndarray, context: int, count: int, seed: int, *, longest: int
) -> TestSet:
    """Questions whose pair is among the items in the mask `new`, and whose context is not."""
    known, unknown = data.without_items(new), data.without_items(~new)
    eligible = (known.sizes >= longest) & (unknown.sizes >= 2)
    if not eligible.any():
        raise UnsupportedError(f"No test user has two held-out items. Raise {option('--holdout')}.")
    known, unknown = known.select(eligible), unknown.select(eligible)
    asked = Sampler(unknown, 2, derive_seed(seed, "queries"))
    drawn = asked.observations(count)
    given = torch.empty((0, count), dtype=torch.long)
    if context:
        told = Sampler(known, longest, derive_seed(seed, "contexts"))
        given = told.best_first(told.rows(drawn, longest)[0][:context])
    return _from_orders(asked, drawn.numpy(), asked.rows(drawn, 2)[0], given)


def draw_new_prompt_test_set(
    data: Observations, new: np.ndarray, context: int, count: int, seed: int, *, longest: int
) -> TestSet | None:
    """Questions about the prompts in the mask `new`, given a person's answers about any others."""
    if not data.separate:
        data = data.select(new[data.prompt])
        if not eligible_weights(data, longest).any():
            return None
        return draw_test_set(data, context, count, seed, longest=longest)
    drawn = draw_test_set(data, context, count, seed, longest=longest)
    shown, weight = drawn.questions.shown, drawn.weight
    if not (keep := new[shown.prompt]).any():
        return None
    user = drawn.user[keep]
    # Each person who is still asked keeps their whole weight.
    scale = np.bincount(drawn.user, weight)[user] / np.bincount(user, weight[keep])[user]
    questions = replace(drawn.questions, shown=shown.select(keep))
    return TestSet(questions, drawn.outcome[keep.repeat(shown.sizes)], user, weight[keep] * scale)


def _from_orders(
    sampler: Sampler, drawn: np.ndarray, pair: torch.Tensor, given: torch.Tensor
) -> TestSet:
    """The draw has already weighed people, and put each pair in a random order."""
    data, tiers = sampler.data, sampler.tier[pair].numpy()
    covariates = {name: x[data.respondent[drawn]] for name, x in data.covariates.items()}
    pairs = sampler.items_at(pair).T.numpy()
    questions = Questions.of_orders(data.items, given.T.numpy(), pairs, covariates)
    outcome = (1 + np.sign(tiers[::-1] - tiers).T.ravel()) / 2
    return TestSet(questions, outcome, data.unit[drawn].astype(np.int64), np.ones(len(drawn)))


def _from_separate_answers(
    data: Observations, context: int, longest: int, count: int, seed: int
) -> TestSet:
    """Every person weighs the same, however many answers they gave, apart from survey weights."""
    rng = generator(seed, "tasks")
    data = data.select(data.sizes >= 2).one_by_one(generator(seed, "copies"), _MOST_ANSWERS)
    if data.is_anonymous:
        asked, user = _anonymous_answers(data, count, rng)
        given, owner, chooser = asked[:0], asked[:0], np.arange(len(asked))
        who, weight = data.respondent[asked], (data.weights("score") / data.counts)[asked]
        if not data.covariates:
            # With nothing known of any of them, one person stands for all.
            who, chooser = who[:1], np.zeros_like(chooser)
    else:
        given, owner, asked, chooser, who = _contexts(data, context, longest, count, rng)
        user = who[chooser]
        weight = np.bincount(data.respondent, data.weights("score"))[user] / np.bincount(user)[user]
    people = People(range(len(who)), {name: x[who] for name, x in data.covariates.items()})

    if data.kind in ORDERED_KINDS:
        # A ranking is asked about as often as it has pairs, as far as `count` allows.
        sizes = data.sizes[asked]
        copies = np.minimum(sizes * (sizes - 1) // 2, max(1, count // len(asked)))
        asked, chooser, user = (x.repeat(copies) for x in (asked, chooser, user))
        weight = np.repeat(weight / copies, copies)
    answered = _pair_from_each(data, asked, rng) if data.kind in ORDERED_KINDS else data.take(asked)
    answered = replace(answered, person=chooser, people=people, weight=None)
    told = replace(data.take(given), person=owner, people=people, weight=None)
    return TestSet.of(told, answered, user.astype(np.int64), weight)


def _anonymous_answers(
    data: Observations, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each anonymous answer once, or `count` evenly spaced ones; and the unit that gave each."""
    ends = np.cumsum(data.counts, dtype=np.int64)
    count = min(count, int(ends[-1]))
    copy = ((np.arange(count) + rng.random()) * (ends[-1] / count)).astype(np.int64)
    asked = np.searchsorted(ends, copy, "right")
    return asked, data.unit[asked] if data.stranger_counts is None else copy


def _contexts(
    data: Observations, context: int, longest: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The given observations and the context of each; the asked ones, likewise; whose each is.

    A person's answers stand in a shuffled ring. A context is a stretch of it, and asks about the
    rest. With prompts, answers on one prompt stand together, and none is asked about another.
    """
    assert data.person is not None
    prompt = np.arange(len(data)) if data.prompt is None else data.prompt
    ring = np.lexsort((rng.random(len(data)), rng.random(prompt.max() + 1)[prompt], data.person))
    answers = np.bincount(data.person)
    first, present = offsets_of(answers)[:-1], np.flatnonzero(answers)
    present = np.sort(rng.permutation(present)[:count])
    total = answers[present]
    reserved = np.minimum(longest, total - 1)
    # Enough contexts for every answer to be asked about, as far as `count` allows.
    wanted = np.minimum(total, np.maximum(_CONTEXTS, -(-total // (total - reserved))))
    turns = np.where(reserved > 0, np.minimum(wanted, count // len(present)), 1)
    whose = np.repeat(np.arange(len(present)), turns)
    start = ranges(np.zeros_like(turns), turns) * total[whose] // turns[whose]
    who, total, reserved = present[whose], total[whose], reserved[whose]

    def stretches(offset: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        owner = np.repeat(np.arange(len(who)), sizes)
        return ring[first[who][owner] + ranges(start + offset, sizes) % total[owner]], owner

    most = min(_MOST_ANSWERS, max(1, count // len(who)))
    asked, chooser = stretches(reserved, np.minimum(total - reserved, most))
    given, owner = stretches(np.zeros_like(total), np.minimum(context, reserved))
    if data.prompt is not None and data.items.responses:
        prompts = int(prompt.max()) + 1
        same = np.isin(owner * prompts + prompt[given], chooser * prompts + prompt[asked])
        given, owner = given[~same], owner[~same]
    return given, owner, asked, chooser, who


def _pair_from_each(
    data: Observations, asked: np.ndarray, rng: np.random.Generator
) -> Observations:
    sizes = data.sizes[asked]
    one = rng.integers(sizes)
    other = (one + 1 + rng.integers(sizes - 1)) % sizes
    rows = data.offsets[asked, None] + np.sort(np.column_stack([one, other]))
    return data.take_rows(rows.ravel(), np.full(len(asked), 2))
