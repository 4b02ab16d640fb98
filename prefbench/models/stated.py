"""A posterior for users' own questions, which unlike drawn ones may be settled by logic.

A model that learned from separate occasions takes every answer as noisy. One that learned from one
order a person takes answers as parts of that order, unless they contradict each other.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from prefbench.data.observations import Observations, offsets_of
from prefbench.evaluation.questions import unanswered
from prefbench.models.partial_orders import PartialOrder
from prefbench.models.posterior import Posterior, checked_forecast
from prefbench.numerics.belief import Belief
from prefbench.optim.backend import repeatable

if TYPE_CHECKING:
    from prefbench.models.base import Model


class StatedPosterior(Posterior):
    """A row that the person put below another of its set is never the best."""

    def __init__(self, model: "Model", given: Observations) -> None:
        super().__init__(model, given)
        abilities = model.abilities()
        # Of the people who gave several parts of one order, and for whom the model takes them so.
        self._orders: dict[int, PartialOrder] = {}
        self._is_noisy = np.full(given.person_count, model.record.separate)
        if not (model.record.separate or given.is_one_order_each):
            for person in np.flatnonzero(given.by_person.sizes > 1).tolist():
                order = PartialOrder.of(given.of_people([person]))
                if order.consistent or not abilities.noise:
                    self._orders[person] = order
                else:
                    self._is_noisy[person] = True

        is_noisy = self._is_noisy[given.respondent]
        exact = replace(given.select(~is_noisy), separate=False)
        self._noisy = model.condition(replace(given.select(is_noisy), separate=True))
        self._exact = model.condition(self._reduced(exact) if abilities.certainty else exact)

    def _reduced(self, exact: Observations) -> Observations:
        """With nothing said twice, and nothing that goes in a circle."""
        exact = replace(exact, weight=None)
        if not self._orders:
            return exact
        chains = [(person, x) for person, order in self._orders.items() for x in order.chains()]
        sizes = np.array([len(chain) for _, chain in chains], np.int64)
        item = np.array([item for _, chain in chains for item in chain], np.int64)
        person = np.array([person for person, _ in chains], np.int64)
        level = -np.arange(len(item))
        reduced = Observations("rankings", exact.items, offsets_of(sizes), item, level, person)
        single = exact.select(~np.isin(exact.respondent, list(self._orders)))
        return replace(single, attributes={}).joined(reduced)

    def choice(self, shown: Observations) -> np.ndarray:
        if shown.width == 2:
            return self._choice(shown)
        # Sampled chances would otherwise depend a little on the order of the rows.
        ordered, rows = unanswered(shown)
        chances = np.empty(len(rows))
        chances[rows] = self._choice(ordered)
        return chances

    def _choice(self, shown: Observations) -> np.ndarray:
        is_possible = ~self._beaten(shown)
        left = shown.keep_rows(is_possible)
        chances, is_open = np.ones(len(left.item)), left.sizes > 1
        if (groups := self.model.groups) is not None and not self.model.coding.columns:
            # Nothing is known of a pair whose items were never compared, even through others.
            pairs = np.flatnonzero(shown.sizes == 2)
            pairs = pairs[is_open[pairs]]
            rows = left.offsets[pairs] + np.arange(2)[:, None]
            is_across = np.not_equal(*groups[left.item[rows]])
            chances[rows[:, is_across]], is_open[pairs[is_across]] = 0.5, False
        is_noisy = self._is_noisy[left.respondent]
        for posterior, is_theirs in ((self._noisy, is_noisy), (self._exact, ~is_noisy)):
            if (asked := is_open & is_theirs).any():
                found = checked_forecast(posterior, left.select(asked)).probability
                chances[asked.repeat(left.sizes)] = found
        everywhere = np.zeros(len(shown.item))
        everywhere[is_possible] = chances
        return everywhere

    @cached_property
    def _tiers(self) -> csr_array:
        """(people, items): the item's tier in that person's exact answers, or else 0."""
        given, shape = self._exact.given, (self.given.person_count, len(self.model.items))
        bounds = given.offsets
        if not given.is_one_order_each:
            bounds = offsets_of(given.sizes[given.by_person.order])[given.by_person.offsets]
            given = given.take(given.by_person.order)
        return csr_array((given.row_tiers(), given.item, bounds), shape)

    def _beaten(self, shown: Observations) -> np.ndarray:
        beaten = np.zeros(len(shown.item), bool)
        if not len(self._exact.given):
            return beaten
        tiers = self._tiers[shown.respondent.repeat(shown.sizes), shown.item]
        stated = np.flatnonzero(tiers)
        task = shown.offsets.searchsorted(stated, "right") - 1
        best = np.full(len(shown), tiers.max())
        np.minimum.at(best, task, tiers[stated])
        beaten[stated] = tiers[stated] > best[task]
        # Levels compare only within one answer.
        for several in np.flatnonzero(np.bincount(task) > 1) if self._orders else ():
            if order := self._orders.get(shown.respondent[several]):
                rows = slice(*shown.offsets[several : several + 2])
                beaten[rows] = order.beaten(shown.item[rows])
        return beaten

    def beliefs(self) -> Iterator[Belief]:
        streams = {
            is_noisy: (self._noisy if is_noisy else self._exact).beliefs()
            for is_noisy in set(self._is_noisy.tolist())
        }
        with repeatable(self.model.device):
            for is_noisy in self._is_noisy.tolist():
                yield {key: next(stream) for key, stream in streams.items()}[is_noisy]

    def memberships(self) -> np.ndarray:
        return np.where(
            self._is_noisy[:, None], *(x.memberships() for x in (self._noisy, self._exact))
        )
