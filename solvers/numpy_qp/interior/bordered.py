"""The linear system of a step, reduced to a dense one over its *border*.

The border has the short side of each data matrix, and every unknown that meets many others. For tall data
that leaves ``Φ⊤DΦ``, over the coefficients, and for wide data ``KDK⊤``, over the rows. What is *inside* falls
apart into blocks, such as a slack and its rows. Small ones are inverted, and the others factorised as sparse.

With ``F`` the data stacked above an identity, the entries between the inside and the border are ``U·F`` for a
sparse ``U``. The Schur complement is ``F⊤(U⊤K⁻¹U)F``, which is mostly a weighted Gram matrix of the data.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

from pu_models.backend.refusals import stored_entries
from pu_models.problem import (
    DataBlock,
    DenseData,
    Floats,
    Indices,
    Matrix,
    Sparse,
    SparseData,
    require_memory,
)
from pu_models.problem.operators.products import FEW_ROWS
from pu_models.problem.ordering import fill_reducing_order

from ..dense import Solve, cholesky, pivoted_lu
from .factored import FEW, Factored
from .program import Program, sums
from .systems import System, sparse_lu

_COPIED = 4e6  # entries of sparse data, zeros included, up to which one copy of it all saves many calls
_BLOCK = 16  # unknowns, up to which a block's inverse is cheaper than a sparse solve for each border column


class Border:
    """``outer`` lists the border's unknowns, and ``inner`` the others, by the ``sizes`` of their blocks.

    ``tall`` says for each base whether its columns are in the border, or its rows. ``products`` is about how
    many are summed into the dense system; with few, it would be mostly zeros.
    """

    def __init__(self, program: Program, pattern: Factored) -> None:
        n, whole = program.n, _symmetric(program.quadratic, pattern.rest)
        degrees = np.diff(whole.indptr)
        degrees[n:] += np.diff(pattern.uses.indptr)
        outer, self.tall = degrees > 2 * FEW, [True] * len(pattern.bases)
        self.products = float(whole.nnz)
        for k in np.argsort([-base.shape[0] * len(base.columns) for base in pattern.bases]):
            columns, rows = (
                pattern.places(pattern.bases[k])[1],
                n + np.flatnonzero(np.diff(pattern.uses_of(k).indptr)),
            )
            self.tall[k] = bool(
                np.sum(~outer[columns]) <= np.sum(~outer[rows]) or not pattern.bases[k].in_memory
            )
            outer[columns if self.tall[k] else rows] = True
            self.products += 4.0 * len(columns) * len(rows)

        # An equation or a free variable with no partner inside would be a zero pivot there.
        pivots = program.gather(np.ones(len(program.at))) + np.append(
            program.quadratic.diagonal(), program.compliance
        )
        pivots[n + program.tied] = program.compliance[program.tied]
        pivots[program.m + n - (len(program.atoms.offset) if program.atoms else 0) :] = 1.0
        inner = np.flatnonzero(~outer)
        inside = sp.csr_array(whole + sp.diags_array(pivots))[inner][:, inner]
        labels = connected_components(inside, directed=False)[1]
        few = np.flatnonzero(np.bincount(labels)[labels] <= _BLOCK)  # Matching a mesh can take minutes.
        if not pivots[inner[few]].all():
            outer[inner[few[maximum_bipartite_matching(inside[few][:, few]) < 0]]] = True
            labels, inner = labels[~outer[inner]], np.flatnonzero(~outer)

        sizes = np.bincount(labels)[labels]
        order = np.lexsort((labels, sizes))
        self.outer, self.inner, self.sizes = np.flatnonzero(outer), inner[order], sizes[order]
        self.small = int(np.searchsorted(self.sizes, _BLOCK, side="right"))
        meetings = sums(labels, np.diff(whole[:, self.outer].indptr)[inner], 0)
        self.products += float(meetings @ meetings)


class _Data(NamedTuple):
    """A base, with its long side as rows. ``short`` maps its columns to the border."""

    matrix: Matrix
    short: Sparse


class BorderedSystem(System):
    """Eliminates what is inside, and solves a dense system over the border."""

    name = "reduced"
    regularisation = 1e-16
    polish_regularisation = 1e-7

    def __init__(self, program: Program, pattern: Factored, border: Border, patient: bool) -> None:
        size = len(border.outer)
        require_memory(
            40.0 * size**2 + 24.0 * size * (len(border.inner) - border.small),
            f"A dense system of {size:,} equations",
        )
        if len(large := border.inner[border.small :]):
            inside = _symmetric(program.quadratic, pattern.rest)[large][:, large] + sp.eye_array(len(large))
            large[:] = large[fill_reducing_order(sp.csc_array(inside), patient)]
        self._border, self._blocks = border, _Blocks(border.sizes[: border.small])
        self._long = [
            base if tall else _transposed(base) for base, tall in zip(pattern.bases, border.tall, strict=True)
        ]
        super().__init__(program, pattern)

    def _load(self, matrix: Factored) -> None:
        border, n = self._border, self.program.n
        whole = _symmetric(self.program.quadratic, matrix.rest)
        self._data, long_sides = [], []
        for k, (base, data, tall) in enumerate(zip(matrix.bases, self._long, border.tall, strict=True)):
            present, columns = matrix.places(base)
            of_columns = sp.csr_array(
                (np.ones(len(columns)), (columns, present)), (whole.shape[0], len(base.columns))
            )
            of_rows = sp.vstack([sp.csr_array((n, base.shape[0])), matrix.uses_of(k)], format="csr")
            long_sides.append(of_rows if tall else of_columns)
            self._data.append(_Data(data, (of_columns if tall else of_rows)[border.outer]))
        links = sp.hstack([*long_sides, whole[:, border.outer]], format="csr")
        self._links, self._large_links = (
            links[border.inner[: border.small]],
            links[border.inner[border.small :]],
        )
        self._links_transposed = sp.csr_array(self._links.T)
        own = self._times_data(links[border.outer])
        self._corner = own + own.T - whole[border.outer][:, border.outer].toarray()
        inside = whole[border.inner][:, border.inner]
        self._blocks.load(sp.coo_array(inside[: border.small, : border.small]))
        if border.small < len(border.inner):
            self._large, self._large_edge = (
                inside[border.small :, border.small :],
                self._times_data(self._large_links),
            )

    def _factorise(self, diagonal: Floats) -> Solve:
        border, n, pivots = self._border, self.program.n, self.signs * (diagonal + self.curvature)
        small, large = border.inner[: border.small], border.inner[border.small :]
        self._inverse = self._blocks.inverse(pivots[small], self.weights[small])
        schur = self._corner - self._congruence(self._links_transposed @ (self._inverse @ self._links))
        if len(large):
            scale = sp.diags_array(weights := self.weights[large])
            solve_large = sparse_lu(scale @ (self._large + sp.diags_array(pivots[large])) @ scale, 0.01)
            self._solve_large: Solve = lambda rhs: (weights * solve_large((weights * rhs.T).T).T).T
            schur -= self._large_edge.T @ self._solve_large(self._large_edge)
        schur.flat[:: len(schur) + 1] += pivots[border.outer]

        if (border.outer < n).all():
            self._solve_border = cholesky(schur)
        elif (border.outer >= n).all():
            solve = cholesky(-schur)
            self._solve_border = lambda rhs: -solve(rhs)
        else:
            units = 1 / np.sqrt(np.abs(schur.diagonal()) + self.scale[border.outer] ** -2)
            schur *= np.outer(units, units)
            schur.flat[:: len(schur) + 1] *= 1 + 1e-14
            solve = pivoted_lu(schur)
            self._solve_border = lambda rhs: units * solve(units * rhs)
        return self._solve

    def _solve(self, rhs: Floats) -> Floats:
        outer, on_border = self._border.outer, np.zeros(len(rhs))
        on_border[outer] = self._solve_border((rhs - self._product(self._solve_inside(rhs)))[outer])
        return on_border + self._solve_inside(rhs - self._product(on_border))

    def _solve_inside(self, rhs: Floats) -> Floats:
        border, solution = self._border, np.zeros(len(rhs))
        small, large = border.inner[: border.small], border.inner[border.small :]
        solution[small] = self._inverse @ rhs[small]
        if len(large):
            solution[large] = self._solve_large(rhs[large])
        return solution

    @cached_property
    def _stacked(self) -> Sparse | None:
        """``F``, if it is small and mostly zeros."""
        size = sum(data.shape[0] * len(data.columns) for data, _ in self._data)
        arrays = [b.data for data, _ in self._data for b in data.blocks if isinstance(b, DataBlock)]
        if size > _COPIED or any(isinstance(array, DenseData) or not array.in_memory for array in arrays):
            return None
        parts = [data.to_sparse()[:, data.columns] @ short.T for data, short in self._data]
        if 6 * sum(part.nnz for part in parts) > size:
            return None
        return sp.vstack([*parts, sp.eye_array(len(self._border.outer))], "csr")

    def _times_data(self, left: Sparse) -> Floats:
        """``left·F``. Few rows are each one product, and others copy the rows of the data that they need."""
        end = left.shape[1] - len(self._border.outer)
        product, start = left[:, end:].toarray(), 0
        for matrix, short in self._data:
            own = left[:, start : (start := start + matrix.shape[0])]
            rows, used = np.flatnonzero(np.diff(own.indptr)), np.unique(own.indices)
            if len(rows) > FEW_ROWS:
                product[rows] += (own[rows][:, used] @ matrix.take(used).to_dense()) @ short.T
            elif len(rows):
                product[rows] += (
                    np.array([matrix.rmatvec(row)[matrix.columns] for row in own[rows].toarray()]) @ short.T
                )
        return np.asarray(product)

    def _congruence(self, middle: Sparse) -> Floats:
        """``F⊤·middle·F``, for a symmetric matrix."""
        if self._stacked is not None:
            return np.asarray((self._stacked.T @ (middle @ self._stacked)).toarray())
        end, weights = middle.shape[0] - len(self._border.outer), middle.diagonal()
        edge = self._times_data(middle[end:])
        product, start = edge + edge.T - middle[end:, end:].toarray(), 0
        for matrix, short in self._data:
            own = weights[start : (start := start + matrix.shape[0])]
            sign = -1.0 if own.sum() < 0 else 1.0  # The weights have one sign, but for rounding.
            product += sign * _spread(matrix.dense_gram(np.maximum(sign * own, 0.0)), short)
        others = sp.triu(middle[:end, :end], 1, "csr")  # where a block ties several rows of the data
        if len(rows := np.flatnonzero(np.diff(others.indptr))):
            others.resize(end, middle.shape[1])
            picked = self._times_data(sp.eye_array(middle.shape[0], format="csr")[rows])
            half = picked.T @ self._times_data(others[rows])
            product += half + half.T
        return np.asarray(product)


class _Blocks:
    """A block-diagonal matrix, for unknowns whose blocks have these rising ``sizes``."""

    def __init__(self, sizes: Indices) -> None:
        self._starts, self._sizes = (
            np.append(0, np.cumsum(sizes)),
            np.unique(sizes, return_index=True, return_counts=True),
        )
        within = (np.arange(len(sizes)) - np.searchsorted(sizes, sizes)) % np.maximum(sizes, 1)
        self._within, self._rows = within, np.repeat(np.arange(len(sizes)), sizes)
        self._columns = np.arange(self._starts[-1]) - (self._starts[:-1] + within)[self._rows] + self._rows

    def load(self, entries: Sparse) -> None:
        """Take the entries off the diagonal."""
        self._entries = sums(
            self._starts[entries.row] + self._within[entries.col], entries.data, len(self._rows)
        )

    def inverse(self, diagonal: Floats, weights: Floats) -> Sparse:
        """With this diagonal. ``weights`` bring the entries to order one, so that pivots are well chosen."""
        entries, scale = self._entries.copy(), weights[self._rows] * weights[self._columns]
        entries[self._starts[:-1] + self._within] = diagonal
        entries *= scale
        for size, first, count in zip(*self._sizes, strict=True):
            blocks = entries[self._starts[first] : self._starts[first + count]].reshape(-1, size, size)
            if size > 2:
                blocks[:] = np.linalg.inv(blocks)
            elif size == 2:
                determinants = blocks[:, 0, 0] * blocks[:, 1, 1] - blocks[:, 0, 1] ** 2
                blocks[:] = blocks[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinants[:, None, None]
            else:
                blocks[:] = 1 / blocks
        return sp.csr_array((entries * scale, self._columns, self._starts), (len(diagonal), len(diagonal)))


def _symmetric(quadratic: Sparse, rows: Sparse) -> Sparse:
    """``[[Q, B⊤], [B, 0]]`` without its diagonal."""
    n, size = rows.shape[1], sum(rows.shape)
    lower = sp.csr_array((rows.data, rows.indices, np.append(np.zeros(n, int), rows.indptr)), (size, size))
    if quadratic.nnz > np.count_nonzero(quadratic.diagonal()):
        below = sp.tril(quadratic, -1, "csr")
        below.resize(size, size)
        lower = lower + below
    return sp.csr_array(lower + lower.T)


def _transposed(base: Matrix) -> Matrix:
    """A copy of a wide base, with a row for each of its columns."""
    sparse = 7 * stored_entries(base) < base.shape[0] * len(base.columns)
    data = SparseData(base.to_sparse()[:, base.columns].T) if sparse else DenseData(base.to_dense().T)
    return Matrix(data.shape, (DataBlock(data, np.arange(data.shape[1])),))


def _spread(gram: Floats, short: Sparse) -> Floats:
    """``short·gram·short⊤``."""
    return np.asarray(short @ (short @ gram).T)
