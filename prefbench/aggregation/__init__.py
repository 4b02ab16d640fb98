"""One order from many comparisons, and what is seen of a ranking when it is coarsened."""

from prefbench.aggregation.aggregating import Aggregate, aggregate, aggregate_each
from prefbench.aggregation.breaking import count_pairs
from prefbench.aggregation.methods import METHODS

__all__ = ["METHODS", "Aggregate", "aggregate", "aggregate_each", "count_pairs"]
