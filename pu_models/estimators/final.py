"""The rows and the basis of the PU classifier's final model."""

from dataclasses import replace

import numpy as np

from ..problem.arrays import Floats, Indices
from ..problem.inputs import is_dask
from .basis import Basis, kernel_basis
from .rows import Mask, Table, distinct_rows, gather, merge_repeats, take, thin
from .sample import Sides, as_counts, split_sides

CENTER_CANDIDATES = 100_000  # of each kind, in a Dask array
PERSISTED_BYTES = 2**30  # A larger Dask basis is computed anew at each pass, and so never fills the memory.


def final_sides(
    X: Table, labelled: Mask, weights: Floats, limit: int | None, random: np.random.Generator, *, merge: bool
) -> Sides:
    """At most `limit` rows of each kind."""

    def side(rows: Indices) -> tuple[Indices, Floats]:
        rows = thin(rows, limit, random)
        return merge_repeats(X, rows, weights[rows]) if merge and not is_dask(X) else (rows, weights[rows])

    positive, unlabelled = split_sides(labelled, weights)
    return Sides(*side(positive), *side(unlabelled))


def with_likely_positives(sides: Sides, rows: Indices, counts: Floats) -> Sides:
    """Pool the labelled positives with unlabelled rows that stand for `counts` positives each."""
    order = np.argsort(rows)
    return replace(
        sides,
        positive=np.concatenate([sides.positive, rows[order]]),
        positive_weights=np.concatenate([as_counts(sides.positive_weights), counts[order]]),
    )


def final_basis(X: Table, sides: Sides, shape: Basis, n_centers: int) -> Basis:
    """A basis with the width and the scale of `shape`, of whose centres up to a third are labelled positives.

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
    return kernel_basis(gather(take(X, ascending))[place], shape.gamma, shape.scale)


def final_features(X: Table, sides: Sides, basis: Basis) -> Table:
    """The basis at the stacked rows. That of a Dask array is a Dask array."""
    if not is_dask(X):
        return basis.features(take(X, sides.stacked))
    phi = basis.features(np.concatenate([take(X, sides.positive), take(X, sides.unlabelled)]))
    return phi.persist() if phi.nbytes <= PERSISTED_BYTES else phi
