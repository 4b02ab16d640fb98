"""Count the users whose ranks agree with each query.

Ranks are (items, users): higher is better, and 0 is unrated. One bit per user turns a query into
a few ANDs and a population count.
"""

import numpy as np

_WORKING_WORDS = 1 << 15
_TABLE_WORDS = 1 << 23
# Comparing one user by look-up costs about as much as comparing this many in a row.
_LOOK_UP_COST = 40


def count_matches(ranks: np.ndarray, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    """For (comparisons, queries) items: how many users agree with all but the last comparison,
    and how many of those agree with the last (row 0) or with its reverse (row 1)."""
    n, users = ranks.shape
    ranks = np.pad(ranks, ((0, 0), (0, -users % 64)))
    # Subtracting 1 wraps "unrated" round to the top, where nothing beats it.
    below = ranks - ranks.dtype.type(1)
    if n * n <= winners.size and n * n * ranks.shape[1] <= 64 * _TABLE_WORDS:
        table = np.concatenate([_bits((row > below) & (row != ranks)) for row in ranks])
        return _by_table(table, winners * n + losers, losers[-1] * n + winners[-1])
    rated = _bits(ranks > 0)
    counts = np.empty((2, winners.shape[1]), np.int64)
    step = max(1, _WORKING_WORDS // rated.shape[1])
    for start in range(0, winners.shape[1], step):
        above, under = winners[:, start : start + step], losers[:, start : start + step]
        raters = rated.take(above[-1], axis=0)
        for items in _distinct_rows(above[:-1], under):
            raters &= rated.take(items, axis=0)
        if np.count_nonzero(raters) < raters.size // 2 or (
            np.bitwise_count(raters).sum(dtype=np.int64) * _LOOK_UP_COST < 64 * raters.size
        ):
            counts[:, start : start + step] = _by_look_up(ranks, raters, above, under)
        else:
            counts[:, start : start + step] = _by_rows(ranks, raters, above, under)
    return counts


def _bits(mask: np.ndarray) -> np.ndarray:
    return np.packbits(mask, axis=1, bitorder="little").view(np.uint64)


def _population(words: np.ndarray) -> np.ndarray:
    return np.einsum("qw->q", np.bitwise_count(words), dtype=np.int32)


def _distinct_rows(above: np.ndarray, under: np.ndarray) -> list[np.ndarray]:
    """In an order, each comparison's winner is the loser of the one before."""
    new = [row for k, row in enumerate(above) if not (k and np.array_equal(row, under[k - 1]))]
    return [*new, *under]


def _by_table(table: np.ndarray, pairs: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    """`table` holds, for each ordered pair of items, the users who agree with it."""
    counts = np.empty((2, len(reverse)), np.int64)
    step = max(1, _WORKING_WORDS // table.shape[1])
    for start in range(0, len(reverse), step):
        batch = slice(start, start + step)
        agree = None
        for pair in pairs[:-1, batch]:
            rows = table.take(pair, axis=0)
            agree = rows if agree is None else np.bitwise_and(agree, rows, out=agree)
        for side, pair in enumerate((pairs[-1, batch], reverse[batch])):
            rows = table.take(pair, axis=0)
            counts[side, batch] = _population(rows if agree is None else rows & agree)
    return counts


def _by_rows(
    ranks: np.ndarray, raters: np.ndarray, above: np.ndarray, under: np.ndarray
) -> np.ndarray:
    """Compare every user, since many of them rated all the items."""
    counts = np.empty((2, len(raters)), np.int64)
    step = max(1, 4 * _WORKING_WORDS // ranks.shape[1])
    for start in range(0, len(raters), step):
        batch = slice(start, start + step)
        agree = raters[batch]
        for winner, loser in zip(above[:, batch], under[:, batch], strict=True):
            beats = _bits(ranks.take(winner, axis=0) > ranks.take(loser, axis=0))
            context, agree = agree, agree & beats
        counts[:, batch] = _population(agree), _population(context & ~beats)
    return counts


def _by_look_up(
    ranks: np.ndarray, raters: np.ndarray, above: np.ndarray, under: np.ndarray
) -> np.ndarray:
    """Compare only the few users who rated all the items."""
    words = np.flatnonzero(raters.ravel() != 0)
    bits = np.flatnonzero(
        np.unpackbits(raters.take(words).view(np.uint8), bitorder="little").view(bool)
    )
    query, word = np.divmod(words, raters.shape[1])
    query, user = query.take(bits >> 6), word.take(bits >> 6) * 64 + (bits & 63)
    width = ranks.shape[1]
    for winner, loser in zip(above * width, under * width, strict=True):
        agree = np.flatnonzero(
            ranks.take(winner.take(query) + user) > ranks.take(loser.take(query) + user)
        )
        context, query, user = query, query.take(agree), user.take(agree)
    wins = np.bincount(query, minlength=len(raters))
    return np.stack([wins, np.bincount(context, minlength=len(raters)) - wins])
