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


def component_roots(edges: np.ndarray) -> np.ndarray:
    """For each node, the lowest node of its strongly connected component. Shape (K, B)."""
    if len(edges) > SMALL:
        return np.stack([_roots_of_one(graph) for graph in np.moveaxis(edges, -1, 0)], axis=-1)
    reaches = set_diagonal(edges.copy(), True)
    for via in range(len(edges)):
        reaches |= reaches[:, via, None] & reaches[via]
    return (reaches & transposed(reaches)).argmax(axis=0)


def _roots_of_one(edges: np.ndarray) -> np.ndarray:
    from scipy.sparse import csgraph, csr_array

    _, labels = csgraph.connected_components(csr_array(edges), connection="strong")
    return np.unique(labels, return_index=True)[1][labels]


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


def potentials(weights: np.ndarray, inflow: np.ndarray, is_root: np.ndarray) -> np.ndarray:
    """The x with Σ_j weights_ij·(x_i − x_j) = inflow_i that is 0 at each component's root.

    `weights` is symmetric with a zero diagonal, and `inflow` sums to 0 in each component.
    """
    if len(weights) > SMALL:
        degree = weights.sum(axis=1)
        grounded = set_diagonal(-weights, degree + is_root * np.where(degree > 0, degree, 1))
        return solve_definite(grounded, inflow)
    weights, leaving = _eliminate(weights)
    inflow = inflow.copy()
    for node in range(len(weights) - 1, 0, -1):
        inflow[:node] += weights[:node, node] * (inflow[node] / leaving[node])
    x = np.zeros_like(inflow)
    for node in range(1, len(weights)):
        x[node] = (inflow[node] + (weights[node, :node] * x[:node]).sum(axis=0)) / leaving[node]
    return x


def solve(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(np.moveaxis(matrices, -1, 0), right.T[..., None])[..., 0].T


def solve_definite(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`solve` for positive definite matrices, which is quicker on a well-connected large graph."""
    if len(matrices) > _ITERATIVE and matrices.shape[-1] == 1:
        from scipy.sparse import diags_array, linalg

        matrix = matrices[..., 0]
        jacobi = diags_array(1 / matrix.diagonal())
        x, unfinished = linalg.cg(matrix, right[:, 0], rtol=1e-13, maxiter=60, M=jacobi)
        if not unfinished:
            return x[:, None]
    return solve(matrices, right)
