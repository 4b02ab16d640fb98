"""Tiny studies of the same six items, in each layout that a user may bring."""

import numpy as np
import pandas as pd

ITEMS = list("abcdef")


def ranked(people, tasks, shown, seed, *, attributes=False, covariate=False, groups=1):
    """Each task's items, best first, by people who lean toward a, b, c or toward d, e, f."""
    rng = np.random.default_rng(seed)
    young = np.arange(people) % 2
    taste = np.tile([0.7, 0, -0.7], 2) + rng.normal(0, 0.5, (people, 6))
    taste += rng.normal(0, 0.8, (people, 1)) * np.repeat([1, -1], 3)
    if covariate:
        taste += young[:, None] * np.array([-1, 1, 0, 0, 0.5, -0.5])
    item = rng.random((people, tasks, 6 // groups)).argsort()[..., :shown]
    item += 3 * rng.integers(groups, size=(people, tasks, 1))
    user, task, _ = np.indices(item.shape).reshape(3, -1)
    frame = pd.DataFrame({"user": user, "task": task, "item": np.array(ITEMS)[item.ravel()]})
    frame["utility"] = taste[user, item.ravel()] + rng.normal(0, 0.7, len(frame))
    if attributes:
        frame["price"] = rng.integers(2, 7, len(frame)) / 2
        frame["organic"] = rng.integers(2, size=len(frame))
        frame["utility"] += rng.normal(-1, 0.4, people)[user] * frame.price + 0.5 * frame.organic
    if covariate:
        frame["young"] = young[user]
    frame["rank"] = frame.groupby(["user", "task"]).utility.rank(ascending=False).astype(int)
    return frame.sort_values(["user", "task", "rank"], ignore_index=True)


def as_orders(frame):
    return frame.drop(columns=["task", "utility"])


def as_stars(frame):
    stars = (frame.utility + 3).round().clip(1, 5).astype(int)
    return frame.drop(columns=["task", "utility", "rank"]).assign(rating=stars)


def as_pairs(frame):
    won, lost = (frame[frame["rank"] == place].reset_index() for place in (1, 2))
    tie = (won.utility - lost.utility < 0.25).astype(int)
    return pd.DataFrame({"user": won.user, "winner": won.item, "loser": lost.item, "tie": tie})


def as_choices(frame):
    return frame.assign(chosen=1 * (frame["rank"] == 1)).drop(columns=["utility", "rank"])


def as_best_worst(frame):
    choice = 1 * (frame["rank"] == 1) - (frame["rank"] == frame["rank"].max())
    return frame.assign(choice=choice).drop(columns=["utility", "rank"])
