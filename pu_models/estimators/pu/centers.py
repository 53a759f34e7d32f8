"""Centres for Gaussians that give no record back: each is the mean of five rows that lie close together.

This is microaggregation (Domingo-Ferrer and Mateo-Sanz, 2002). No row is in two means, so no system of them
can be solved for a row.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import assert_all_finite

from ...formulations.arguments import dense
from ...problem import require_memory
from ...problem.arrays import Floats
from ..basis import Basis, kernel_basis, linear_basis
from ..rows import Table

ROWS = 5  # in a mean; more would hide a row better, and leave a small table fewer centres
POOL = 2_500  # rows that are grouped at a time, since all their distances are held
FEWEST = 20  # Where the rows make fewer means, random points among them make up the number.


def private_basis(rows: Table, shape: Basis, most: int) -> Basis:
    """At most so many Gaussians of a `shape`, from distinct `rows`."""
    assert_all_finite(rows, input_name="X")
    count = min(rows.shape[0], ROWS * most)
    width = count // ROWS
    require_memory(8.0 * width**2, f"A {width:,}×{width:,} table", "Pass fewer rows, or lower n_centers")
    pools = np.array_split(np.arange(count), -(-count // POOL))
    parts = [_means(rows[pool], shape) for pool in pools]
    if (lacking := min(FEWEST, most) - sum(part.shape[0] for part in parts)) > 0:
        parts.append(_random_points(dense(rows), lacking))
    centers = sp.vstack(list(map(sp.csr_array, parts)), "csr") if sp.issparse(rows) else np.vstack(parts)
    return kernel_basis(centers, shape)


def _means(rows: Table, shape: Basis) -> Table:
    """The outermost row that is still free takes the nearest free ones, whatever the rows' order."""
    points = shape.evened(rows)
    distances = euclidean_distances(Basis(shift=linear_basis(points).shift).features(points), squared=True)
    remoteness = distances.mean(axis=1).astype(np.float32)
    free, groups = np.ones(len(distances), dtype=bool), np.empty((len(distances) // ROWS, ROWS), dtype=int)
    for group in groups:
        outermost = np.where(free, remoteness, -1).argmax()
        # Rounded, so that rounding errors do not decide between rows at one distance.
        reach = np.where(free, distances[outermost], np.inf).astype(np.float32)
        near = np.flatnonzero(reach <= np.partition(reach, ROWS - 1)[ROWS - 1])
        group[:] = near[np.argsort(reach[near], kind="stable")[:ROWS]]
        free[group] = False
    starts = ROWS * np.arange(len(groups) + 1)
    shares = sp.csr_array((np.full(groups.size, 1 / ROWS), groups.ravel(), starts), (len(groups), len(free)))
    return shares @ rows


def _random_points(rows: Floats, count: int) -> Floats:
    noise = np.random.default_rng(0).normal(size=(count, rows.shape[1]))
    return np.asarray(rows.mean(axis=0) + rows.std(axis=0) * noise)
