"""The rows, the basis and the threshold of the PU classifier's final model."""

import numpy as np

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ...problem.inputs import is_dask
from ..basis import Basis
from ..fitting import LinearScore, Posed, Solver
from ..rows import Table, distinct_rows, gather, merge_repeats, take
from .centers import ROWS, private_basis
from .sample import Sides

CENTER_CANDIDATES = 100_000  # of each kind, in a Dask array
HELD_ROWS = 2_000
HOLD = 1e3  # the weight of the distance to the wanted scores, beside a risk of order 1
PERSISTED_BYTES = 2**30  # A larger Dask basis is computed anew at each pass, and so never fills the memory.


def without_repeats(X: Table, sides: Sides) -> Sides:
    """The same problem, with each side's equal rows merged."""
    return Sides(
        *merge_repeats(X, sides.positive, sides.positive_weights),
        *merge_repeats(X, sides.unlabelled, sides.unlabelled_weights),
        sides.prior,
    )


def final_basis(X: Table, sides: Sides, shape: Basis, n_centers: int, groups: Indices | None) -> Basis:
    """A basis of the same `shape`, of whose centres up to a third are made of labelled positives.

    Rare positives would otherwise have few centres near them. No two rows of a group are used.
    """
    if shape.gamma is None:
        return shape
    most = ROWS * n_centers
    positive, unlabelled = (
        distinct_rows(X, rows[:: len(rows) // CENTER_CANDIDATES + 1] if is_dask(X) else rows, most)
        for rows in (_one_a_group(side, groups) for side in (sides.positive, sides.unlabelled))
    )
    positive = positive[: max(most // 3, most - len(unlabelled))]
    rows = _one_a_group(np.concatenate([positive, unlabelled[: most - len(positive)]]), groups)
    ascending, place = np.unique(rows, return_inverse=True)  # Dask reads sorted rows in one pass.
    table = gather(take(X, ascending))[place]
    return private_basis(
        take(table, np.sort(distinct_rows(table, np.arange(len(rows)), most))), shape, n_centers
    )


def _one_a_group(rows: Indices, groups: Indices | None) -> Indices:
    return rows if groups is None else rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def final_features(X: Table, sides: Sides, basis: Basis) -> Table:
    """The basis at the stacked rows. That of a Dask array is a Dask array."""
    if not is_dask(X):
        rows, place = np.unique(sides.stacked, return_inverse=True)
        if len(rows) > 0.75 * len(place):  # Few rows are on both sides: spare the second copy.
            return basis.features(take(X, sides.stacked))
        return basis.features(take(X, rows))[place]
    phi = basis.features(np.concatenate([take(X, sides.positive), take(X, sides.unlabelled)]))
    return phi.persist() if phi.nbytes <= PERSISTED_BYTES else phi


def nearest_allowed(solver: Solver, posed: Posed, phi: Table, wanted: Floats) -> LinearScore:
    """Solve again, for the scores nearest to `wanted`, at the rows `phi`, that the constraints allow."""
    phi, wanted = phi[:HELD_ROWS], wanted[:HELD_ROWS]
    posed.model.objective.expr += pm.sum_squares(posed.scores(phi) - wanted, HOLD / len(wanted))
    return solver.solve(posed)
