"""The order of the pivots in a sparse factorisation, and how many entries that order leads to."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree, reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from .arrays import Indices, Mask, Sparse
from .errors import TooLargeError
from .memory import require_memory
from .problem import Problem

_ALWAYS_FITS = 3000  # equations
_HEAVY = 1000  # entries in each row of the factor
_HOPELESS = 0.04  # share of all entries; random patterns fill in this much, and large meshes do not
_SLOW = 2.5e5  # entries over the fourth root of the size; it fits a second for meshes and for dense cores
_GAIN = 4  # times fewer entries: the most that minimum degree is expected to gain on the quick orders
_ENTRY_BYTES = 40.0  # a value and an index in both triangles, in arrays that SuperLU grows by copying


class TooSlow(Exception):
    """One factorisation would take seconds, in which neither a time limit nor Ctrl-C is heard."""

    def __init__(self, entries: float) -> None:
        self.seconds = 1e-9 * entries**1.5  # as if the factor's entries formed a dense triangle


def fills_in(problem: Problem) -> bool:
    """Whether factorising the problem's rows and variables as a sparse matrix would be `TooSlow`."""
    n, m = problem.n_variables, sum(part.matrix.shape[0] for part in problem.parts)
    if (min(n, m) if problem.quadratic.nnz <= n else n) <= _ALWAYS_FITS / 2 or n + m <= _ALWAYS_FITS:
        return False  # With the longer side eliminated first, only the shorter can fill.
    rows = sp.vstack(
        [sp.csr_array((0, problem.n_variables)), *(part.matrix.to_sparse() for part in problem.parts)]
    )
    pattern = sp.csr_array(sp.block_array([[problem.quadratic, rows.T], [rows, None]]))
    if _band(pattern) <= _HEAVY or _entries(pattern, _by_degree(pattern)) <= 4 * pattern.nnz:
        return False
    try:
        fill_reducing_order(sp.csc_array(pattern + sp.eye_array(pattern.shape[0])), patient=False)
    except (TooSlow, TooLargeError):
        return True
    return False


def fill_reducing_order(matrix: Sparse, patient: bool) -> Indices:
    """A minimum-degree order for a symmetric matrix. Raises if its factors would not fit in memory."""
    size = matrix.shape[0]
    if size <= _ALWAYS_FITS or _band(matrix) * size <= _ALWAYS_FITS**2:
        return _order(matrix, "MMD_AT_PLUS_A")
    # With heavy fill, minimum degree can run for hours and gain little; so quick orders are judged first.
    slow = _SLOW * size**0.25
    heavy = _HEAVY * size if patient else min(_HEAVY * size, _GAIN * slow)
    entries = _entries(matrix, _by_degree(matrix))
    if entries > heavy:
        entries = min(entries, _entries(matrix, _order(matrix, "banded")))
    if heavy < entries < max(_HOPELESS * size**2, _HEAVY * size):
        entries = min(entries, _entries(matrix, _order(matrix, "COLAMD")))
    if entries > heavy:
        if not patient:
            raise TooSlow(entries)
        require_memory(_ENTRY_BYTES * entries, f"A sparse factor of about {entries:,} entries")
    order = _order(matrix, "MMD_AT_PLUS_A")
    entries = _entries(matrix, order)
    if entries > slow and not patient:
        raise TooSlow(entries)
    require_memory(_ENTRY_BYTES * entries, f"A sparse factor of {entries:,} entries")
    return order


def _by_degree(matrix: Sparse) -> Indices:
    return np.argsort(np.diff(matrix.indptr), kind="stable")


def _band(matrix: Sparse) -> int:
    """A bound on the entries in a row of the factor, on average, that is quick to find."""
    order = _order(matrix, "banded")[: np.count_nonzero(~_crowded(matrix))]
    band = sp.coo_array(matrix[order][:, order])
    return int(np.max(band.row - band.col, initial=0) + matrix.shape[0] - len(order))


def _order(matrix: Sparse, method: str) -> Indices:
    """A banded order, or one of SuperLU's. Dense rows come last: they would make its cost quadratic."""
    degrees, crowded = np.diff(matrix.indptr), _crowded(matrix)
    rest = np.flatnonzero(~crowded)
    if len(rest) and method == "banded":
        rest = rest[reverse_cuthill_mckee(sp.csc_matrix(matrix[rest][:, rest]), symmetric_mode=True)]
    elif len(rest):
        pattern = sp.csc_array(matrix[rest][:, rest])
        pattern.data[:] = 1.0
        pattern = sp.csc_array(pattern + sp.diags_array(2.0 * degrees[rest]))
        # SciPy offers the order only with a factorisation; an incomplete one that drops all is cheap.
        sketch = spilu(pattern, 1.0, 1, permc_spec=method, options={"SymmetricMode": True})
        rest = rest[np.argsort(sketch.perm_c)]
    return np.concatenate([rest, np.flatnonzero(crowded)])


def _crowded(matrix: Sparse) -> Mask:
    return np.asarray(np.diff(matrix.indptr) > max(50, 10 * np.sqrt(matrix.shape[0])))


def _entries(matrix: Sparse, order: Indices) -> int:
    return factor_entries(matrix[order][:, order])


def factor_entries(matrix: Sparse) -> int:
    """The entries below the diagonal in the triangular factor of a symmetric matrix, without forming it.

    Row ``i`` of the factor is the part of the elimination tree that joins ``i`` to the matrix's entries
    left of it. A round trip through those nodes, in preorder, walks each of its edges twice.
    """
    size, lower = matrix.shape[0], sp.coo_array(sp.tril(matrix, -1))
    place, depth = _preorder(_elimination_tree(lower))
    rows, stops = np.append(lower.row, np.arange(size)), np.append(place[lower.col], place)
    tours = sp.csr_array((np.ones(len(rows)), (rows, stops)), (size, size))
    tours.sort_indices()
    legs = np.ones(tours.nnz, bool)
    legs[tours.indptr[:-1]] = False  # a tour begins at the row's own node, which is above all its others
    starts, ends = tours.indices[np.flatnonzero(legs) - 1] + 1, tours.indices[legs] + 1
    # Two nodes meet one level above the highest node after the first and up to the second.
    return int((depth[ends - 1] - _range_minima(depth, starts, ends) + 1).sum())


def _elimination_tree(lower: Sparse) -> list[int]:
    """The parent of each pivot; a root's is one past the last. A spanning forest has the same tree."""
    size = lower.shape[0]
    forest = sp.coo_array(minimum_spanning_tree(sp.csr_matrix((lower.row * 1.0, lower.coords), lower.shape)))
    later, earlier = np.maximum(*forest.coords), np.minimum(*forest.coords)
    order = np.argsort(later)
    parent, leader = [size] * size, list(range(size))
    for pivot, node in zip(later[order].tolist(), earlier[order].tolist(), strict=True):
        while (above := leader[node]) != node:
            leader[node], node = pivot, above
        parent[node] = leader[node] = pivot
    return parent


def _preorder(parent: list[int]) -> tuple[Indices, Indices]:
    """Each node's place in a preorder, and the depth of the node in each place."""
    size = len(parent)
    count, place, free, depth = [1] * (size + 1), [0] * size, [0] * (size + 1), [0] * (size + 1)
    for node, above in enumerate(parent):
        count[above] += count[node]
    for node in reversed(range(size)):
        above = parent[node]
        place[node], free[node], depth[node] = free[above], free[above] + 1, depth[above] + 1
        free[above] += count[node]
    return np.array(place), np.array(depth)[np.argsort(place)]


def _range_minima(values: Indices, starts: Indices, ends: Indices) -> Indices:
    """``values[start:end].min()`` for each range, from the minima over runs of 1, 2, 4, … values."""
    minima, width = np.zeros(len(starts), np.intp), 1
    while len(values):
        now = np.flatnonzero((ends - starts) // width == 1)
        minima[now] = np.minimum(values[starts[now]], values[ends[now] - width])
        values, width = np.minimum(values[:-width], values[width:]), 2 * width
    return minima
