"""The test that every answer must pass. It shares no code with any backend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..problem import DataBlock, Floats, Matrix, Ones, PerRow, PiecewiseLinear, Problem, Term, compact
from ..problem.arrays import concatenate
from ..problem.operators.products import products, transposed_sum

Slopes: TypeAlias = dict[Term, Floats]
"""For a piecewise-linear term, a slope for each row: the multipliers of its epigraph rows, summed."""

_LARGE = 10**6  # entries of a block, above which a pass over |A| is worth avoiding
_ROUNDING = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Certificate:
    """How far a point and its multipliers are from the optimality conditions, in relative terms.

    Attributes
    ----------
    ok : bool
        Whether all three residuals are within the tolerance.
    primal : float
        The largest violation of a row or bound, over the size of that row's terms.
    dual : float
        The largest entry of ``z = ∇f − A⊤y`` that no nearby bound explains, over the size of its terms.
    gap : float
        An estimate of how much lower the objective could be, over the size of the objective.
    worst : str
        The row or variable that adds most to the largest residual.
    """

    ok: bool
    primal: float
    dual: float
    gap: float
    worst: str


def rejected(worst: str = "") -> Certificate:
    """The certificate of an answer that cannot be evaluated."""
    return Certificate(False, np.inf, np.inf, np.inf, worst)


def largest_residual(certificate: Certificate) -> float:
    """The least tolerance at which the certificate would pass."""
    return max(certificate.primal, certificate.dual, certificate.gap)


@dataclass(frozen=True, eq=False)
class Verdict:
    """A certificate, with the objective and the multipliers that it was computed from."""

    certificate: Certificate
    objective: float
    y: Floats
    z: Floats


def judge(problem: Problem, x: Floats, y: Floats, tol: float, slopes: Slopes | None = None) -> Verdict:
    """Certify ``x`` and ``y``. A piecewise-linear term without ``slopes`` gives its slope at ``x``."""
    for values, name in ((x, problem.variable_name), (y, problem.row_name)):
        if not np.isfinite(values).all():
            worst = name(int(np.argmin(np.isfinite(values))))
            return Verdict(rejected(worst), np.nan, y, np.full(len(x), np.nan))
    with np.errstate(all="ignore"):  # An overflow ends as a residual that is not finite, and fails.
        # Leaving large blocks out of a scale can only make a residual larger, so a pass then is a pass.
        verdict = _Point(problem, x, y, slopes or {}, quick=True).verdict(tol)
        if not verdict.certificate.ok and _has_large_blocks(problem):
            verdict = _Point(problem, x, y, slopes or {}, quick=False).verdict(tol)
    return verdict


class _Point:
    """The sums that the residuals are made of, at one point."""

    def __init__(self, problem: Problem, x: Floats, y: Floats, slopes: Slopes, *, quick: bool) -> None:
        self.problem, self.x, self.quick = problem, x, quick
        pull = problem.quadratic @ x
        self.objective = problem.constant + float(x @ (problem.linear + pull / 2))
        self.z = problem.linear + pull  # ∇f − A⊤y
        self.terms = np.abs(problem.linear) + abs(problem.quadratic) @ np.abs(x)  # z's absolute terms
        self.curvature = np.abs(problem.quadratic.diagonal())  # the Hessian's diagonal
        self.unit = float(np.abs(problem.linear).sum())  # the objective's change over a unit step
        self.constant = problem.constant + float(problem.linear @ np.where(problem.lb == problem.ub, x, 0))
        self.kink_gaps: list[tuple[float, str]] = []

        flat = self.curvature == 0
        for term in problem.terms:
            if isinstance(term.loss, PiecewiseLinear):
                self._add_piecewise(term, term.loss, slopes.get(term))
            else:
                value, gradient, sizes, curvature = term.sum_over_rows(_smooth_sums, x, quick, flat)
                self._add_loss(value, gradient, sizes)
                self.curvature += curvature
        if (function := problem.function) is not None:
            gradient = np.zeros(len(x))
            gradient[function.columns] = function.gradient(x)
            self._add_loss(function.value(x), gradient, np.abs(gradient))
            self.curvature[function.columns] += np.abs(function.hessian(x).diagonal())
        self.unit += float(self.curvature.sum())

        self._add_rows(y)

    def _add_loss(self, value: float, gradient: Floats, sizes: Floats) -> None:
        self.objective += value
        self.z += gradient
        self.terms += sizes
        self.unit += float(sizes.sum())

    def _add_piecewise(self, term: Term, loss: PiecewiseLinear, slopes: Floats | None) -> None:
        arguments = term.arguments(self.x)
        values = loss.value(arguments)
        if slopes is None:
            slopes = loss.derivative(arguments)
        slopes = np.clip(slopes, loss.slopes.min(), loss.slopes.max())
        # How far the loss is above its tangent of that slope: the epigraph rows' Σ|y|·s.
        excess = np.abs(values - slopes * arguments + loss.conjugate(slopes))
        self.kink_gaps.append((float(np.abs(term.weights) @ excess), term.name))
        forces = term.weights * slopes
        gradient = term.matrix.rmatvec(forces)
        self._add_loss(
            float(term.weights @ values), gradient, _sizes(term.matrix, forces, gradient, self.quick)
        )

    def _add_rows(self, y: Floats) -> None:
        """Add the rows to ``z``, and note their multipliers, relative violations and ``|y|·s``."""
        groups, x = self.problem.rows, self.x
        jacobians = [group.jacobian(x) for group in groups]
        ys, violations, gaps, sizes = [], [], [], np.zeros(len(x))
        bodies = products([group.matrix for group in groups], x)
        parts = zip(groups, jacobians, bodies, self.problem.split_rows(y), strict=True)
        for group, jacobian, values, y in parts:
            if group.function is not None:
                values += group.function.value(x)
            lower, upper = compact(group.lower), compact(group.upper)
            ys.append(y := np.where(np.where(y > 0, lower == -np.inf, upper == np.inf), 0.0, y))
            gaps.append(np.abs(y * np.where(y == 0, 0.0, values - np.where(y > 0, lower, upper))))
            violations.append(self._violations(jacobian, lower, values, upper))
            if y.any():
                sizes += (_without_large_blocks(jacobian) if self.quick else jacobian).abs_rmatvec(np.abs(y))
        pull = transposed_sum(jacobians, ys, len(x))
        self.z -= pull
        self.terms += np.maximum(sizes, np.abs(pull))
        self.y, self.violations, self.row_gaps = concatenate(ys), concatenate(violations), concatenate(gaps)

    def _violations(self, jacobian: Matrix, lower: PerRow, values: Floats, upper: PerRow) -> Floats:
        violations: Floats = np.maximum(np.maximum(lower - values, values - upper), 0.0)
        if violations.any():
            matrix = _without_large_blocks(jacobian) if self.quick else jacobian
            scale = matrix.abs_matvec(np.abs(self.x)) + np.minimum(1, matrix.abs_matvec(np.ones(len(self.x))))
            if matrix is jacobian:
                scale[scale == 0] = 1
            else:
                np.maximum(scale, np.abs(values), out=scale)
            np.divide(violations, scale, out=violations, where=violations != 0)
        return violations

    def verdict(self, tol: float) -> Verdict:
        """The three residuals."""
        problem, x = self.problem, self.x
        # z is a difference from the linear cost, and cannot be known beyond that cost's last digits.
        # Only the problem's data enters this allowance: a backend cannot widen it by a huge x or y.
        size = np.maximum(np.abs(self.z) - _ROUNDING * np.abs(problem.linear), 0.0)
        scale = max(min(abs(self.objective), abs(self.objective - self.constant)), min(1.0, self.unit or 1.0))
        reach = 1 + np.abs(x)
        room = np.abs(np.where(self.z > 0, x - problem.lb, problem.ub - x))  # to the bound that z points at
        outside = np.maximum(np.maximum(problem.lb - x, x - problem.ub), 0.0) / reach
        unexplained = np.where(room > reach, size / (self.terms + scale / 1000), 0.0)
        newton = np.divide(size, self.curvature, out=np.zeros(len(x)), where=self.curvature > 0)
        gaps = size * np.minimum(room, np.maximum(reach, newton))

        primal = _finite(np.maximum(self.violations.max(initial=0), outside.max(initial=0)))
        dual = _finite(unexplained.max(initial=0) + 0 * size.sum())
        gap = _finite((self.row_gaps.sum() + gaps.sum() + sum(gap for gap, _ in self.kink_gaps)) / scale)
        if not np.isfinite(self.objective + self.terms.sum()):
            gap = np.inf
        if primal >= max(dual, gap):
            worst = self._worst(self.violations, outside, [])
        elif dual >= gap:
            worst = self._worst(np.zeros(0), unexplained, [])
        else:
            worst = self._worst(self.row_gaps, gaps, self.kink_gaps)
        certificate = Certificate(max(primal, dual, gap) <= tol, primal, dual, gap, worst)
        return Verdict(certificate, self.objective, self.y, self.z)

    def _worst(self, by_row: Floats, by_variable: Floats, others: list[tuple[float, str]]) -> str:
        candidates = list(others)
        for values, name in ((by_row, self.problem.row_name), (by_variable, self.problem.variable_name)):
            if len(values):
                place = int(np.argmax(values))
                candidates.append((_finite(values[place]), name(place)))
        return max(candidates, key=lambda candidate: candidate[0], default=(0, ""))[1]


def _smooth_sums(term: Term, x: Floats, quick: bool, flat: Floats) -> tuple[float, Floats, Floats, Floats]:
    """A term's value, gradient, absolute gradient terms and Hessian diagonal."""
    arguments = term.arguments(x)
    forces = term.weights * term.loss.derivative(arguments)
    gradient = term.matrix.rmatvec(forces)
    # Less curvature is the cautious side, but none at all is not.
    curved = _without_large_blocks(term.matrix, unless=flat) if quick else term.matrix
    return (
        float(np.sum(term.weights * term.loss.value(arguments))),
        gradient,
        _sizes(term.matrix, forces, gradient, quick),
        np.abs(curved.gram_diagonal(term.curvatures(arguments))),
    )


def _sizes(matrix: Matrix, y: Floats, product: Floats, quick: bool) -> Floats:
    """``|A|⊤|y|``, or a lower bound on it. ``product`` is ``A⊤y``."""
    return np.maximum(
        (_without_large_blocks(matrix) if quick else matrix).abs_rmatvec(np.abs(y)), np.abs(product)
    )


def _is_large(block: object) -> bool:
    if not isinstance(block, DataBlock) or isinstance(block.data, Ones):
        return False
    return not block.data.in_memory or block.data.shape[0] * block.data.shape[1] > _LARGE


def _has_large_blocks(problem: Problem) -> bool:
    matrices = [term.matrix for term in problem.terms] + [group.matrix for group in problem.rows]
    return not problem.in_memory or any(_is_large(block) for matrix in matrices for block in matrix.blocks)


def _without_large_blocks(matrix: Matrix, unless: Floats | None = None) -> Matrix:
    """The matrix with some entries set to zero. A block stays if ``unless`` marks one of its columns."""
    kept = tuple(
        b for b in matrix.blocks if not _is_large(b) or (unless is not None and unless[b.columns].any())
    )
    if len(kept) == len(matrix.blocks) or not matrix.entries_are_products:
        return matrix
    return Matrix(matrix.shape, kept)


def _finite(residual: float) -> float:
    return float(residual) if np.isfinite(residual) else np.inf
