"""Any answer as choices of one row from a set: what every logit family's likelihood is made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from prefbench.data.observations import Observations, offsets_of, ranges
from prefbench.numerics.multinomial import Contrasts

# A difference of running sums keeps five digits while it is this share of them.
_LEAST_SHARE = 1e5 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class ChoiceSets:
    """In each set, one of the data's rows was picked over a run of `rivals` other rows.

    A set's log-likelihood is `weight · log softmax(sign · utility)` at the picked row.
    """

    picked: np.ndarray
    first_rival: np.ndarray
    rivals: np.ndarray
    # −1 where the worst was picked, and else 1.
    sign: np.ndarray
    weight: np.ndarray
    # The observation that each set came from. It never falls.
    observation: np.ndarray

    @classmethod
    def of(cls, data: Observations, weight: np.ndarray | None = None) -> "ChoiceSets":
        """Read the answers by their levels. `weight` is by observation.

        Each row is picked from among itself and all rows of lower levels, so a ranking is a run
        of choices. A last row under several unordered ones is instead picked as the worst of them.
        Two rows of one level and no others are a tie: half a win for each.
        """
        owner, rows = data.owners(), np.arange(len(data.item))
        tier_sizes, end = np.diff(data.tiers), data.offsets[1:][owner]
        tier_start, tier_end = data.tiers[:-1].repeat(tier_sizes), data.tiers[1:].repeat(tier_sizes)
        tied = data.is_tie[owner]
        over_worst = (end - tier_end == 1) & (tier_end - tier_start > 1)
        worst = over_worst & (rows == tier_start)
        picked = np.where(worst, tier_end, rows)
        first_rival = np.select([tied, worst], [tier_start + tier_end - 1 - rows, rows], tier_end)
        rivals = np.select([tied, worst, over_worst], [1, tier_end - rows, 0], end - tier_end)

        kept = np.flatnonzero(rivals)
        share = np.where(tied[kept], 0.5, 1.0) * (1 if weight is None else weight[owner[kept]])
        sign = np.where(worst[kept], -1.0, 1.0)
        return cls(picked[kept], first_rival[kept], rivals[kept], sign, share, owner[kept])

    def __len__(self) -> int:
        return len(self.sign)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.rivals + 1

    @cached_property
    def offsets(self) -> np.ndarray:
        return offsets_of(self.sizes)

    @cached_property
    def row(self) -> np.ndarray:
        """Set `s` is the data's rows `row[offsets[s]:offsets[s + 1]]`, the picked one first."""
        row = ranges(self.first_rival - 1, self.sizes)
        row[self.offsets[:-1]] = self.picked
        return row

    def contrasts(self, design: Any) -> Contrasts:
        """The sets' likelihood, from a dense or sparse design with the data's rows."""
        rivals = self.rivals
        rows = np.column_stack([ranges(self.first_rival, rivals), self.picked.repeat(rivals)])
        signs = self.sign.repeat(rivals)[:, None] * [1, -1]
        bounds = np.arange(0, rows.size + 1, 2)
        lead = csr_array((signs.ravel(), rows.ravel(), bounds), (len(rows), design.shape[0]))
        return Contrasts(lead @ design, offsets_of(rivals), self.weight)

    def log_likelihoods(self, utility: np.ndarray, data: Observations) -> np.ndarray:
        """Each set's, from each row's utility, in time linear in the rows however long an order."""
        values, sizes = np.zeros(len(self)), data.sizes[data.sizes > 0]
        for sign in np.unique(self.sign):
            of, signed = np.flatnonzero(self.sign == sign), sign * utility
            signed -= np.maximum.reduceat(signed, offsets_of(sizes)[:-1]).repeat(sizes)
            worth, first, picked = np.exp(signed), self.first_rival[of], self.picked[of]
            running, end = np.r_[0, worth.cumsum()], first + self.rivals[of]
            total = running[end] - running[first] + worth[picked]
            values[of] = signed[picked] - np.log(total.clip(min=np.finfo(float).tiny))
            # Far down an order of very unequal items, the difference is lost to rounding.
            if len(lost := np.flatnonzero(total < _LEAST_SHARE * running[-1])):
                bounds = np.column_stack([first[lost], end[lost]]).ravel()
                rivals = np.logaddexp.reduceat(np.r_[signed, 0], bounds)[::2]
                values[of[lost]] = -np.logaddexp(0, rivals - signed[picked[lost]])
        return self.weight * np.minimum(values, 0)
