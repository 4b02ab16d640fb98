"""Linear algebra on stacks of weighted graphs.

A stack has shape (K, K, B). With the B graphs on the last axis, each step of an elimination is
one long vector operation, which for small K is several times faster than B calls to LAPACK.
"""

import numpy as np

# Graphs with more nodes than this are handed to the libraries one at a time.
SMALL = 32
# Past this many nodes, conjugate gradients are tried before a factorisation.
_ITERATIVE = 400


def transposed(stack: np.ndarray) -> np.ndarray:
    return stack.swapaxes(0, 1)


def set_diagonal(stack: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    nodes = np.arange(len(stack))
    stack[nodes, nodes] = values
    return stack


def first_ancestors(edges: np.ndarray) -> np.ndarray:
    """For each node, the lowest node with a path to it. Shape (K, B).

    Where edges go both ways, that is the root of the node's component.
    """
    if len(edges) > SMALL:
        return np.stack([_search(graph) for graph in np.moveaxis(edges, -1, 0)], axis=-1)
    reaches = set_diagonal(edges.copy(), True)
    for via in range(len(edges)):
        reaches |= reaches[:, via, None] & reaches[via]
    return reaches.argmax(axis=0)


def _search(edges: np.ndarray) -> np.ndarray:
    # On a dense matrix this is far quicker than converting it for scipy's sparse search.
    ancestor = np.full(len(edges), -1)
    for root in range(len(edges)):
        frontier = np.array([root])[ancestor[root : root + 1] < 0]
        while len(frontier):
            ancestor[frontier] = root
            frontier = np.flatnonzero(edges[frontier].any(axis=0) & (ancestor < 0))
    return ancestor


def strongly_connected(edges: np.ndarray) -> np.ndarray:
    """Whether node 0 reaches every node, and every node reaches it."""
    return (first_ancestors(edges) + first_ancestors(transposed(edges))).max(axis=0) == 0


def _eliminate(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Remove nodes from the last down, passing each one's rates on to those that remain.

    This is Grassmann, Taksar and Heyman's elimination, which never subtracts and so keeps tiny
    weights exact. Returns the reduced rates and each node's total rate to lower nodes.
    """
    rates = rates.copy()
    leaving = np.ones(rates.shape[1:])
    for node in range(len(rates) - 1, 0, -1):
        total = rates[node, :node].sum(axis=0)
        # A component's root leads nowhere; an infinite total pins its potential at 0.
        leaving[node] = np.where(total > 0, total, np.inf)
        rates[:node, :node] += rates[:node, node, None] * (rates[node, :node] / leaving[node])
    return rates, leaving


def stationary(rates: np.ndarray) -> np.ndarray:
    """The stationary law of irreducible chains that move from i to j at `rates[i, j]`."""
    law = np.zeros(rates.shape[1:])
    law[0] = 1
    if len(rates) > SMALL:
        balance = set_diagonal(rates.copy(), -rates.sum(axis=1))
        balance[:, 0] = 1  # One equation is redundant, and makes way for "sums to 1".
        return solve(transposed(balance), law).clip(min=0)
    rates, leaving = _eliminate(rates)
    for node in range(1, len(rates)):
        law[node] = (law[:node] * rates[:node, node]).sum(axis=0) / leaving[node]
        law[: node + 1] /= law[: node + 1].sum(axis=0)
    return law


def potentials(
    weights: np.ndarray, flows: np.ndarray, is_root: np.ndarray, accuracy: float = 1e-13
) -> np.ndarray:
    """The x with Σ_j weights_ij·(x_i − x_j) = Σ_j flows_ij that is 0 at each component's root.

    `weights` is symmetric with a zero diagonal. `flows` is antisymmetric, and 0 off the edges.
    """
    if len(weights) > SMALL:
        degree = weights.sum(axis=1)
        grounded = set_diagonal(-weights, degree + is_root * np.where(degree > 0, degree, 1))
        return _solve_definite(grounded, flows.sum(axis=1), accuracy)
    weights, leaving = _eliminate(weights)
    # Flows are passed on edge by edge: in a node's total, a heavy pair would drown a light one.
    flows = flows.copy()
    for node in range(len(weights) - 1, 0, -1):
        weights[node, :node] /= leaving[node]
        passed = weights[node, :node, None] * flows[node, :node]
        flows[:node, :node] += passed - transposed(passed)
    x = np.zeros(leaving.shape)
    for node in range(1, len(weights)):
        x[node] = flows[node, :node].sum(axis=0) / leaving[node]
        x[node] += (weights[node, :node] * x[:node]).sum(axis=0)
    return x


def solve(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(np.moveaxis(matrices, -1, 0), right.T[..., None])[..., 0].T


def _solve_definite(matrices: np.ndarray, right: np.ndarray, accuracy: float) -> np.ndarray:
    """`solve` for positive definite matrices, which is quicker on a well-connected large graph."""
    if len(matrices) > _ITERATIVE and matrices.shape[-1] == 1:
        from scipy.sparse import diags_array, linalg

        matrix = matrices[..., 0]
        jacobi = diags_array(1 / matrix.diagonal())
        x, unfinished = linalg.cg(matrix, right[:, 0], rtol=accuracy, maxiter=60, M=jacobi)
        if not unfinished:
            return x[:, None]
    return solve(matrices, right)
