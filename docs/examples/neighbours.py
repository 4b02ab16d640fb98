"""A family of your own: training users vote, each weighted by agreement with the context."""

import numpy as np

import prefbench


class Neighbours(prefbench.Model):
    learns_from = ("ratings", "rankings")
    holds_ratings = True

    @classmethod
    def fit(cls, data, settings):
        levels = np.full((len(data.items), len(data)), np.nan, np.float32)
        levels[data.item, data.owners()] = data.level
        voters = np.random.default_rng(settings.seed).permutation(len(data))[:500]
        return cls(levels=levels[:, voters])  # These arrays are what gets saved.

    def leaning(self, first, second):
        """(queries, voters): 1 for the first item, −1 for the second, 0 for no opinion."""
        levels = self.arrays["levels"]
        return np.nan_to_num(np.sign(levels[first] - levels[second]))

    def probabilities(self, queries):
        votes = self.leaning(*queries.pairs.T)
        weights = np.abs(votes)
        slots = queries.slots()
        for winner, loser in zip(*queries.comparisons(), strict=True):
            weights *= 2 ** (
                self.leaning(slots[winner], slots[loser]) * (slots[loser, :, None] >= 0)
            )
        return 0.5 + 0.5 * (weights * votes).sum(1) / (weights.sum(1) + 5)
