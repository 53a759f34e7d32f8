"""The part of the linear system that has a closed form: the slacks and the rows that they sit in."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pu_models.problem import Floats, Indices, Mask, Sparse

from .partition import Partition
from .program import sums


class Slacks:
    """Solves ``[[diag(h), A⊤], [A, −diag(d)]]`` over the eliminated variables and rows.

    A private slack ``j`` of row ``r`` adds ``a²/hⱼ`` to ``dᵣ``. With ``θ = 1/d``, a shared slack then has
    the pivot ``p = h + Σθᵣaᵣ²``. If the rows' core parts are ``eᵣ``, eliminating it leaves the core with

        Σᵣ (θᵣh/p)·eᵣeᵣ⊤  +  Σ over r < s of (θᵣθₛ/p)·(aₛeᵣ − aᵣeₛ)(aₛeᵣ − aᵣeₛ)⊤,

    a Gram matrix of fixed `combinations` of rows. Its `weights` are positive, so nothing cancels.
    """

    def __init__(self, rest: Sparse, parts: Partition) -> None:
        self._parts = parts
        self._private, self._shared = (
            _Entries(rest, parts.kept, mask) for mask in (parts.private, parts.shared)
        )
        self._first, self._second = _pairs(self._shared.columns)
        self._eliminated = np.flatnonzero(~parts.kept)

    def combinations(self) -> Sparse:
        """Each eliminated row, and then a combination of each two rows that share a slack."""
        shared, first, second, singles = self._shared, self._first, self._second, len(self._eliminated)
        rows = np.column_stack([shared.rows[first], shared.rows[second]]).ravel()
        factors = np.column_stack([shared.values[second], -shared.values[first]]).ravel()
        ends = np.concatenate([np.arange(singles), singles + 2 * np.arange(len(first) + 1)])
        entries = np.concatenate([np.ones(singles), factors]), np.concatenate([self._eliminated, rows]), ends
        return sp.csr_array(entries, (len(ends) - 1, len(self._parts.kept)))

    def factorise(self, h: Floats, d: Floats) -> None:
        """Take new diagonals, over all variables and rows."""
        private, shared = self._private, self._shared
        self._h = h
        self._theta = np.where(self._parts.kept, 0.0, 1 / (d + private.product(1 / h, squared=True)))
        self.inverse_pivots = np.where(self._parts.core, 0.0, 1 / (h + shared.transposed(self._theta, True)))

    def weights(self) -> Floats:
        """One for each of the `combinations`."""
        shared, theta = self._shared, self._theta.copy()
        in_shared, inverse = theta[shared.rows], self.inverse_pivots[shared.columns]
        theta[shared.rows] *= self._h[shared.columns] * inverse
        pairs = (in_shared * inverse)[self._first] * in_shared[self._second]
        return np.concatenate([theta[self._eliminated], pairs])

    def solve(self, top: Floats, bottom: Floats) -> tuple[Floats, Floats]:
        """The solution for a right-hand side. It is zero on the core and the kept rows."""
        private, shared, theta, inverse = self._private, self._shared, self._theta, self.inverse_pivots
        bottom = bottom - private.product(top * inverse)
        x = (top + shared.transposed(theta * bottom)) * inverse
        v = theta * (shared.product(x) - bottom)
        return x - private.transposed(v) * inverse, v


class _Entries:
    """The entries that some variables have in the eliminated rows, in the order of their columns."""

    def __init__(self, rest: Sparse, kept: Mask, variables: Mask) -> None:
        self._m, self._n = rest.shape
        rows = np.repeat(np.arange(self._m), np.diff(rest.indptr))
        chosen = np.flatnonzero(variables[rest.indices] & ~kept[rows])
        chosen = chosen[np.argsort(rest.indices[chosen], kind="stable")]
        self.rows = rows[chosen]
        self.columns = rest.indices[chosen].astype(np.intp)
        self.values = rest.data[chosen]

    def product(self, x: Floats, squared: bool = False) -> Floats:
        return sums(self.rows, (self.values**2 if squared else self.values) * x[self.columns], self._m)

    def transposed(self, v: Floats, squared: bool = False) -> Floats:
        return sums(self.columns, (self.values**2 if squared else self.values) * v[self.rows], self._n)


def _pairs(ordered: Indices) -> tuple[Indices, Indices]:
    """Every two places at which a sorted array has the same value."""
    first, second = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    while len(places := np.flatnonzero(ordered[len(first) :] == ordered[: -len(first)])):
        second.append(places + len(first))
        first.append(places)
    return np.concatenate(first), np.concatenate(second)
