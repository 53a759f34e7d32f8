"""The lengths that a violation, a slack or the distance to a kink is measured in.

A variable's unit is the least of 1, the width of its box and its size. A distant origin therefore cannot
lengthen it, and small units shorten it. A variable near zero takes its size from the rows that it is in.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..problem import (
    Atom,
    DataBlock,
    DiagonalBlock,
    Floats,
    Matrix,
    Ones,
    PerRow,
    Problem,
    Rows,
    SparseData,
    compact,
    spread,
)
from ..problem.arrays import as_run, pick
from ..problem.operators.data import slabs

EPSILON = float(np.finfo(np.float64).eps)

_LARGE = 10**6  # entries of a block, above which a pass over |A| is worth avoiding
_SHORTEST = 1e-9  # of the longest unit, for a variable that is zero like all its neighbours
_FARTHEST = 1e10  # a size beyond which rounding is allowed for only if the data is that large too


class Units:
    """``sizes`` has each variable's scale, ``lengths`` its unit, and ``magnitudes`` sets its rounding error.

    If ``quick``, all that this class gives is a lower bound that needs no pass over a large array. Residuals
    are then upper bounds, so a quick pass is a pass.
    """

    def __init__(self, problem: Problem, x: Floats, *, quick: bool) -> None:
        self.quick = quick
        self.spared = quick and any(
            _is_large(block) for part in problem.parts for block in part.matrix.blocks
        )
        self.sizes = sizes = _least_sizes(problem, x) if quick else _sizes(problem, x)
        self.lengths = np.minimum(sizes, np.where(problem.lb < problem.ub, problem.ub - problem.lb, 1.0))
        np.minimum(self.lengths, 1.0, out=self.lengths)
        self.magnitudes = np.abs(x)
        if self.magnitudes.max(initial=0) > _FARTHEST:  # A runaway point must not excuse its own errors.
            np.minimum(self.magnitudes, max(_FARTHEST, 10 * _data_sizes(problem).max()), out=self.magnitudes)
        self._problem, self._x = problem, x
        for node in problem.nodes:
            product = node.matrix.matvec(x)
            slopes = np.abs(node.loss.derivative(node.arguments(x)))
            lengths, magnitudes = self.of_rows(node.matrix, product)
            for own, entries in (
                (self.lengths, lengths),
                (self.magnitudes, magnitudes + np.abs(node.offset)),
            ):
                passed = np.nan_to_num(slopes * node.grouped(entries)).reshape(len(node.columns), -1)
                own[node.columns] = np.maximum(own[node.columns], passed.sum(axis=1))
            self.lengths[node.columns] = np.minimum(self.lengths[node.columns], 1.0)

    def adrift(self) -> Floats:
        """By how much each variable is larger than anything in the data would make it."""
        return np.maximum(np.abs(self._x) - 10 * float(_data_sizes(self._problem).max()), 0.0)

    def of_rows(self, matrix: Matrix, product: Floats) -> tuple[Floats, Floats]:
        """Each row's unit ``min(1, |A|·lengths)`` and its magnitude ``|A||x|``. ``product`` is ``Ax``."""
        cheap = self._cheap(matrix)
        lengths, magnitudes = cheap.abs_matvec(self.lengths), cheap.abs_matvec(self.magnitudes)
        if cheap is not matrix:
            used = as_run(matrix.columns)
            stretch = np.fmax.reduce(np.abs(self._x[used]) / self.lengths[used], initial=1.0)
            np.maximum(lengths, np.abs(product) / stretch, out=lengths)
        return np.minimum(lengths, 1.0, out=lengths), magnitudes

    def column_sums(self, matrix: Matrix, sizes: PerRow) -> Floats:
        """``|A|⊤·sizes``. If quick, only the first rows of a large array count."""
        cheap = self._cheap(matrix)
        sums = cheap.abs_rmatvec(sizes)
        if cheap is not matrix and matrix.in_memory:
            large = replace(matrix, blocks=tuple(b for b in matrix.blocks if b not in cheap.blocks))
            rows = next(slabs((matrix.shape[0], 2 * len(large.columns))))
            sums += large.take(rows).abs_rmatvec(pick(sizes, rows))
        return sums

    def _cheap(self, matrix: Matrix) -> Matrix:
        """If quick, the matrix with its large arrays set to zero."""
        small = tuple(block for block in matrix.blocks if not (self.quick and _is_large(block)))
        whole = len(small) == len(matrix.blocks) or not matrix.entries_are_products
        return matrix if whole else Matrix(matrix.shape, small)


def _is_large(block: object) -> bool:
    """A sparse array never is: any of its columns may have its only entry in the last row."""
    if not isinstance(block, DataBlock) or isinstance(block.data, Ones | SparseData):
        return False
    return not block.data.in_memory or block.data.shape[0] * block.data.shape[1] > _LARGE


def _sizes(problem: Problem, x: Floats) -> Floats:
    """``|x|``, raised to what each variable's bounds and rows suggest. If the data has no size, it is 1."""
    if not _data_sizes(problem).any():
        return np.ones(len(x))
    sizes = np.maximum(np.abs(x), _own_sizes(problem))
    parts = _sides(problem)
    weights = sum((matrix.gram_diagonal() for matrix, _ in parts), np.zeros(len(x)))
    for _ in range(2 if parts else 0):  # each round reaches one row further
        sums = sum(matrix.abs_rmatvec(matrix.abs_matvec(sizes) + sides) for matrix, sides in parts)
        sizes = np.fmax(sizes, np.divide(sums, weights, out=np.zeros(len(x)), where=weights > 0))
    return np.maximum(sizes, _SHORTEST * min(sizes.max(initial=0), 1.0))


def _least_sizes(problem: Problem, x: Floats) -> Floats:
    """A lower bound on `_sizes` that reads no table: a slack is as large as the sides of its rows."""
    sums, weights = np.zeros((2, len(x)))
    for part in problem.parts:
        for block in part.matrix.blocks:
            if isinstance(block, DiagonalBlock) and isinstance(part, Rows):
                sums[block.columns] += np.abs(block.scale) * _finite_size(part.lower, part.upper)
                weights[block.columns] += block.scale**2
            elif part.matrix.shape[0] == 1:  # as a budget on the slacks is
                weights[block.columns] += block.rmatvec(1.0, np.square)
            else:
                weights[block.columns] = np.inf
    return np.fmax(np.abs(x), sums / weights)


def _own_sizes(problem: Problem) -> Floats:
    """The size of each variable's bounds, or of the point that its square is centred on."""
    curvature = problem.ridge
    centres = np.divide(problem.linear, curvature, out=np.zeros(len(curvature)), where=curvature > 0)
    return np.asarray(np.maximum(_finite_size(problem.lb, problem.ub), np.abs(centres)))


def _sides(problem: Problem) -> list[tuple[Matrix, PerRow]]:
    """The matrices for which a vector over the rows is affordable, with the sizes of sides and offsets."""
    rows = [(group.matrix, _finite_size(group.lower, group.upper)) for group in problem.rows]
    atoms = [(term.matrix, np.abs(term.offset)) for term in problem.atoms if term.matrix.in_memory]
    return [*rows, *atoms]


def _data_sizes(problem: Problem) -> Floats:
    """The largest length in each part of the data. An atom that bends has 1, and so has a function."""
    sizes = [_own_sizes(problem), *(_finite_size(group.lower, group.upper) for group in problem.rows)]
    sizes += [np.abs(compact(term.offset)) for term in problem.atoms]
    bends = "nonlinear" in problem.needs or not all(_is_sizeless(term.loss) for term in problem.atoms)
    return np.array([float(bends), *(np.max(part, initial=0.0) for part in sizes)])


def _is_sizeless(atom: Atom) -> bool:
    """Whether it looks the same in any unit, as a square, a norm and a kink at zero do."""
    at_zero = bool(atom.kinks) and not any(np.any(kink.position) for kink in atom.kinks)
    return atom.polynomial is not None or atom.horizon is atom or at_zero


def _finite_size(lower: Floats, upper: Floats) -> Floats:
    ends = (np.where(np.isfinite(side), np.abs(side), 0.0) for side in (compact(lower), compact(upper)))
    return spread(np.maximum(*ends), len(lower))
