"""The question for people who gave several answers: given some, how will they answer another?"""

from dataclasses import dataclass, replace

import numpy as np

from prefbench.data.observations import ORDERED_KINDS, Observations, People, offsets_of, ranges
from prefbench.seeds import generator

# Each test person gets this many contexts, so that little depends on which answers were drawn.
_CONTEXTS = 3
# More answers than this say nothing more of one person.
_MOST_ANSWERS = 1000


@dataclass(frozen=True)
class Tasks:
    """Sets to choose from. The answer is each row's chance of being the best of its set.

    `shown.person` says who is choosing, and `given` holds what those people answered on other
    occasions. Both use the person codes of `shown.people`. Someone may have nothing given.
    """

    given: Observations
    # Its levels are all 0, and its rows are in the order of their item codes.
    shown: Observations

    def __len__(self) -> int:
        return len(self.shown)


def unanswered(data: Observations) -> tuple[Observations, np.ndarray]:
    """The same sets with no trace of the answers, and the row of `data` that each row was."""
    rows = np.lexsort((data.item, data.owners()))
    return replace(data.take_rows(rows, data.sizes), level=np.zeros_like(data.level)), rows


def single_answers(data: Observations, seed: int) -> Observations:
    """Named people's counted pairs as that many answers, or a sample if there are very many."""
    return data.one_by_one(generator(seed, "copies"), _MOST_ANSWERS)


@dataclass(frozen=True)
class AnsweredTasks:
    tasks: Tasks
    # For each row: 1 if it was the best, ½ for both sides of a tie, and else 0.
    outcome: np.ndarray
    # For each task: who answered it, and its weight in a score.
    user: np.ndarray
    weight: np.ndarray


def draw_tasks(
    data: Observations, context: int, longest: int, count: int, seed: int
) -> AnsweredTasks:
    """About `count` tasks at most, each given up to `context` of its person's other answers.

    Every person weighs the same, however many answers they gave, apart from survey weights.
    """
    rng = generator(seed, "tasks")
    data = single_answers(data.select(data.sizes >= 2), seed)
    if data.person is None:
        asked, user = _strangers(data, count, rng)
        given, owner, chooser = asked[:0], asked[:0], np.zeros(len(asked), np.int64)
        people, weight = People([0]), np.ones(len(asked))
    else:
        given, owner, asked, chooser, who = _contexts(data, context, longest, count, rng)
        user, known = who[chooser], data.people or People(range(data.person_count))
        covariates = {name: values[who] for name, values in known.covariates.items()}
        people = People(range(len(who)), covariates)
        weight = 1 / np.bincount(user)[user]
        weight *= 1 if known.weight is None else known.weight[user]

    if data.kind in ORDERED_KINDS:
        # A ranking is asked about as often as it has pairs, as far as `count` allows.
        sizes = data.sizes[asked]
        copies = np.minimum(sizes * (sizes - 1) // 2, max(1, count // len(asked)))
        asked, chooser, user = (x.repeat(copies) for x in (asked, chooser, user))
        weight = np.repeat(weight / copies, copies)
    answered = _pair_from_each(data, asked, rng) if data.kind in ORDERED_KINDS else data.take(asked)
    shown, rows = unanswered(replace(answered, person=chooser, people=people, weight=None))
    owners = answered.owners()
    is_best = answered.level == answered.level[answered.offsets[:-1]][owners]
    outcome = is_best / np.bincount(owners, is_best)[owners]
    told = replace(data.take(given), person=owner, people=people, weight=None)
    return AnsweredTasks(Tasks(told, shown), outcome[rows], user.astype(np.int64), weight)


def _strangers(
    data: Observations, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each anonymous answer once, or `count` evenly spaced ones; and the unit that gave each."""
    ends = np.cumsum(np.ones(len(data)) if data.weight is None else data.weight, dtype=np.int64)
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
