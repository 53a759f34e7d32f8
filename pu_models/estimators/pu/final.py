"""The rows, the basis and the threshold of the PU classifier's final model."""

import numpy as np

import pu_models as pm

from ...problem.arrays import Floats
from ...problem.inputs import is_dask
from ..basis import Basis, kernel_basis
from ..fitting import LinearScore, Posed, Solver
from ..rows import Table, distinct_rows, gather, merge_repeats, take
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


def final_basis(X: Table, sides: Sides, shape: Basis, n_centers: int) -> Basis:
    """A basis of the same `shape`, of whose centres up to a third are labelled positives.

    Rare positives would otherwise have few centres near them.
    """
    if shape.gamma is None:
        return shape
    positive, unlabelled = (
        distinct_rows(X, rows[:: len(rows) // CENTER_CANDIDATES + 1] if is_dask(X) else rows, n_centers)
        for rows in (sides.positive, sides.unlabelled)
    )
    positive = positive[: max(n_centers // 3, n_centers - len(unlabelled))]
    centers = np.concatenate([positive, unlabelled[: n_centers - len(positive)]])
    ascending, place = np.unique(centers, return_inverse=True)  # Dask reads sorted rows in one pass.
    return kernel_basis(gather(take(X, ascending))[place], shape)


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
