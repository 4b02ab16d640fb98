"""Small data sets with planted structure, and slow references, for many tests."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri_exp

from prefbench.data.observations import Items, Observations
from prefbench.evaluation.questions import Questions, TestSet
from prefbench.evaluation.scores import mark
from prefbench.models.probit.model import Probit

MEANS = np.array([0.6, 0.2, -0.2, -0.6, 0.6, 0.2, -0.2, -0.6])
CAMPS = np.array([1, 1, 1, 1, -1, -1, -1, -1])
NAMES = list("abcdefgh")


def utilities(users, seed=0):
    """People who lean toward one camp of items or the other."""
    rng = np.random.default_rng(seed)
    return MEANS + rng.normal(size=(users, 1)) * CAMPS + 0.6 * rng.normal(size=(users, 8))


def ratings_frame(users, seed=0, names=NAMES):
    rows = [(f"u{u}", names[i], x) for (u, i), x in np.ndenumerate(utilities(users, seed))]
    return pd.DataFrame(rows, columns=["user", "item", "rating"])


def pairs_frame(users, each, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for user, values in enumerate(utilities(users, seed)):
        for _ in range(each):
            pair = sorted(
                rng.choice(8, 2, replace=False), key=lambda i: -values[i] - rng.normal(0, 0.4)
            )
            rows.append((f"u{user}", *(NAMES[i] for i in pair)))
    return pd.DataFrame(rows, columns=["user", "winner", "loser"])


def choices_frame(users, each, shown, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for user, values in enumerate(utilities(users, seed)):
        for task in range(each):
            offer = rng.choice(8, shown, replace=False)
            best = offer[(values[offer] + rng.normal(0, 0.4, shown)).argmax()]
            rows += [(f"u{user}", f"{user}.{task}", NAMES[i], int(i == best)) for i in offer]
    return pd.DataFrame(rows, columns=["user", "task", "item", "chosen"])


def sparse_stars(users, items, most, seed=0):
    """Ragged ratings on a five-point scale, so with many ties."""
    rng = np.random.default_rng(seed)
    quality, taste = rng.normal(0, 0.5, items), rng.normal(0, 0.6, items)
    rated = [rng.choice(items, rng.integers(1, most + 1), replace=False) for _ in range(users)]
    user, item = np.repeat(np.arange(users), list(map(len, rated))), np.concatenate(rated)
    value = quality[item] + taste[item] * rng.normal(size=users)[user] + rng.normal(size=len(item))
    stars = (value + 3).round().clip(1, 5)
    labels = Items(list(range(items)))
    return Observations.from_rows("ratings", labels, user, item, stars, person=np.arange(users))


def marked_pairs(probability, outcome, user):
    """From the first side's chance and outcome in each pair."""
    count = len(user)
    sides = (np.broadcast_to(x, count) for x in (probability, outcome))
    probability, outcome = (np.column_stack([x, 1.0 - x]).ravel() for x in sides)
    pairs = np.tile([0, 1], (count, 1))
    questions = Questions.of_orders(Items([0, 1]), pairs[:, :0], pairs)
    return mark(probability, TestSet(questions, outcome, user, np.ones(count)))


def each_observation(data):
    for start, end in zip(data.offsets, data.offsets[1:], strict=False):
        yield dict(zip(data.item[start:end].tolist(), data.level[start:end].tolist(), strict=True))


def random_queries(mean, covariance, context, count, seed=0):
    """Contexts that the model itself would produce, and pairs of other items."""
    rng = np.random.default_rng(seed)
    items = np.argsort(rng.random((count, len(mean))))[:, : context + 2]
    values = np.take_along_axis(rng.multivariate_normal(mean, covariance, count), items, 1)
    return np.take_along_axis(items, np.argsort(-values[:, :context]), 1), items[:, context:]


def by_rejection(mean, covariance, given, pairs, draws, pools):
    """P(pair | order) as a share of the draws that fit the order."""
    values, vectors = np.linalg.eigh(covariance)
    root, rng = (vectors * np.sqrt(values.clip(min=0))).astype("f"), np.random.default_rng(1)
    counts = np.zeros((len(pairs), 2))
    for _ in range(pools):
        pool = root @ rng.standard_normal((len(mean), draws), "f") + mean[:, None].astype("f")
        for count, order, (first, second) in zip(counts, given, pairs, strict=True):
            kept = np.logical_and.reduce([pool[i] > pool[j] for i, j in pairwise(order)])
            count += np.count_nonzero(kept & (pool[first] > pool[second])), np.count_nonzero(kept)
    return counts[:, 0] / counts[:, 1]


def gibbs_answers(mean, covariance, given, pairs, chains, sweeps, seed=0):
    """P(pair | order) by Gibbs sampling of the ordered utilities, with the pair integrated out."""
    rng, k = np.random.default_rng(seed), given.shape[1]
    among = covariance[given[:, :, None], given[:, None]]
    precision, centre = np.linalg.inv(among), mean[given][..., None]
    across = covariance[given, pairs[:, :1]] - covariance[given, pairs[:, 1:]]
    slope = np.einsum("qij,qj->qi", precision, across)
    a, b = pairs.T
    rest = covariance[a, a] + covariance[b, b] - 2 * covariance[a, b] - (slope * across).sum(1)
    x = -np.sort(
        -(centre + np.linalg.cholesky(among) @ rng.normal(size=(len(given), k, chains))), 1
    )
    x = np.pad(x, ((0, 0), (1, 1), (0, 0)), constant_values=((0, 0), (50, -50), (0, 0)))
    total = np.zeros(len(given))
    for sweep in range(2 * sweeps):
        for i in range(k):
            spread = precision[:, i, i, None] ** -0.5
            at = (
                x[:, i + 1]
                - np.einsum("qj,qjc->qc", precision[:, i], x[:, 1:-1] - centre) * spread**2
            )
            low, high = log_ndtr((x[:, i + 2] - at) / spread), log_ndtr((x[:, i] - at) / spread)
            share = rng.random(at.shape)
            x[:, i + 1] = at + spread * ndtri_exp(
                np.logaddexp(low + np.log1p(-share), high + np.log(share))
            )
        # Moves of the whole order, in place and in scale, which single steps make slowly.
        inner = x[:, 1:-1]
        weight = precision.sum((1, 2))[:, None]
        drift = np.einsum("qj,qjc->qc", precision.sum(1), centre - inner) / weight
        inner += (drift + rng.normal(size=drift.shape) / weight**0.5)[:, None]
        stretch = np.exp(rng.normal(0, k**-0.5, drift.shape))
        energies = [
            ((y - centre) * (precision @ (y - centre))).sum(1) / 2
            for y in (inner, inner * stretch[:, None])
        ]
        accept = np.log(rng.random(drift.shape)) < energies[0] - energies[1] + k * np.log(stretch)
        inner *= np.where(accept, stretch, 1)[:, None]
        if sweep >= sweeps:
            gap = (mean[a] - mean[b])[:, None] + np.einsum("qj,qjc->qc", slope, inner - centre)
            total += np.exp(log_ndtr(gap / np.sqrt(rest)[:, None])).mean(1)
    return total / sweeps


def annotators(people, each, dimensions, responses=4000, seed=0):
    """Labels on pairs of responses, by people who differ along three directions of an embedding.

    Gives the labels, the embeddings and the true model.
    """
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(responses, dimensions))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    along = vectors @ rng.normal(size=(dimensions, 4))
    mean, factor = along[:, 0], along[:, 1:]
    prompt = rng.integers(responses // 2, size=(people, each))
    shown = np.stack([2 * prompt, 2 * prompt + 1], -1)
    value = mean[shown] + np.einsum("peir,pr->pei", factor[shown], rng.normal(size=(people, 3)))
    value += rng.normal(size=shown.shape)
    labels = Observations.from_rows(
        "pairs",
        Items(list(range(responses)), responses=True),
        np.arange(people * each).repeat(2),
        shown.ravel(),
        (value == value.max(-1, keepdims=True)).ravel().astype(int),
        person=np.arange(people).repeat(each),
        prompt=prompt.ravel(),
    )
    truth = Probit(mean, factor=factor, diagonal=np.ones(responses), persistence=0.0)
    return labels, vectors.astype(np.float32), truth
