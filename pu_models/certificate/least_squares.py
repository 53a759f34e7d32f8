"""Solves with ``B⊤B + Q + D``, where ``B`` has weighted rows of a problem's matrices over some variables.

It serves as a preconditioner, so a sample of a tall array's rows will do (Avron and others, 2010).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy
import scipy.sparse as sp

from ..problem import Block, DataBlock, DenseData, Floats, Indices, Mask, Matrix, Sparse
from ..problem.errors import TooLargeError
from ..problem.operators.data import scale_rows
from ..problem.operators.products import FEW_ROWS, group_sums
from .parts import Part
from .units import is_large

Solve = Callable[[Floats], Floats]

_SAMPLE = 20  # rows for each variable
DEPENDENT = 1e-13  # of its length: a column that is nearer to the span of the others is left out
_AFFORDABLE = 2e7  # products in a sparse normal matrix, beyond which the diagonal is tried first


def weighted_rows(
    parts: Sequence[tuple[Matrix | Part, Floats]], chosen: Mask, nodes: Sequence[Part] = (), effort: int = 1
) -> Sparse:
    """The rows ``√weights∘M`` over the ``chosen`` variables, with each of the ``nodes`` along its slopes.

    A part that stands in a matrix's place has narrow groups, whose rows are mixed by its `Part.roots`.
    """
    columns, wanted = np.flatnonzero(chosen), chosen.copy()
    for part in nodes:
        wanted[part.columns] = True
    stack = [sp.csr_array((0, len(wanted)))]
    for owner, weights in parts:
        matrix, width = (owner.term.matrix, owner.term.width) if isinstance(owner, Part) else (owner, 1)
        drawn = weights = weights.reshape(-1, width).sum(axis=1) if width > 1 else weights
        if width > 1 or any(is_large(block) and wanted[block.columns].any() for block in matrix.blocks):
            drawn = _sampled(weights, effort * max(_SAMPLE * len(columns) // width, 2000))
        groups = np.flatnonzero(drawn)
        rows = _written_out(matrix, (width * groups[:, None] + np.arange(width)).ravel(), wanted)
        if isinstance(owner, Part) and len(groups):
            roots = owner.roots(groups) * np.sqrt(drawn[groups] / weights[groups])[:, None, None]
            stack.append(
                sp.csr_array(sp.bsr_array((roots, np.arange(len(roots)), np.arange(len(roots) + 1))) @ rows)
            )
        else:
            stack.append(scale_rows(rows, np.sqrt(drawn[groups])))
    total = sp.vstack(stack, format="csr")
    for part in reversed(nodes):
        node = part.term
        chain = total[:, part.columns] @ group_sums(part.slopes.reshape(len(part.columns), -1))
        used, rows = np.flatnonzero(np.diff(chain.indptr)), np.unique(chain.indices)
        if 0 < len(used) <= FEW_ROWS:  # A sum over much data is one product.
            sums = np.array([node.matrix.rmatvec(row) for row in chain[used].toarray()]) * wanted
            total = total + sp.eye_array(total.shape[0], format="csc")[:, used] @ sp.csr_array(sums)
        elif len(used):
            total = total + chain[:, rows] @ _written_out(node.matrix, rows, wanted)
        total = sp.csr_array(total)
    return total[:, columns]


def _sampled(weights: Floats, count: int) -> Floats:
    """About ``count`` rows, drawn systematically by their weights, which are raised to stand for the rest."""
    if np.count_nonzero(weights) <= count:
        return weights
    chances = np.zeros(len(weights))
    for _ in range(3):  # The heaviest rows are certain, and leave their share to the others.
        open_ = chances < 1
        chances[open_] = np.minimum(weights[open_] * (count - (~open_).sum()) / weights[open_].sum(), 1.0)
        chances = np.nan_to_num(chances)
    drawn = (np.diff(np.floor(np.cumsum(chances)), prepend=0.0) > 0) | (chances == 1)
    return np.divide(weights, chances, out=np.zeros(len(weights)), where=drawn & (chances > 0))


def _written_out(matrix: Matrix, rows: Indices, wanted: Mask) -> Sparse:
    """Some rows. Of dense data only the ``wanted`` columns are read."""
    blocks = (_narrowed(b, wanted[b.columns]) for b in matrix.blocks if wanted[b.columns].any())
    narrow = Matrix(matrix.shape, tuple(blocks))
    return (narrow if len(rows) == matrix.shape[0] and narrow.in_memory else narrow.take(rows)).to_sparse()


def _narrowed(block: Block, kept: Mask) -> Block:
    if not (isinstance(block, DataBlock) and isinstance(block.data, DenseData)) or kept.mean() > 0.5:
        return block
    mixing = None if block.mixing is None else block.mixing[:, np.flatnonzero(kept)]
    used = np.flatnonzero(kept if mixing is None else np.diff(sp.csr_array(mixing).indptr))
    mixing = None if mixing is None else sp.csr_array(mixing)[used]
    return DataBlock(DenseData(block.data.array[:, used]), block.columns[kept], block.scale, mixing)


def factorised(
    rows: Sparse, quadratic: Sparse, diagonal: Floats, damping: float, allowed: Floats, patient: bool
) -> Solve:
    """The inverse of ``rows⊤rows + quadratic + diag(diagonal)``, but for columns that depend on others.

    Columns that share no row, as slacks do, are projected out. If few others are left, they get Cholesky's
    method, or QR where that loses its digits. If many are, the whole is factorised as a sparse matrix.
    The ``damping`` is relative to the diagonal, and spreads what stays unsolved in proportion to ``allowed``.
    """
    alone = np.diff(quadratic.indptr) <= (quadratic.diagonal() != 0)
    squares = np.bincount(rows.indices, rows.data**2, len(diagonal)) + quadratic.diagonal() + diagonal
    units = np.divide(1.0, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)
    shares = (allowed * units) ** 2
    shares = np.clip(shares / (np.quantile(shares, 0.9) or 1.0), 1e-6, 1e3)
    roots = np.sqrt(diagonal + quadratic.diagonal() * alone + damping * shares * squares)
    rows = sp.vstack([rows, sp.diags_array(roots, format="csr")[np.flatnonzero(roots)]], format="csr")
    rows.eliminate_zeros()
    rows.data *= units[rows.indices]
    coupled = sp.diags_array(units * ~alone)
    quadratic = sp.csr_array(coupled @ quadratic @ coupled)

    apart = _sharing_no_row(rows) & alone
    first, rest = np.flatnonzero(apart), np.flatnonzero(~apart)
    left, right = rows[:, first], rows[:, rest]
    if rows.shape[0] * len(rest) > 10 * (right.nnz + quadratic.nnz) + 10**6:
        inner = _sparse(rows, quadratic, patient)
        return lambda b: units * inner(units * b)
    mixed = left.T @ right
    dense = _dense((right - left @ mixed).toarray(), quadratic[rest][:, rest].toarray())

    def solve(b: Floats) -> Floats:
        x = units * b
        x[rest] = dense(x[rest] - mixed.T @ x[first])
        x[first] -= mixed @ x[rest]
        return np.asarray(units * x)

    return solve


def _sharing_no_row(rows: Sparse) -> Mask:
    """The columns that are the shortest in each of their rows."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    ranks = (counts * len(counts) + np.arange(len(counts)))[rows.indices]
    lengths = np.diff(rows.indptr)
    least = np.repeat(np.minimum.reduceat(ranks, rows.indptr[:-1][lengths > 0]), lengths[lengths > 0])
    return np.asarray(np.bincount(rows.indices, ranks != least, len(counts)) == 0)


def _dense(rows: Floats, quadratic: Floats) -> Solve:
    if not rows.shape[1]:
        return lambda b: b
    triangle, failed = scipy.linalg.lapack.dpotrf(rows.T @ rows + quadratic)
    order = np.arange(rows.shape[1])
    if failed or triangle.diagonal().min(initial=1) < 1e-5:
        triangle, order = pivoted_triangle(rows, quadratic)
        order = order[np.abs(triangle.diagonal()) > DEPENDENT]
        triangle = triangle[: len(order), : len(order)]

    def solve(b: Floats) -> Floats:
        x = np.zeros(len(b))
        x[order] = scipy.linalg.cho_solve((triangle, False), b[order], check_finite=False)
        return x

    return solve


def pivoted_triangle(rows: Floats, quadratic: Floats) -> tuple[Floats, Indices]:
    """A square ``R`` and an order of the columns in which ``R⊤R = rows⊤rows + quadratic``."""
    size = rows.shape[1]
    values, vectors = np.linalg.eigh(quadratic) if quadratic.any() else (np.zeros(size), quadratic)
    roots = np.sqrt(np.where(values > DEPENDENT * values.max(), values, 0.0))
    stacked = np.vstack([rows, (vectors * roots).T])
    triangle, order = scipy.linalg.qr(stacked, mode="r", pivoting=True, check_finite=False)
    return triangle[:size], order


def _cheapest_cut(lengths: Floats) -> float:
    """The longest row to keep. Each fills its square; a border costs four times its own entries."""
    ranked = np.append(0.0, np.sort(lengths))
    bordering = np.arange(len(ranked))[::-1]
    fill = np.cumsum(ranked**2) + 4.0 * bordering**2 + 4 * (ranked.sum() - np.cumsum(ranked))
    return float(ranked[np.argmin(fill)])


def _sparse(rows: Sparse, quadratic: Sparse, patient: bool) -> Solve:
    """Long rows would fill the normal matrix, and border it instead."""
    from scipy.sparse.linalg import splu

    from ..problem.ordering import TooSlow, fill_reducing_order

    size, lengths = rows.shape[1], np.diff(rows.indptr).astype(float)
    long = lengths > min(10 * np.sqrt(size), _cheapest_cut(lengths))
    short, border = rows[np.flatnonzero(~long)], rows[np.flatnonzero(long)]
    if not patient and np.sum(np.diff(short.indptr) ** 2.0) > _AFFORDABLE:
        return np.copy
    normal = short.T @ short + quadratic + 1e-14 * sp.eye_array(size)
    whole = sp.csc_array(sp.block_array([[normal, border.T], [border, -sp.eye_array(border.shape[0])]]))
    try:
        order = fill_reducing_order(whole, patient)
        factors = splu(
            whole[order][:, order], "NATURAL", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )
    except (TooSlow, TooLargeError, RuntimeError):  # The last is SuperLU's word for a singular matrix.
        return np.copy
    back = np.argsort(order)[:size]
    return lambda b: np.asarray(factors.solve(np.append(b, np.zeros(border.shape[0]))[order])[back])
