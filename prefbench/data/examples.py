"""Small generated studies with known truths, for the guides. No real person gave these answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

Rng = np.random.Generator


@dataclass(frozen=True)
class Example:
    draw: Callable[[Rng], pd.DataFrame]
    holds: str
    truth: str


def _users(codes: np.ndarray) -> list[str]:
    """The labels carry the mark wherever the file goes."""
    return [f"generated-{code + 1:03d}" for code in codes.ravel()]


def _shown(rng: Rng, people: int, each: int, size: int, items: int) -> np.ndarray:
    return rng.random((people, each, items)).argsort()[..., :size]


def _tasks(shape: tuple[int, ...], **columns: np.ndarray) -> pd.DataFrame:
    """A row for each place of arrays shaped (people, tasks, places)."""
    person, task, _ = np.indices(shape)
    flat = {name: values.ravel() for name, values in columns.items()}
    return pd.DataFrame({"user": _users(person), "task": task.ravel() + 1, **flat})


def _utilities(tastes: Mapping[str, tuple[float, ...]], shown: np.ndarray, rng: Rng) -> np.ndarray:
    """A factor model's utilities, from each item's mean and loadings, with fresh noise each task.

    `shown` holds items as (people, tasks, places).
    """
    values = np.array(list(tastes.values()))
    mean, loadings = values[:, 0], values[:, 1:]
    lasting = mean + rng.standard_normal((len(shown), loadings.shape[1])) @ loadings.T
    lasting += rng.normal(0, 0.3, lasting.shape)
    return np.take_along_axis(lasting[:, None], shown, 2) + rng.normal(0, 0.5, shown.shape)


def _drinks(rng: Rng) -> pd.DataFrame:
    # The mean, a taste for coffee over tea, and a taste for sweet drinks.
    tastes = {
        "espresso": (0.2, 1.0, -0.3),
        "latte": (0.5, 0.9, 0.2),
        "cold brew": (0.0, 1.0, 0.0),
        "green tea": (0.0, -1.0, -0.2),
        "black tea": (0.2, -0.8, 0.0),
        "mint tea": (-0.3, -0.9, 0.0),
        "cocoa": (-0.1, 0.0, 1.1),
        "lemonade": (-0.5, 0.0, 1.0),
    }
    names = np.array(list(tastes))
    shown = np.broadcast_to(np.arange(len(names)), (600, 1, len(names)))
    rank = 1 + (-_utilities(tastes, shown, rng)).argsort().argsort()
    return _tasks(shown.shape, item=names[shown], rank=rank).drop(columns="task")


def _votes(rng: Rng) -> pd.DataFrame:
    tastes = {
        "model-1": (1.0, 0.0),
        "model-2": (0.5, 0.8),
        "model-3": (0.5, -0.8),
        "model-4": (0.0, 0.8),
        "model-5": (-0.5, -0.8),
        "model-6": (-1.0, 0.0),
    }
    names = np.array(list(tastes))
    people, most = 200, 40
    shown = _shown(rng, people, most, 2, len(names))
    lead = _utilities(tastes, shown, rng) @ [1, -1]
    rng.standard_normal(people)  # Skipped, so that each seed gives the file that it always has.
    cast = np.arange(most) < rng.integers(5, most + 1, (people, 1))
    return pd.DataFrame(
        {
            "user": _users(cast.nonzero()[0]),
            "model_a": names[shown[cast][:, 0]],
            "model_b": names[shown[cast][:, 1]],
            "winner": np.select([lead > 0.2, lead < -0.2], ["model_a", "model_b"], "tie")[cast],
        }
    )


def _conjoint(rng: Rng) -> pd.DataFrame:
    shape = people, _, _ = 300, 10, 3
    offered = {
        "price": rng.choice([2, 3, 4, 5], shape),
        "organic": rng.integers(2, size=shape),
        "fair_trade": rng.integers(2, size=shape),
        "decaf": rng.integers(2, size=shape),
    }
    correlation = np.eye(4)
    correlation[1, 2] = correlation[2, 1] = 0.7
    deviations = rng.standard_normal((people, 4)) @ np.linalg.cholesky(correlation).T
    tastes = [-1, 1, 0.5, -1] + deviations * [0.3, 1.5, 1.5, 1.5]
    utility = np.einsum("kptj,pk->ptj", list(offered.values()), tastes) + rng.gumbel(size=shape)
    return _tasks(shape, **offered, chosen=(utility == utility.max(-1, keepdims=True)).astype(int))


def _maxdiff(rng: Rng) -> pd.DataFrame:
    # The mean, and how much more it matters to those who work than to those who meet.
    tastes = {
        "fast wifi": (0.9, 1.0),
        "power sockets": (0.6, 1.0),
        "quiet room": (0.1, 0.9),
        "fresh cakes": (0.3, -1.0),
        "terrace": (-0.1, -0.9),
        "live music": (-0.6, -1.0),
        "late hours": (-0.4, 0.0),
        "loyalty card": (-0.8, 0.0),
    }
    names = np.array(list(tastes))
    shown = _shown(rng, 200, 6, 4, len(names))
    utility = _utilities(tastes, shown, rng)
    ends = [utility == end(utility, -1, keepdims=True) for end in (np.max, np.min)]
    return _tasks(shown.shape, item=names[shown], choice=np.select(ends, [1, -1]))


# Each prompt has four responses. Their columns are whether it is right, and whether it is long.
_STYLES = ("short, wrong", "long, wrong", "short, right", "long, right")
_TRAITS = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])
_LABELLED_PROMPTS, _NEW_PROMPTS, _DIMENSIONS = 100, 10, 16


def _prompts(prompt: np.ndarray) -> list[str]:
    return [f"Question {number + 1}" for number in prompt.ravel()]


def _responses(prompt: np.ndarray, style: np.ndarray) -> list[str]:
    both = zip(prompt.ravel(), style.ravel(), strict=True)
    return [f"A {_STYLES[code]} answer to {number + 1}" for number, code in both]


def _labels(rng: Rng) -> pd.DataFrame:
    people, each = 200, 12
    prompt = _shown(rng, people, 1, each, _LABELLED_PROMPTS)[:, 0]
    styles = rng.choice(list(combinations(range(len(_STYLES)), 2)), (people, each))
    right, long = np.moveaxis(_TRAITS[styles], -1, 0)
    reward = right + rng.normal(0, 1.5, (people, 1, 1)) * long + rng.normal(0, 0.5, styles.shape)
    ordered = np.take_along_axis(styles, (-reward).argsort(), -1)
    return pd.DataFrame(
        {
            "annotator": _users(np.indices(prompt.shape)[0]),
            "prompt": _prompts(prompt),
            "chosen": _responses(prompt, ordered[..., 0]),
            "rejected": _responses(prompt, ordered[..., 1]),
        }
    )


def _embeddings(rng: Rng) -> pd.DataFrame:
    prompt, style = np.indices((_LABELLED_PROMPTS + _NEW_PROMPTS, len(_STYLES)))
    noise = rng.normal(0, 0.1, (style.size, _DIMENSIONS))
    vectors = _TRAITS[style.ravel()] @ rng.normal(0, 0.25, (2, _DIMENSIONS)) + noise
    frame = pd.DataFrame(vectors.round(4)).add_prefix("e")
    frame.insert(0, "response", _responses(prompt, style))
    return frame


EXAMPLES = {
    "drinks": Example(
        _drinks,
        "600 people rank 8 drinks",
        "Latte has the highest mean. Whoever likes one coffee tends to like the others and to "
        "dislike the teas, and cocoa goes with lemonade.",
    ),
    "votes": Example(
        _votes,
        "200 voters cast 5 to 40 votes each on pairs of 6 models, with ties",
        "The mean utilities fall from model-1 to model-6, but those of 2 and 3 are equal. "
        "Some voters favour 2 and 4, and others 3 and 5.",
    ),
    "conjoint": Example(
        _conjoint,
        "300 people choose one of 3 coffees, 10 times each",
        "A mixed logit. The coefficients' means (and standard deviations) are price −1 (0.3), "
        "organic 1 (1.5), fair_trade 0.5 (1.5) and decaf −1 (1.5). Organic and fair_trade "
        "correlate at 0.7, and no others do.",
    ),
    "maxdiff": Example(
        _maxdiff,
        "200 people pick the best and the worst of 4 of a café's 8 features, 6 times each",
        "Fast wifi and power sockets have the highest means, but appeal to the same people. "
        "Others want fresh cakes, a terrace and live music.",
    ),
    "labels": Example(
        _labels,
        "200 annotators compare two responses to each of 12 prompts",
        "A right answer is worth 1 more than a wrong one to everyone. A long one is worth 0 more "
        "on average, with a standard deviation of 1.5 between annotators.",
    ),
    "embeddings": Example(
        _embeddings,
        "16 numbers for each response in `labels`, and for those to questions 101 to 110",
        "One direction is being right, and another being long. The rest is noise.",
    ),
}
