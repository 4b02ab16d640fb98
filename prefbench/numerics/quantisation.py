"""A few weighted points that stand for many."""

import numpy as np


def quantised(points: np.ndarray, weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many points and their shares, with the same mean and covariance.

    The cell that varies most is cut in two across its principal axis, again and again. Points that
    take no more than `most` values are thus kept exactly. Otherwise the cells' means are stretched.
    """
    weights = weights / weights.sum()

    def moments(cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.average(points[cell], 0, weights[cell])
        moved = points[cell] - mean
        return mean, (moved.T * weights[cell]) @ moved

    cells = [np.flatnonzero(weights)]
    found = [moments(cells[0])]
    mean, covariance = found[0]
    while len(cells) < most:
        widest = int(np.argmax([scatter.trace() for _, scatter in found]))
        if found[widest][1].trace() < 1e-12:
            break
        cell, (centre, scatter) = cells.pop(widest), found.pop(widest)
        is_above = (points[cell] - centre) @ np.linalg.eigh(scatter)[1][:, -1] > 0
        cells += [cell[is_above], cell[~is_above]]
        found += map(moments, cells[-2:])
    shares = np.array([weights[cell].sum() for cell in cells])
    moved = np.array([centre for centre, _ in found]) - mean
    stretch = np.linalg.pinv(_root((moved.T * shares) @ moved), 1e-6) @ _root(covariance)
    return mean + moved @ stretch, shares


def _root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(min=0)) @ vectors.T
