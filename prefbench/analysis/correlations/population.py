"""What a fitted model says of its items: means, standard deviations, and which go together."""

from dataclasses import dataclass

import numpy as np

from prefbench.errors import UnsupportedError
from prefbench.models.base import Model
from prefbench.numerics.belief import centred, centred_covariance

MOST_MAPPED = 40
MOST_SEARCHED = 30_000
_BLOCK_CELLS = 1 << 21
# An item is at the end of a direction only with this share of its largest loading.
_LEAST_LOADING = 0.1


@dataclass(frozen=True)
class Pair:
    # Item codes.
    first: int
    second: int
    correlation: float


@dataclass(frozen=True, eq=False)
class Population:
    """The items' utilities across people, measured from each person's average item.

    Their covariance is J(factor·factorᵀ + diag(diagonal))J, where J centres.
    """

    mean: np.ndarray
    factor: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "Population | None":
        """None if the model's items have no utilities of their own."""
        if not model.has_item_utilities:
            return None
        if not model.abilities().distributions:
            family = model.record.family
            raise UnsupportedError(f"{family} has no utilities. Use a probit or a logit.")
        tastes = centred(model.average_tastes(), len(model.items))
        return cls(tastes.mean, tastes.factor, tastes.diagonal)

    @property
    def varies(self) -> bool:
        return bool(self.factor.any() or self.diagonal.any())

    @property
    def has_shared_tastes(self) -> bool:
        """A factor along the mean only says that some people choose more surely than others."""
        along = np.square(self.mean @ self.factor).sum() / (self.mean @ self.mean or 1)
        # That factor is along a first fit's mean, which the last one leaves a little.
        return bool(along < 0.9 * np.square(self.factor).sum())

    @property
    def covariance(self) -> np.ndarray:
        return centred_covariance(self.factor, self.diagonal)


class Correlations:
    """A population's correlations, computed in parts and never as an n × n matrix."""

    def __init__(self, population: Population) -> None:
        factor, diagonal = population.factor, population.diagonal
        # Centring the diagonal adds offset[i] + offset[j] to every entry: two more factors.
        offset, ones = (diagonal.mean() / 2 - diagonal) / len(diagonal), np.ones(len(diagonal))
        self.sd = np.sqrt((np.square(factor).sum(1) + diagonal + 2 * offset).clip(min=0))
        scale = self.sd.clip(min=1e-12)[:, None]
        self._left = np.column_stack([factor, offset, ones]) / scale
        self._right = np.column_stack([factor, ones, offset]) / scale

    def among(self, codes: np.ndarray) -> np.ndarray:
        matrix = (self._left[codes] @ self._right[codes].T).clip(-1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def extremes(self, count: int) -> tuple[list[Pair], list[Pair]]:
        """The most and the least correlated pairs, strongest first. No pair is in both."""
        shared = np.square(self._left[:, :-2]).sum(1)
        # With the likeliest items first, later blocks rarely hold anything worth sorting.
        codes = np.argsort(-shared, kind="stable")[:MOST_SEARCHED]
        left, right, n = self._left[codes], self._right[codes], len(codes)
        total, step = n * (n - 1) // 2, max(1, _BLOCK_CELLS // n)
        wanted = {1: min(count, (total + 1) // 2), -1: min(count, total // 2)}
        found: dict[int, list[Pair]] = {1: [], -1: []}
        for start in range(0, n - 1, step):
            block = left[start : start + step] @ right[start:].T
            block[np.tril_indices(len(block))] = np.nan
            for sign, best in found.items():
                is_full = best and len(best) == wanted[sign]
                weakest = best[-1].correlation if is_full else -sign * np.inf
                places = np.flatnonzero(block > weakest if sign > 0 else block < weakest)
                if len(places) > wanted[sign]:
                    strength = -sign * block.ravel()[places]
                    places = places[np.argpartition(strength, wanted[sign])[: wanted[sign]]]
                for row, column in zip(*np.unravel_index(places, block.shape), strict=True):
                    first, second = sorted(codes[[start + row, start + column]].tolist())
                    best.append(Pair(first, second, float(block[row, column].clip(-1, 1))))
                best.sort(key=lambda pair: (-sign * pair.correlation, pair.first, pair.second))
                del best[wanted[sign] :]
        return found[1], [pair for pair in found[-1] if pair not in found[1]]


@dataclass(frozen=True)
class Direction:
    """A principal axis of shared taste. People who like one end more like the other less."""

    # Of all the variance between items' utilities.
    share: float
    # Item codes, the most extreme first, and every item's loading.
    high: list[int]
    low: list[int]
    loading: np.ndarray


def directions(
    population: Population, count: int, each: int, group: np.ndarray | None = None
) -> list[Direction]:
    """The strongest axes. Where items only meet within a `group`, they are measured within it."""
    factor = population.factor
    group = np.zeros(len(factor), int) if group is None else group
    sizes, sums = np.bincount(group).clip(min=1), np.zeros((group.max() + 1, factor.shape[1]))
    np.add.at(sums, group, factor)
    factor = factor - (sums / sizes[:, None])[group]
    total = np.square(factor).sum() + population.diagonal @ (1 - 1 / sizes[group])
    found, each = [], min(each, len(factor) // 2)
    for axis in np.linalg.eigh(factor.T @ factor)[1].T[::-1][:count]:
        loading = factor @ axis
        if (shared := loading @ loading) < 1e-9 * total:
            break
        loading *= np.sign(loading[np.abs(loading).argmax()])
        own = np.square(loading) @ population.diagonal / shared
        order, least = np.argsort(-loading, kind="stable"), _LEAST_LOADING * loading.max()
        # An axis is only shown if people differ more along it than along the average one.
        if (shared + own) * (len(factor) - np.count_nonzero(np.bincount(group))) > total * (
            1 + 1e-6
        ):
            high, low = order[:each], order[::-1][:each]
            high, low = high[loading[high] > least], low[loading[low] < -least]
            found.append(Direction(float(shared / total), high.tolist(), low.tolist(), loading))
    return found


def mapped_items(correlations: Correlations, pairs: list[Pair]) -> np.ndarray:
    """The items of a heat map, with similar ones side by side.

    Past `MOST_MAPPED`, these are the items of the `pairs`, and then those that vary most.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage

    by_strength = sorted(pairs, key=lambda pair: -abs(pair.correlation))
    paired = [code for pair in by_strength for code in (pair.first, pair.second)]
    divisive = np.argsort(-correlations.sd, kind="stable")[:MOST_MAPPED].tolist()
    codes = np.array(list(dict.fromkeys(paired + divisive))[:MOST_MAPPED])
    distance = 1 - correlations.among(codes)[np.triu_indices(len(codes), 1)]
    return codes[leaves_list(linkage(distance, "average", optimal_ordering=True))]


def best_and_worst(mean: np.ndarray, most: int) -> np.ndarray:
    """Item codes by falling mean, without the middle ones if there are more than `most`."""
    order = np.argsort(-mean, kind="stable")
    return (
        np.delete(order, slice(most // 2, len(order) - most // 2)) if len(order) > most else order
    )
