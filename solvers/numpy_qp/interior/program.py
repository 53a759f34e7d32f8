"""A problem in the one form that the interior-point method works on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import Floats, Indices, compact
from pu_models.problem.arrays import concatenate

from .factored import Factored
from .presolve import Presolved
from .smooth import SmoothAtoms

Operator = Any  # a NumPy array, a SciPy sparse array or `Factored`: each has `@`, `.T` and `abs`


class Program:
    """``minimise constant + linear⊤x + ½x⊤·quadratic·x + ½Σ (Bx − target)ᵢ²/complianceᵢ``, and ``atoms``.

    ``lower`` and ``upper`` bound the *values* ``[x, Bx]``, where ``B`` is ``matrix``. A *tied* row has equal
    sides, its target, and asks for ``(Bx)ᵢ + complianceᵢ·yᵢ = targetᵢ``. With no compliance that is an
    equality. With some it is a row of a quadratic term, which is therefore never multiplied out.

    Every other finite side ``k`` has the slack ``sign[k]·(values[at[k]] − side[k])``. The first ``plain``
    slacks are ≥ 0, and the others lie in second-order cones. ``cones`` has their rows, with one cone in each
    line.

    The ``n`` variables end with one for each group of rows whose Hessian is ``diag(θ) − vv⊤``. It stays at 0,
    and keeps a step's equations sparse: that form is the least ``Σ θᵢ(zᵢ − vᵢξ/θᵢ)² + (1 − Σ vᵢ²/θᵢ)·ξ²``
    over ``ξ``. ``coupled`` lists those rows, and ``owners`` the variable of each.
    """

    def __init__(self, presolved: Presolved, matrix: Operator, quadratic: Operator) -> None:
        problem, variables = presolved.problem, presolved.variables
        self.declared, self.m = len(variables), len(presolved.rows)
        self.compliance, self.soft = presolved.compliance, np.flatnonzero(presolved.compliance)
        linear, self.constant = _linear_part(problem)
        fixed, shift = np.where(problem.lb == problem.ub, problem.lb, 0.0), np.zeros(self.m)
        if fixed.any():
            pull = problem.quadratic @ fixed
            self.constant += float(fixed @ (linear + pull / 2))
            linear = linear + pull
            shift = np.concatenate([[], *(part.matvec(fixed) for part in presolved.matrices)])[presolved.rows]
        lower, upper = presolved.lower - shift, presolved.upper - shift

        places = problem.split_rows(np.searchsorted(presolved.rows, np.arange(problem.n_rows)))  # type: ignore[arg-type]
        self.cones: list[Any] = [
            own.reshape(-1, g.width) for g, own in zip(problem.rows, places, strict=True) if g.cone and len(g)
        ]
        in_cones = concatenate([rows.ravel() for rows in self.cones]).astype(np.intp)
        groups = [(rows[:, 1:].ravel(), np.repeat(rows[:, 0], rows.shape[1] - 1)) for rows in self.cones]
        self.atoms, plain = None, self.compliance == 0
        if presolved.smooth:
            offset = concatenate([term.offset for term in presolved.smooth])
            rows = slice(self.m - len(offset), self.m)
            self.atoms = atoms = SmoothAtoms(presolved.smooth, rows, offset + shift[rows], *presolved.usage())
            groups.append((rows.start + atoms.coupled, rows.start + atoms.group[atoms.coupled]))
            plain[rows] = plain[np.diff(atoms.usage.indptr) > 0] = False
        self.coupled, leaders = (concatenate([own[k] for own in groups]).astype(np.intp) for k in (0, 1))
        distinct, owners = np.unique(leaders, return_inverse=True)
        self.n, self.owners, added = (
            self.declared + len(distinct),
            self.declared + owners,
            np.zeros(len(distinct)),
        )

        self.matrix, self.quadratic = _padded(matrix, self.m, self.n), _padded(quadratic, self.n, self.n)
        self.transpose, self.linear = self.matrix.T, np.append(linear[variables], added)

        # A row without a free variable is met, or not, already. Rounding error must not give it a multiplier.
        plain[in_cones] = False
        if (met := plain & (np.maximum(lower, -upper) <= 1e-9 * (1 + np.abs(shift)))).any():
            settled = met & (abs(self.matrix) @ np.ones(self.n) == 0)
            lower[settled] = upper[settled] = 0.0
        self.lower = np.concatenate([problem.lb[variables], added - np.inf, lower])
        self.upper = np.concatenate([problem.ub[variables], added + np.inf, upper])

        loose = self.lower != self.upper
        self.tied = np.flatnonzero(~loose[self.n :])
        self.target = self.lower[self.n + self.tied]
        loose[self.n + in_cones] = False
        below, above = (np.flatnonzero(loose & np.isfinite(side)) for side in (self.lower, self.upper))
        self.at, self.plain = np.concatenate([below, above, self.n + in_cones]), len(below) + len(above)
        self.sign = np.repeat([1.0, -1.0, 1.0], [len(below), len(above), len(in_cones)])
        self.side = np.where(self.sign > 0, self.lower[self.at], self.upper[self.at])

    @property
    def curved(self) -> bool:
        """Whether it is more than a QP."""
        return bool(self.atoms or self.cones)

    def values(self, x: Floats) -> Floats:
        """``[x, Bx]``."""
        return np.concatenate([x, self.matrix @ x])

    def gather(self, per_side: Floats) -> Floats:
        """For each value, the sum over its sides."""
        return sums(self.at, per_side, self.n + self.m)

    def in_cones(self, per_side: Floats) -> Iterator[Floats]:
        """Views of the cones' entries, in the shapes of ``cones``."""
        end = self.plain
        for rows in self.cones:
            yield per_side[end : (end := end + rows.size)].reshape(rows.shape)

    def objective(self, values: Floats) -> float:
        """The objective without the atoms, from `values`."""
        x, soft = values[: self.n], self.n + self.soft
        misfit = values[soft] - self.lower[soft]
        squares = misfit @ (misfit / self.compliance[self.soft])
        return float(self.constant + x @ (self.linear + self.quadratic @ x / 2) + squares / 2)

    def jacobian(self, gradient: Floats | None, tangents: Sequence[Floats], couplings: Floats) -> Operator:
        """The rows of a step: with the atoms' and the cones' tangents, and the columns ``−v/θ``."""
        shape = self.m, self.m
        mixing = sp.eye_array(self.m, format="csr")
        if self.atoms and gradient is not None and self.atoms.usage.nnz:
            mixing = mixing + self.atoms.chain(gradient)
        for rows, slopes in zip(self.cones, tangents, strict=True):
            tips = np.repeat(rows[:, 0], rows.shape[1] - 1)
            mixing = mixing + sp.csr_array((slopes.ravel(), (tips, rows[:, 1:].ravel())), shape)
        if mixing.nnz == self.m and not len(self.coupled):
            return self.matrix
        columns = sp.csr_array((couplings, (self.coupled, self.owners)), (self.m, self.n))
        if isinstance(self.matrix, Factored):
            return self.matrix.mixed(mixing, columns)
        return mixing @ self.matrix + columns

    def pattern(self) -> Operator:
        """A `jacobian` that has every entry that any has."""
        if not self.curved:
            return self.matrix

        def generic(size: int) -> Floats:
            return np.random.default_rng(0).uniform(0.5, 1, size)

        gradient = generic(len(self.atoms.offset)) if self.atoms else None
        return self.jacobian(
            gradient, [generic(rows[:, 1:].size) for rows in self.cones], generic(len(self.coupled))
        )


def sums(places: Indices, values: Floats, size: int) -> Floats:
    """For each of ``size`` places, the sum of the values that go there."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def _padded(matrix: Operator, height: int, width: int) -> Operator:
    if matrix.shape == (height, width):
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.pad(matrix, ((0, height - len(matrix)), (0, width - matrix.shape[1])))
    if isinstance(matrix, Factored):
        return Factored(matrix.bases, matrix.uses, _padded(matrix.rest, height, width), matrix.variables)
    matrix = matrix.copy()
    matrix.resize(height, width)
    return matrix


def _linear_part(problem: Problem) -> tuple[Floats, float]:
    """The objective's slope and constant, without the squares of its terms and without its smooth atoms."""
    linear, constant = problem.linear, problem.constant
    for term in problem.terms:
        _, b, c = term.loss.polynomial or (0, 0, 0)
        if b:
            linear = linear + term.matrix.rmatvec(b * compact(term.weights))
        if b or c:
            constant += float(term.weights @ (b * term.offset + c))
    return linear, constant
