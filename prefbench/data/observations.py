"""The one store that every source and reader fills and every model learns from."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self, get_args

import numpy as np

Kind = Literal["ratings", "rankings", "pairs", "choices", "best-worst"]
KINDS: tuple[Kind, ...] = get_args(Kind)
ORDERED_KINDS: tuple[Kind, ...] = ("ratings", "rankings")
# What answers are weighed for; see `Observations.weights`.
Purpose = Literal["fit", "uncapped fit", "likelihood", "score"]

_CHUNK_ROWS = 1 << 20
# No one counts for more than this share of the data, or this many average people if that is more.
# A lone contrarian then moves a gap between two items by 2% at most.
_LARGEST_SHARE, _LARGEST_MULTIPLE = 0.01, 3

# Columns by name: float64 for numbers, and str for a category. No value is missing.
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Items:
    """What is known of each item. An item's code is its position in `labels`."""

    labels: list[Any]
    # One value per item under each name: "text" (to embed), "title", "year", "tmdb".
    details: dict[str, list[Any]] = field(default_factory=dict)
    # The source's own attribute table; a column of strings is a category.
    attributes: dict[str, list[Any]] = field(default_factory=dict)
    # The label of the option of choosing nothing. Its rows' attributes mean nothing.
    none: Any = None
    # False where an item is only a place in the shown set, and its attributes say what it is.
    named: bool = True
    # True where each item is one response to one prompt, so that test items are new.
    responses: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, codes: Sequence[int] | np.ndarray) -> "Items":
        def pick(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
            return {name: [values[code] for code in codes] for name, values in columns.items()}

        labels = [self.labels[code] for code in codes]
        return replace(
            self, labels=labels, details=pick(self.details), attributes=pick(self.attributes)
        )


@dataclass(frozen=True, eq=False)
class People:
    """What is known of each person. A person's code is their position in `labels`."""

    labels: Sequence[Any]
    covariates: Columns = field(default_factory=dict)
    # Survey weights; None means that everyone counts alike.
    weight: np.ndarray | None = None
    # False where answers are anonymous, and each has a code only to carry its label, covariates
    # and weight. A count then stands for that many different people.
    named: bool = True

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, codes: np.ndarray) -> "People":
        return replace(
            self,
            labels=[self.labels[code] for code in codes.tolist()],
            covariates={name: values[codes] for name, values in self.covariates.items()},
            weight=None if self.weight is None else self.weight[codes],
        )


@dataclass(frozen=True, eq=False)
class Groups:
    """Things gathered by a code. Group g holds `order[offsets[g]:offsets[g + 1]]`."""

    order: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, count: int = 0) -> "Groups":
        """At least `count` groups, within which things keep their order."""
        is_sorted = (codes[1:] >= codes[:-1]).all()
        order = np.arange(len(codes)) if is_sorted else np.argsort(codes, kind="stable")
        return cls(order, offsets_of(np.bincount(codes, None, count)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def places(self) -> np.ndarray:
        """Each thing's place within its group."""
        places = np.empty(len(self.order), np.int64)
        places[self.order] = ranges(np.zeros_like(self.sizes), self.sizes)
        return places

    def members(self, groups: np.ndarray) -> np.ndarray:
        """The things in these groups, one group after another."""
        starts, sizes = self.offsets[groups], self.sizes[groups]
        return self.order[starts if (sizes == 1).all() else ranges(starts, sizes)]


@dataclass(frozen=True, eq=False, repr=False)
class Observations:
    """Sets of (item, level) rows. A higher level is better, and only within one observation.

    Observation `o` is rows `offsets[o]:offsets[o + 1]`, best first, each item at most once.
    In "ratings", "rankings" and "pairs", equal levels are ties. In "choices" the first row was
    chosen (level 1) and the rest (0) are unordered. In "best-worst" the first row is the best (1),
    the last is the worst (−1), and the rest (0) are unordered.
    """

    kind: Kind
    items: Items
    offsets: np.ndarray
    item: np.ndarray
    level: np.ndarray
    # Who made each observation, as a code; None when they are anonymous.
    person: np.ndarray | None = None
    # The prompt or conversation of each observation, as a code, where it is known.
    prompt: np.ndarray | None = None
    # How many times each pair was seen; None means once. Only "pairs" carry weights.
    weight: np.ndarray | None = None
    # Sentences on what was read, and on what was left out and why.
    notes: tuple[str, ...] = ()
    # Labels, covariates and weights by person code; None where only the codes are known.
    people: People | None = None
    # A value for each row, such as the price at which its item was shown.
    attributes: Columns = field(default_factory=dict)
    # Whether people gave several answers on separate occasions, rather than one order each.
    # Answers with attributes always count as separate.
    # It is found from the whole data, and every part of that data keeps it.
    separate: bool | None = None
    # True where the items were put to people, so that which ones they judged says nothing of them.
    asked: bool = False

    def __post_init__(self) -> None:
        if self.separate is None:
            object.__setattr__(self, "separate", self._has_separate_answers())

    def _has_separate_answers(self) -> bool:
        if self.kind not in ORDERED_KINDS or self.attributes:
            return True
        return self.has_repeats

    @classmethod
    def from_rows(
        cls,
        kind: Kind,
        items: Items,
        observation: np.ndarray,
        item: np.ndarray,
        level: np.ndarray,
        **fields: Any,
    ) -> Self:
        """Build the store from rows in any order. `observation` holds codes 0, 1, 2, ...

        `attributes` are in the order of the given rows, and other fields by observation code.
        """
        offsets = offsets_of(np.bincount(observation))
        order = np.argsort(observation, kind="stable")
        item, level = item.astype(code_type(len(items)))[order], narrowed(level)[order]
        if attributes := fields.get("attributes"):
            rows = order.copy()
            sort_best_first(offsets, rows, level.copy())
            fields["attributes"] = {name: values[rows] for name, values in attributes.items()}
        sort_best_first(offsets, item, level)
        return cls(kind, items, offsets, item, level, **fields)

    @classmethod
    def from_orders(cls, items: Items, orders: np.ndarray, **fields: Any) -> Self:
        """Build the store from equally long strict orders, one a row, best first."""
        count, size = orders.shape
        return cls(
            fields.pop("kind", "rankings"),
            items,
            np.arange(count + 1) * size,
            orders.astype(code_type(len(items)), copy=False).ravel(),
            np.tile(narrowed(np.arange(size, 0, -1)), count),
            **fields,
        )

    @classmethod
    def nothing_from(cls, people: People, items: Items) -> Self:
        """People who have given no answers."""
        orders = np.zeros((0, 2), np.int64)
        return cls.from_orders(items, orders, person=orders[:, 0], people=people, separate=False)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} observations ({self.kind}) of {len(self.items):,} items>"

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def width(self) -> int:
        """The size that all observations have, or else 0."""
        size = len(self.item) // max(len(self), 1)
        return size if (self.sizes == size).all() else 0

    def by_size(self, among: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The observations of each size, as places in `among`, and their rows: (size, places)."""
        starts, sizes = (x if among is None else x[among] for x in (self.offsets[:-1], self.sizes))
        for size in [self.width] if self.width else np.unique(sizes):
            if len(alike := np.flatnonzero(sizes == size)):
                yield alike, starts[alike] + np.arange(size)[:, None]

    @cached_property
    def item_counts(self) -> np.ndarray:
        """The number of observations in which each item appears."""
        counts = np.zeros(len(self.items), np.int64)
        for start in range(0, len(self.item), _CHUNK_ROWS):
            counts += np.bincount(self.item[start : start + _CHUNK_ROWS], minlength=len(counts))
        return counts

    @property
    def is_anonymous(self) -> bool:
        """Whether no two answers are known to be one person's."""
        return self.person is None or not (self.people is None or self.people.named)

    @property
    def respondent(self) -> np.ndarray:
        """Each observation's person. With none known, each observation is a person of its own."""
        return np.arange(len(self)) if self.person is None else self.person

    @property
    def unit(self) -> np.ndarray:
        """What a split keeps together: each observation's person, else prompt, else itself."""
        if self.is_anonymous and self.prompt is not None:
            return self.prompt
        return self.respondent

    @property
    def person_count(self) -> int:
        """One more than the largest code that a person can have."""
        if self.people is not None:
            return len(self.people)
        return 0 if self.person is None else int(self.person.max(initial=-1)) + 1

    @property
    def covariates(self) -> Columns:
        """By person code."""
        return {} if self.people is None else self.people.covariates

    @cached_property
    def by_person(self) -> Groups:
        """The observations of each `respondent`. Someone may have none."""
        return Groups.of(self.respondent, self.person_count)

    @property
    def counts(self) -> np.ndarray:
        """How many times each observation was seen."""
        return np.ones(len(self), np.int64) if self.weight is None else self.weight

    @property
    def repeats(self) -> np.ndarray:
        """How many times one person gave each answer. An anonymous count is of people instead."""
        return np.ones(len(self), np.int64) if self.is_anonymous else self.counts

    @property
    def has_repeats(self) -> bool:
        """Whether anyone is known to have answered more than once."""
        if self.is_anonymous:
            return False
        return bool(np.bincount(self.respondent, self.weight).max(initial=0) > 1)

    @cached_property
    def is_one_order_each(self) -> bool:
        """Whether these are equally long orders with no ties, one from each person in turn."""
        if not self.width or len(self) != self.person_count or self.weight is not None:
            return False
        return self.is_strict and np.array_equal(self.respondent, np.arange(len(self)))

    @property
    def stranger_counts(self) -> np.ndarray | None:
        """The counts, where each stands for that many different people."""
        return self.weight if self.is_anonymous and self.prompt is None else None

    @cached_property
    def survey_weight(self) -> np.ndarray | None:
        """The survey weight of each observation's person, scaled to a mean of 1."""
        if self.people is None or self.people.weight is None or not len(self):
            return None
        weight = self.people.weight[self.person]
        return weight / np.average(weight, weights=self.weight)

    @property
    def influence(self) -> np.ndarray | None:
        """How much each observation counts in a fit; None means that all count once.

        This is its count, times its survey weight, cut where one person holds much of the data.
        """
        is_plain = self.weight is None and self.survey_weight is None and not self.is_capped
        return None if is_plain else self._fit_weights

    def weights(self, purpose: Purpose) -> np.ndarray:
        """How much each observation counts. For a "likelihood", its count times its survey weight.

        For a "fit" under a prior, that is scaled to Kish's effective number of people, so that a
        tiny weight is nearly absence, and cut where one person holds much of the data. An
        "uncapped fit" has no cut, and suits a model in which a person is one draw of tastes. For a
        "score" it is divided by its person's answers, so that only survey weights set people apart.
        """
        if purpose == "fit":
            return self._fit_weights
        if purpose == "uncapped fit":
            return self._effective_counts
        survey = self.survey_weight
        weights = self.counts * (1.0 if survey is None else survey)
        if purpose == "score" and not self.is_anonymous:
            return weights / np.bincount(self.respondent, self.weight)[self.respondent]
        return weights

    def person_weights(self, purpose: Purpose) -> np.ndarray:
        """By `respondent`: what multiplies the log-likelihood of all their `repeats`, or else 0."""
        weights = np.zeros(len(self) if self.person is None else self.person_count)
        weights[self.respondent] = self.weights(purpose) / self.repeats
        return weights

    @property
    def is_capped(self) -> bool:
        """Whether anyone's answers count for less in a fit, as they gave so many."""
        return bool(np.any(self._cut < 1))

    @cached_property
    def _cut(self) -> np.ndarray | float:
        """The share of each observation's weight that the cap leaves."""
        if self.is_anonymous or not len(self):
            return 1.0
        held = np.bincount(self.respondent, self.sizes * self.counts)
        return _capped(held)[self.respondent] / np.where(held > 0, held, 1)[self.respondent]

    @cached_property
    def _effective_counts(self) -> np.ndarray:
        """Counts times survey weights, scaled to Kish's effective number of people."""
        if (survey := self.survey_weight) is None:
            return self.counts.astype(float)
        # The number of people whom each observation stands for.
        heads = self.counts / np.bincount(self.respondent, self.repeats)[self.respondent]
        return self.counts * survey * ((heads @ survey) / (heads @ np.square(survey)))

    @cached_property
    def _fit_weights(self) -> np.ndarray:
        return self._effective_counts * self._cut

    def one_by_one(self, rng: np.random.Generator, most: int = 100_000) -> Self:
        """A named person's counts as that many answers, or as a sample of about `most`."""
        if self.weight is None or self.is_anonymous:
            return self
        held = np.bincount(self.respondent, self.weight)[self.respondent]
        copies = self.weight * np.minimum(1, most / held) + rng.random(len(self))
        return replace(self.take(np.arange(len(self)).repeat(copies.astype(np.int64))), weight=None)

    @cached_property
    def _starts_tier(self) -> np.ndarray:
        starts = np.ones(len(self.item) + 1, bool)
        np.not_equal(self.level[1:], self.level[:-1], out=starts[1:-1])
        starts[self.offsets] = True
        return starts

    @cached_property
    def tiers(self) -> np.ndarray:
        """Offsets of the runs of rows that share an observation and a level."""
        return np.flatnonzero(self._starts_tier)

    def row_tiers(self) -> np.ndarray:
        """Each row's tier, counting from 1. Within an observation, a lower one is better."""
        return np.cumsum(self._starts_tier[:-1], dtype=np.int32)

    @property
    def is_strict(self) -> bool:
        """Whether no two rows of an observation share a level."""
        return bool(self._starts_tier.all())

    @cached_property
    def is_tie(self) -> np.ndarray:
        """Which observations are of two items on one level."""
        tied = self.sizes == 2
        tied[tied] = ~self._starts_tier[self.offsets[:-1][tied] + 1]
        return tied

    @cached_property
    def comparison_counts(self) -> np.ndarray:
        """How many `comparisons` each observation makes."""
        if self.is_strict:
            return np.maximum(self.sizes - 1, 0)
        sizes, owner = np.diff(self.tiers), self.owners()[self.tiers[:-1]]
        made = sizes[:-1] * sizes[1:] * (owner[:-1] == owner[1:])
        return np.bincount(owner[:-1], made, len(self)).astype(np.int64) + self.is_tie

    def by_pattern(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Groups of people whose answers have one shape. Ties of two items are left out.

        Each is the people, their items as (slots, people), and the slots of every comparison's
        winner and of its loser.
        """
        if self.is_one_order_each:
            slots = np.arange(self.width)
            yield self.respondent, self.item.reshape(-1, self.width).T, slots[:-1], slots[1:]
            return
        # Whether each row starts a tier (1), or an observation too (2).
        marks = np.zeros(len(self.item) + 1, np.int8)
        marks[self.tiers], marks[self.offsets] = 1, 2
        by_person = self.by_person
        lengths = np.bincount(self.respondent, self.sizes, len(by_person)).astype(np.int64)
        for length in np.unique(lengths):
            people = np.flatnonzero(lengths == length)
            rows = self.rows_of(by_person.members(people)).reshape(len(people), length)
            is_alike = (marks[rows] == marks[rows[0]]).all()
            pattern = np.unique(marks[rows[: 1 if is_alike else None]], axis=0, return_inverse=True)
            groups = Groups.of(np.broadcast_to(pattern[1].ravel(), len(people)))
            for alike in np.split(groups.order, groups.offsets[1:-1]):
                example = self.of_people(people[alike[:1]])
                winners, losers, tied = example.comparisons()
                yield people[alike], self.item[rows[alike]].T, winners[~tied], losers[~tied]

    def comparisons(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The winner's and loser's row of each comparison that is made, and whether it is a tie.

        A row beats each row of the next level down. Only an answer about two items can be a tie.
        """
        tiers, first_of_tie = self.tiers, self.offsets[:-1][self.is_tie]
        is_first, tied = np.zeros((2, len(self.item) + 1), bool)
        is_first[self.offsets], tied[first_of_tie] = True, True
        tier = np.repeat(np.arange(len(tiers) - 1), np.diff(tiers))
        below = (np.append(np.diff(tiers)[1:], 0) * ~is_first[tiers[1:]])[tier]
        first_loser = tiers[1:][tier]
        below[first_of_tie], first_loser[first_of_tie] = 1, first_of_tie + 1
        winners = np.repeat(np.arange(len(tier)), below)
        return winners, ranges(first_loser, below), tied[winners]

    def digest(self) -> str:
        """Recognises these observations in another file or format, from evenly spaced rows."""
        spaced = slice(None, None, max(1, len(self.item) >> 16))
        parts = (
            self.item[spaced].astype(np.int64),
            self.level[spaced].astype(float),
            self.offsets[-1:],
        )
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:32]

    def owners(self) -> np.ndarray:
        """The observation of each row."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def select(self, keep: np.ndarray) -> Self:
        """The observations where the mask `keep` is true. Item and person codes stay."""
        if keep.all():
            return self
        return self._part(keep, np.repeat(keep, self.sizes), self.sizes[keep])

    def keep_rows(self, keep: np.ndarray) -> Self:
        """The rows where the mask `keep` is true. All codes and observations stay."""
        if keep.all():
            return self
        return self._part(slice(None), keep, np.diff(offsets_of(keep)[self.offsets]))

    def _part(self, keep: np.ndarray | slice, rows: np.ndarray, sizes: np.ndarray) -> Self:
        return replace(
            self,
            offsets=offsets_of(sizes),
            item=self.item[rows],
            level=self.level[rows],
            person=None if self.person is None else self.person[keep],
            prompt=None if self.prompt is None else self.prompt[keep],
            weight=None if self.weight is None else self.weight[keep],
            attributes={name: values[rows] for name, values in self.attributes.items()},
        )

    def rows_of(self, observations: np.ndarray) -> np.ndarray:
        """The rows of these observations, one observation after another."""
        return ranges(self.offsets[observations], self.sizes[observations])

    def take(self, observations: np.ndarray) -> Self:
        """These observations in this order, with any repeats. Item and person codes stay."""
        return self._part(observations, self.rows_of(observations), self.sizes[observations])

    def of_people(self, people: Sequence[int] | np.ndarray) -> Self:
        """The observations of these respondents, one after another."""
        return self.take(self.by_person.members(np.asarray(people, np.int64)))

    def take_rows(self, rows: np.ndarray, sizes: np.ndarray) -> Self:
        """New observations of these sizes, each made of rows from a single one of ours."""
        first = rows[offsets_of(sizes)[:-1]]
        return self._part(np.searchsorted(self.offsets, first, "right") - 1, rows, sizes)

    def joined(self, other: "Observations") -> Self:
        """Our observations and then the other's, which has the same items and people."""
        is_counted = self.weight is not None or other.weight is not None
        return replace(
            self,
            offsets=offsets_of(np.append(self.sizes, other.sizes)),
            item=np.append(self.item, other.item),
            level=np.append(self.level, other.level),
            person=np.append(self.respondent, other.respondent),
            prompt=None,
            weight=np.append(self.counts, other.counts) if is_counted else None,
            attributes={k: np.append(x, other.attributes[k]) for k, x in self.attributes.items()},
        )

    def without_items(self, drop: np.ndarray) -> Self:
        """Remove the rows of the items in the mask `drop`. All codes and observations stay."""
        sizes, items, levels = [self.sizes[:0]], [self.item[:0]], [self.level[:0]]
        for bounds, rows in chunks(self.offsets):
            keep = ~drop.take(self.item[rows])
            sizes.append(np.diff(offsets_of(keep)[bounds]))
            items.append(self.item[rows][keep])
            levels.append(self.level[rows][keep])
        return replace(
            self,
            offsets=offsets_of(np.concatenate(sizes)),
            item=np.concatenate(items),
            level=np.concatenate(levels),
            attributes={name: x[~drop[self.item]] for name, x in self.attributes.items()},
        )

    def keep_items(self, keep: np.ndarray) -> Self:
        """Only the items in the mask `keep`, coded anew, and the observations that have any."""
        if keep.all():
            return self
        data = self.without_items(~keep)
        codes = (np.cumsum(keep) - 1).astype(self.item.dtype)
        for _, rows in chunks(data.offsets):
            data.item[rows] = codes.take(data.item[rows])
        data = replace(data, items=self.items.take(np.flatnonzero(keep)))
        return data if data.sizes.all() else data.select(data.sizes > 0)


def _capped(amounts: np.ndarray) -> np.ndarray:
    """The amounts, cut at the highest level at which none is too large a share of their sum."""
    falling = np.sort(amounts[amounts > 0])[::-1]
    share = max(_LARGEST_SHARE, _LARGEST_MULTIPLE / max(len(falling), 1))
    if not len(falling) or falling[0] <= share * falling.sum():
        return amounts
    # With the k largest cut to the cap: cap = share · (k · cap + the sum of the others).
    cut = np.arange(min(len(falling), math.ceil(1 / share)))
    caps = share * (falling[::-1].cumsum()[::-1][cut]) / (1 - share * cut).clip(min=1e-12)
    return np.minimum(amounts, caps[np.argmax(falling[cut] <= caps)])


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each start and size, joined."""
    bounds = offsets_of(sizes)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], sizes)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def code_type(count: int) -> type[np.signedinteger]:
    return np.int16 if count <= np.iinfo(np.int16).max else np.int32


def narrowed(values: np.ndarray) -> np.ndarray:
    """The same numbers in the smallest type that holds each of them exactly."""
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.int8, np.float32):
            if np.array_equal(narrow := values.astype(dtype), values):
                return narrow
    return values.astype(np.float64)


def chunks(offsets: np.ndarray) -> Iterator[tuple[np.ndarray, slice]]:
    """Runs of whole observations of about a million rows: their own offsets, and their rows."""
    cuts = np.searchsorted(offsets, np.arange(_CHUNK_ROWS, offsets[-1], _CHUNK_ROWS))
    for first, last in pairwise(np.unique([0, *cuts, len(offsets) - 1])):
        yield offsets[first : last + 1] - offsets[first], slice(offsets[first], offsets[last])


def order_within(offsets: np.ndarray, key: np.ndarray) -> np.ndarray:
    """The stable order that sorts one chunk's rows by a small integer `key` within observations.

    Observation, key and position are packed into one word, since sorting words is several
    times faster than an indirect sort. `key` must be non-negative and below 2**20.
    """
    position_bits = len(key).bit_length()
    words = np.repeat(offsets[:-1].astype(np.uint64) << np.uint64(20), np.diff(offsets))
    words |= key.astype(np.uint64)
    if 2 * position_bits + 20 > 64:
        return np.argsort(words, kind="stable")
    words <<= np.uint64(position_bits)
    words |= np.arange(len(key), dtype=np.uint64)
    words.sort()
    return (words & np.uint64((1 << position_bits) - 1)).view(np.int64)


def sort_best_first(offsets: np.ndarray, item: np.ndarray, level: np.ndarray) -> None:
    """Sort each observation's rows in place by falling level; tied rows keep their order."""
    for bounds, rows in chunks(offsets):
        levels = level[rows]
        if levels.dtype == np.int8:
            order = order_within(bounds, 127 - levels.astype(np.int16))
        else:
            distinct, place = np.unique(-levels, return_inverse=True)
            order = (
                order_within(bounds, place)
                if len(distinct) <= 1 << 20
                else np.lexsort((place, np.repeat(bounds[:-1], np.diff(bounds))))
            )
        item[rows], level[rows] = item[rows][order], levels[order]
