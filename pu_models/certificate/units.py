"""The sizes of the variables and of the objective, against which an error is called small."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..problem import Block, DataBlock, Floats, Mask, Matrix, Ones, PerRow, Problem, SparseData, Term, compact
from ..problem.arrays import pick
from ..problem.atoms import SumSquares
from ..problem.atoms.checks import is_homogeneous

EPSILON = float(np.finfo(np.float64).eps)
NO_SIDE = 1e19
"""Users and solvers write such numbers for a side that is missing."""

_LARGE = 2**19  # entries of a block, above which a sum of absolute values is estimated from a sample of rows
_NOISE = 1e-11  # a move so small is taken to come from rounding error in the sides
_FARTHEST = 1e10  # a size beyond which rounding is allowed for only if the data is that large too


class Units:
    """The scales of a problem at ``x``.

    Attributes
    ----------
    natural
        The move of each variable that its rows and atoms ask for: the least-squares solution, column by
        column, of ``|A|·natural = |sides|``. It does not depend on ``x``.
    sizes, lengths
        ``max(|x|, natural)``; and the least of that, 1 and the width of the variable's box. A distant origin
        cannot lengthen the second, and small units shorten it.
    magnitudes
        ``|x|``, which sets the rounding error. A diverging iterate does not excuse its own errors.
    """

    def __init__(self, problem: Problem, x: Floats) -> None:
        self._problem, self._x, self.natural = problem, x, _natural(problem)
        self.magnitudes = np.abs(x)
        self.sizes = np.maximum(self.magnitudes, self.natural)
        self.lengths = np.minimum(self.sizes, np.where(problem.lb < problem.ub, problem.ub - problem.lb, 1.0))
        np.minimum(self.lengths, 1.0, out=self.lengths)
        if self.magnitudes.max(initial=0) > _FARTHEST:
            data = np.maximum(self.natural, finite_size(problem.lb, problem.ub)).max()
            np.minimum(self.magnitudes, max(_FARTHEST, 10 * data), out=self.magnitudes)

    def objective_size(self, objective: float) -> float:
        """The objective's absolute value, to which a constant does not add.

        Near zero, it is a hundredth of what the parts amount to at the origin or over one length, up to 1.
        """
        problem, fixed = self._problem, self._problem.lb == self._problem.ub
        varying = objective - problem.constant - float(problem.linear[fixed] @ self._x[fixed])
        size = min(abs(objective), abs(varying))
        if size >= 1 or size >= (floor := self._floor(self.lengths)):
            return size
        if 30 * size < floor and problem.rows and problem.linear.any():  # It costs passes over the data.
            implied = np.where(problem.linear != 0, np.maximum(self._implied(), self.magnitudes), np.inf)
            floor = min(floor, self._floor(np.minimum(self.lengths, implied)))
        return max(size, floor)

    @np.errstate(all="ignore")
    def _implied(self) -> Floats:
        """What the rest of its rows asks of each variable, as of one that bounds a cost in tiny units."""
        sizes, (asked, squares) = self.sizes.copy(), np.zeros((2, len(self.sizes)))
        for node in self._problem.nodes:
            sizes[node.columns] = self.magnitudes[node.columns] + _amount(node, sizes) / len(node.columns)
        for group in self._problem.rows:
            if group.function is None and group.matrix.in_memory:
                terms = group.matrix.abs_matvec(sizes) + finite_size(group.lower, group.upper)
                asked += group.matrix.abs_rmatvec(terms)
                squares += _column_sizes(group.matrix)[1]
        implied = asked / squares - sizes
        return np.where(implied > 100 * EPSILON * sizes, implied, np.inf)

    def _floor(self, lengths: Floats) -> float:
        problem, steps = self._problem, lengths * (self._problem.lb < self._problem.ub)
        amount = float((np.abs(problem.linear) + problem.ridge * steps) @ steps)
        for term in problem.terms:
            amount += 0.0 if amount >= 100 else _amount(term, steps)
        if problem.function is not None:
            probe = np.clip(self._x + _signs(len(steps)) * steps, problem.lb, problem.ub)
            amount += abs(problem.function.value(probe) - problem.function.value(self._x))
        # Atoms that are flat there, as a hinge can be, count with the first longer steps that they feel.
        farther = (sum(_amount(term, 4.0**k * steps) for term in problem.terms) for k in range(1, 32))
        amount = amount or next(filter(None, farther), 0.0)
        return max(amount / 100, 1e-300) if amount < 100 else 1.0


def _amount(term: Term, steps: Floats) -> float:
    offsets = np.atleast_1d(compact(term.offset)) if term.loss.entrywise else term.grouped(term.offset)
    if at_origin := float(np.abs(term.loss.value(offsets)).mean() * np.abs(term.weights).sum()):
        return at_origin
    steps = _signs(len(steps)) * steps
    return abs(term.value(steps)) + abs(term.value(-steps))


def _signs(size: int) -> Floats:
    """Fixed factors of either sign, which no difference of variables cancels."""
    return np.cos(np.arange(1.0, size + 1) ** 2)


def _natural(problem: Problem) -> Floats:
    """Where a column meets no side or offset, the move that changes its rows by one."""
    if (known := vars(problem).get("_natural")) is not None:
        return np.asarray(known)
    asked, unit, squares = np.zeros((3, problem.n_variables))
    for part in problem.parts:
        sides = finite_size(*((part.offset,) * 2 if isinstance(part, Term) else (part.lower, part.upper)))
        matrix, rows = _sample(part.matrix)
        for piece, own in ((matrix, pick(sides, rows)), (without_large_blocks(part.matrix), sides)):
            if piece.blocks:
                sums = _column_sizes(piece)
                unit, squares = unit + sums[0], squares + sums[1]
                asked += own * sums[0] if np.ndim(own) == 0 else piece.abs_rmatvec(own)
    asked = np.divide(asked, squares, out=np.zeros(len(unit)), where=squares > 0)
    unit = np.divide(unit, squares, out=np.ones(len(unit)), where=squares > 0)
    for node in reversed(problem.nodes):  # A small limit on a norm is a side for its argument.
        squared, radii = isinstance(node.loss, SumSquares), asked[node.columns]
        if 0 < radii.max() < 1 and (squared or is_homogeneous(node.loss)) and node.matrix.in_memory:
            passed = column_sums(node.matrix, np.repeat(np.sqrt(radii) if squared else radii, node.width))
            new = np.flatnonzero(passed * (asked == 0))
            asked[new] = np.minimum(passed[new] / _column_sizes(node.matrix)[1][new], unit[new])
    natural = np.where(asked > _NOISE, asked, unit)
    vars(problem)["_natural"] = natural
    return natural


def _sample(matrix: Matrix) -> tuple[Matrix, slice]:
    """The first rows of the large blocks."""
    large = tuple(filter(is_large, matrix.blocks))
    rows = slice(0, min(map(_sample_size, large), default=0))
    return Matrix(matrix.shape, large).take(rows), rows


def _column_sizes(matrix: Matrix) -> tuple[Floats, Floats]:
    """The sums of each column's absolute values and squares. They are kept for a model's next solve."""
    if "_column_sizes" not in vars(matrix):
        vars(matrix)["_column_sizes"] = matrix.abs_rmatvec(np.ones(matrix.shape[0])), matrix.gram_diagonal()
    return vars(matrix)["_column_sizes"]  # type: ignore[no-any-return]


def movable(problem: Problem) -> Mask:
    """The variables that are neither fixed nor the value of a node."""
    free = problem.lb < problem.ub
    for node in problem.nodes:
        free[node.columns] = False
    return free


def row_sums(matrix: Matrix, sizes: Floats) -> Floats:
    """``|A|·sizes``, block by block, without a pass over one whose sizes are zero."""
    blocks = (block for block in matrix.blocks if sizes[block.columns].any())
    return sum((block.matvec(sizes[block.columns], np.abs) for block in blocks), np.zeros(matrix.shape[0]))


def column_sums(matrix: Matrix, sizes: Floats) -> Floats:
    """``|A|⊤·sizes``, block by block. A large block's part is estimated from a sample of its rows."""
    if not any(map(is_large, matrix.blocks)):
        return matrix.abs_rmatvec(sizes)
    sums, used = np.zeros(matrix.shape[1]), np.flatnonzero(sizes)
    for block in matrix.blocks if len(used) else ():
        if not is_large(block):
            sums[block.columns] += block.rmatvec(sizes, np.abs)
            continue
        remote = isinstance(block, DataBlock) and not block.data.in_memory  # Its first chunk will do.
        rows = used[:: 1 if remote else max(len(used) // _sample_size(block), 1)][: 2 * _sample_size(block)]
        sample = block.take(rows).rmatvec(sizes[rows], np.abs)
        sums[block.columns] += sample * (sizes.sum() / sizes[rows].sum())
    return sums


def without_large_blocks(matrix: Matrix) -> Matrix:
    """The part of a matrix over whose absolute values a pass is cheap."""
    small = tuple(block for block in matrix.blocks if not is_large(block))
    return matrix if len(small) == len(matrix.blocks) else replace(matrix, blocks=small)


def is_large(block: Block) -> bool:
    """A sparse array never is: any of its columns may have its only entry in the last row."""
    if not isinstance(block, DataBlock) or isinstance(block.data, Ones | SparseData):
        return False
    return not block.data.in_memory or block.data.shape[0] * block.data.shape[1] > _LARGE


def _sample_size(block: Block) -> int:
    return max(_LARGE // (4 * len(block.columns)), 8)


def finite_size(lower: Floats, upper: Floats) -> PerRow:
    """The larger absolute value of each pair of sides, of those that are there."""
    low, up = (np.where(np.abs(side) < NO_SIDE, np.abs(side), 0.0) for side in map(compact, (lower, upper)))
    return compact(np.maximum(low, up))
