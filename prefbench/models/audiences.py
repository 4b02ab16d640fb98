"""Item features that say who judged each item, so that like audiences lend each other strength."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from prefbench.data.observations import Observations
from prefbench.data.shuffles import sample_users

# With this many items or fewer, each is judged often enough to stand alone.
FEW_ITEMS = 128


def audience_share(
    data: Observations, features: np.ndarray, estimates: np.ndarray, deviation: float
) -> float:
    """The share of an item's prior variance that is its audience's, from 0 to ½.

    It is what the `audiences` explain of the items' means, which have this standard deviation and
    these shrunken estimates. It fades toward each case in which there are no audiences.
    """
    n, axes = features.shape
    design = np.column_stack([features, np.ones(n)])
    residuals = estimates - design @ np.linalg.lstsq(design, estimates)[0]
    variance = estimates.var(ddof=1)
    explained = variance - residuals @ residuals / (n - axes - 1)
    if not explained > 0:
        return 0
    # Shrinking multiplied each mean by the estimates' reliability.
    reliability = min(1, variance / deviation**2)
    fewness = FEW_ITEMS / min(n, len(data))
    density = len(data.item) / (len(data) * n)
    return min(explained / variance / reliability, 0.5) * (1 - fewness**2) * (1 - density**2)


def audiences(
    data: Observations, seed: int, count: int = 32, fading: float = 2
) -> np.ndarray | None:
    """A row for each item, or None where the data is too small or everyone judged everything.

    There are `count` axes, each scaled by its relative strength to the power `fading`.
    """
    n, data = len(data.items), sample_users(data, seed, 2_000_000, 200_000)
    if min(n, len(data)) <= FEW_ITEMS or data.sizes.min() == n:
        return None
    counts = data.item_counts + 5.0
    weights = (np.repeat(data.sizes, data.sizes) * counts[data.item]) ** -0.5
    judged = csr_array((weights, data.item, data.offsets), shape=(len(data), n))
    start = np.random.default_rng(seed).standard_normal(min(judged.shape))
    _, strengths, axes = svds(judged, count + 1, v0=start, tol=1e-3)
    # The strongest axis is only popularity, which comes last instead, in logs.
    axes = (
        axes[:-1]
        * (strengths[:-1, None] / (strengths[-2] or 1)) ** fading
        * np.sqrt(counts.sum() / counts)
    )
    return np.column_stack([axes.T, np.log(counts)]).astype(np.float32)
