"""The optimality conditions of a solved problem, linearised on the face of the optimum.

    H·p + Σ M⊤f = b        f = J(f + ρ·(M·p + e))   for each part with held entries

``p`` is the change of the variables, and ``f`` that of the held slopes, times their weights. ``H`` is the
Lagrangian's Hessian, with each node moving along its slopes. The system is symmetric but for the scale of its
rows, so the one solver serves forward and reverse differentiation. It is GMRES, preconditioned by a step of
the augmented Lagrangian method.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..certificate import Verdict
from ..certificate.feasibility import through_nodes
from ..certificate.least_squares import Solve, factorised, weighted_rows
from ..certificate.parts import Interval, Part
from ..certificate.units import is_large, movable, row_sums
from ..problem import DiagonalBlock, Floats, Matrix, Node, Problem, Sparse, Term, spread
from ..problem.arrays import concatenate
from .face import Face, NoDerivative, face_of

_AIM, _SOLVED = 1e-10, 1e-6  # of the right-hand side: the residual that is sought, and the one that will do
_NEGLIGIBLE = 1e-5  # of a change of the same kind: what counts as none
_GRAM = 2000  # columns of a large array, up to which its Gram matrix stands for it in the preconditioner


class Move(NamedTuple):
    """A change of all the variables, and of each part's arguments, weighted slopes and weights."""

    x: Floats
    arguments: list[Floats]
    weighted: list[Floats]
    weights: list[Floats | None]


class Change(NamedTuple):
    """What other numbers do at the same point: to the gradient, to each part's arguments, and to nodes."""

    z: Floats
    arguments: list[Floats]
    values: Floats


class Linearisation:
    """About the point of a verdict. ``faces`` has those of its Lagrangian's parts, then of the bounds."""

    def __init__(self, verdict: Verdict) -> None:
        self.problem, self.x, point = verdict.problem, verdict.x, verdict.point.gathered()
        self.sizes = sizes = through_nodes(point, verdict.units.sizes)
        share = verdict.size / len(sizes) / sizes  # of the objective, as a gradient
        self._terms = point.terms + np.abs(self.problem.linear) + self.problem.ridge * sizes + 1e-6 * share
        for part in point.nodes:  # A node's weight matters as far as it reaches the variables.
            reach = row_sums(part.term.matrix, 1 / self._terms).reshape(len(part.columns), -1).max(axis=1)
            slopes = np.abs(part.term.loss.derivative(part.inside)).reshape(len(reach), -1).max(axis=1)
            reach = np.where(
                reach > 0, reach * np.where(slopes > 0, slopes, 1.0), 1 / self._terms[part.columns]
            )
            self._terms[part.columns] = 1 / reach
        self.faces: list[Face] = []
        self._free = np.ones(len(sizes), dtype=bool)
        for node in self.problem.nodes:
            self._free[node.columns] = False
        self._usual = [sizes[self._free]]  # of the unknowns

        def on_face(part: Part, _: Floats) -> Part:
            matrix = part.term.matrix
            lengths = row_sums(matrix, sizes) + np.abs(part.term.offset)
            lengths[lengths == 0] = 1.0
            if isinstance(part.term, Node):  # What is left of a weight that has been taken away is none.
                real = np.abs(part.term.weights) > 1e-12 * self._terms[part.columns]
                part = replace(part, term=replace(part.term, weights=part.term.weights * real))
            shares = 1 if part.term.loss.smooth else row_sums(matrix, 1 / self._terms)
            usual = np.where(shares > 0, 1 / shares, 1 / lengths)
            gap = abs(verdict.point.gap) / verdict.size
            self.faces.append(face := face_of(part, lengths, usual, verdict.residual, gap))
            self._usual.append(usual[face.held] if face.source is None else face.rho * lengths[face.held])
            return face.part

        self.point = point = point.changed(on_face)
        identity = Matrix((len(sizes), len(sizes)), (DiagonalBlock(np.arange(len(sizes))),))
        bounds = Term(
            Interval(self.problem.lb, self.problem.ub),
            identity,
            spread(0.0, len(sizes)),
            np.ones(len(sizes)),
            "a bound",
        )
        on_face(Part.at(bounds, self.x, -point.z), point.z)
        self._ends = np.cumsum([self._free.sum(), *(len(face.rho) for face in self.faces)])
        self._units = concatenate(
            [(self._terms + share)[self._free], *(face.rho * face.lengths[face.held] for face in self.faces)]
        )

    def moved_by(self, change: Change) -> Move:
        """The first-order change of the solution."""
        unknowns, error = self._solve(-self._apply(np.zeros(self._ends[-1]), change)[0])
        if not error <= _SOLVED:
            raise NoDerivative("the solution is not unique, or its active constraints depend on each other")
        return self._apply(unknowns, change)[1]

    def adjoint(self, gradient: Floats) -> Move:
        """The move under a further cost ``gradient⊤x``. By symmetry, it prices any change of the numbers."""
        nothing = [np.zeros(len(face.held)) for face in self.faces]
        return self.moved_by(Change(gradient, nothing, np.zeros(len(gradient))))

    @cached_property
    def ambiguity(self) -> tuple[Move, Move]:
        """A random move, and its part that changes nothing, as where the point or a slope is not unique."""
        unknowns = np.random.default_rng(0).normal(size=self._ends[-1]) * np.concatenate(self._usual)
        residual, drawn = self._apply(unknowns)
        found, error = self._solve(residual)
        residual, idle = self._apply(unknowns - found)
        if error > _AIM:  # What is left may be only the error of that solve.
            idle = self._apply(unknowns - found - self._solve(residual)[0])[1]
        return drawn, idle

    @cached_property
    def is_unique(self) -> bool:
        """Whether only one point, with only one set of multipliers, meets the linearised conditions."""
        drawn, idle = self.ambiguity
        pairs = [(drawn.x / self.sizes, idle.x / self.sizes)]
        pairs += [
            (a[f.held], b[f.held]) for f, a, b in zip(self.faces, drawn.weighted, idle.weighted, strict=True)
        ]
        return all(np.abs(b).max(initial=0) <= _SOLVED * np.abs(a).max(initial=0) for a, b in pairs)

    def require_regular(self, move: Move) -> None:
        """Raise if the move would differ on the other side of a weak kink, or with other multipliers."""
        drawn, idle = self.ambiguity
        scale = max(
            np.max(np.abs(own) / face.lengths, initial=0)
            for face, own in zip(self.faces, move.arguments, strict=True)
        )
        for face, own, seen in zip(self.faces, move.arguments, drawn.weights, strict=True):
            term = face.part.term
            counts = np.repeat((term.weights != 0) | (seen is not None and seen != 0), term.width)
            if np.any(moved := face.weak & counts & (np.abs(own) > _NEGLIGIBLE * scale * face.lengths)):
                name = (
                    self.problem.variable_name(int(moved.argmax())) if face is self.faces[-1] else term.name
                )
                raise NoDerivative(f"'{name}' is on a bound, a side or a kink that does not hold it")
            if (missed := face.unsettled * own).any():
                pulls = [
                    f.part.term.matrix.rmatvec(v) for f, v in zip(self.faces, move.weighted, strict=True)
                ]
                largest = np.abs([self._hessian @ move.x, *pulls] / self._terms).max()
                if np.abs(term.matrix.rmatvec(missed) / self._terms).max() > 0.1 * largest:
                    raise NoDerivative(f"the curvature of '{term.name}' vanishes")
        if self.is_unique:
            return
        bent, usual = (self._bending(move, each.weights) for each in (idle, drawn))
        if np.abs(bent / self._terms).max() > _NEGLIGIBLE * np.abs(usual / self._terms).max():
            raise NoDerivative("curved constraints that are active together have no unique multipliers")

    def _bending(self, move: Move, weights: Sequence[Floats | None]) -> Floats:
        """The Hessian of the nodes under other weights, times a move."""
        total = np.zeros(len(self.x))
        for face, change, own in zip(self.faces, move.arguments, weights, strict=True):
            total += 0.0 if own is None else face.part.term.matrix.rmatvec(face.hessian_product(change, own))
        return total

    def _apply(
        self, unknowns: Floats, change: Change | None = None, all_rows: bool = True
    ) -> tuple[Floats, Move]:
        """The residuals of the two equations, and the move that the unknowns stand for."""
        step, *held = np.split(unknowns, self._ends[:-1])
        x = np.zeros(len(self.x))
        x[self._free] = step
        arguments = list(change.arguments) if change else [np.zeros(len(face.held)) for face in self.faces]
        count, first = len(self.faces) - 1, len(self.faces) - 1 - len(self.problem.nodes)
        for k in (*range(count - 1, first - 1, -1), *range(first), count):  # the nodes first, from the inside
            part = self.faces[k].part
            arguments[k] = arguments[k] + self.faces[k].arguments(x, all_rows)
            if isinstance(part.term, Node):
                sums = (part.slopes.ravel() * arguments[k]).reshape(len(part.columns), -1).sum(axis=1)
                x[part.columns] = sums + (change.values[part.columns] if change else 0.0)
        z = self._hessian @ x + (change.z if change else 0.0)
        move, residuals = Move(x, arguments, [], []), []
        for face, own, shift in zip(self.faces, held, arguments, strict=True):
            term, weighted = face.part.term, face.hessian_product(shift)
            weighted[face.held] += own
            move.weights.append(z[term.columns].copy() if isinstance(term, Node) else None)
            if (weights := move.weights[-1]) is not None:
                weighted += replace(term, weights=weights).weighted(face.part.slopes)
            z += term.matrix.rmatvec(weighted) if weighted.any() else 0.0
            move.weighted.append(weighted)
            pushed = face.rho * shift[face.held]
            residuals.append(-pushed if face.source is None else own - face.jacobian_product(own + pushed))
        return np.concatenate([z[self._free], *residuals]), move

    @cached_property
    def _hessian(self) -> Sparse:
        """That of all but the atoms."""
        if "nonlinear" not in self.problem.needs_beside_atoms:
            return self.problem.quadratic
        rows = tuple(replace(group, cone=None) for group in self.problem.rows)
        return replace(self.problem, terms=(), nodes=(), rows=rows).smooth().hessian(self.x, self.point.y)

    def _solve(self, right: Floats) -> tuple[Floats, float]:
        """The unknowns, and the relative residual that they leave."""
        from scipy.sparse.linalg import LinearOperator, gmres

        def product(v: Floats) -> Floats:
            return self._apply(self._step(v * self._units), all_rows=False)[0] / self._units

        # Each cycle starts from the true residual, which mends what the large ρ has cost in digits.
        unknowns, left = np.zeros(len(right)), right / self._units
        size = error = np.linalg.norm(left)
        operator = LinearOperator((len(right), len(right)), product, dtype=float)
        while error > _AIM * size:
            found = gmres(operator, left, rtol=max(_AIM * size / error, 1e-7), restart=150, maxiter=1)[0]
            trial = unknowns + self._step(found * self._units)
            rest = (right - self._apply(trial, all_rows=False)[0]) / self._units
            if not np.linalg.norm(rest) < error / 2:
                break
            unknowns, left, error = trial, rest, np.linalg.norm(rest)
        return unknowns, float(error / (size or 1.0))

    def _step(self, residual: Floats) -> Floats:
        """The solution with ``J·f`` left out of the second equation."""
        first, *others = np.split(residual, self._ends[:-1])
        z = np.zeros(len(self.x))
        z[self._free] = first
        for face, own in zip(self.faces, others, strict=True):
            weighted = np.zeros(len(face.held))
            weighted[face.held] = -own
            if isinstance(term := face.part.term, Node):
                weighted += replace(term, weights=z[term.columns]).weighted(face.part.slopes)
            z += face.part.term.matrix.rmatvec(weighted) if weighted.any() else 0.0
        x = self.point.along(self._inverse(z))
        slopes = [
            own + face.jacobian_product(face.rho * face.arguments(x, all_rows=False)[face.held])
            if len(own)
            else own
            for face, own in zip(self.faces, others, strict=True)
        ]
        return np.concatenate([x[self._free], *slopes])

    @cached_property
    def _inverse(self) -> Solve:
        """About that of ``H + Σ M⊤ρJM``. A variable that is held on its own needs only its ``ρ``."""
        quadratic = self._hessian if self.problem.convex else sp.diags_array(abs(self._hessian).sum(axis=1))
        alone, parts = np.zeros(len(self.x)), []
        for face in self.faces:
            term, (block, *others) = face.part.term, face.part.term.matrix.blocks or (None,)
            weights = np.abs(replace(term, weights=term.weights * face.curved).weighted(face.curvatures))
            probes = np.random.default_rng(0).choice([-(0.5**0.5), 0.5**0.5], (2, len(face.rho)))
            weights[face.held] = face.rho * np.hypot(*map(face.jacobian_product, probes))
            if face.source is None and isinstance(block, DiagonalBlock) and not others:
                alone += term.matrix.gram_diagonal(weights * face.held)
            tall = not face.held.any() and any(map(is_large, term.matrix.blocks)) and weights.any()
            if tall and len(term.matrix.columns) <= _GRAM and self._free[term.matrix.columns].all():
                quadratic = quadratic + term.matrix.gram(weights)
            else:
                parts.append((term.matrix, weights))
        columns = np.flatnonzero(chosen := movable(self.problem) & (alone == 0))
        rows = weighted_rows(parts, chosen, self.point.nodes, effort=len(self.x) ** 2)
        quadratic, ones = sp.csr_array(quadratic)[columns][:, columns], np.ones(len(columns))
        solve = factorised(rows, quadratic, 0 * ones, 0.0, ones, patient=True) if len(columns) else np.copy

        def inverse(z: Floats) -> Floats:
            x = np.divide(z, alone, out=np.zeros(len(z)), where=self._free & (alone > 0))
            x[columns] = solve(z[columns])
            return x

        return inverse

    def difference(self, above: Problem, below: Problem, step: float) -> Change:
        """The change for a unit of a parameter, from the problems a ``step`` above and below."""
        (z, arguments, values), (other, others, other_values) = self.numbers(above), self.numbers(below)
        shifts = [(up - down) / (2 * step) for up, down in zip(arguments, others, strict=True)]
        return Change((z - other) / (2 * step), shifts, (values - other_values) / (2 * step))

    def numbers(self, problem: Problem) -> Change:
        """Another problem's gradient, arguments and values of nodes, at this point and on this face."""
        x, own = self.x, self.problem
        shapes = [
            [(p.matrix.shape, type(getattr(p, "loss", 0))) for p in each.parts] for each in (own, problem)
        ]
        if shapes[0] != shapes[1] or problem.convex != own.convex:
            raise NoDerivative("the model changes its form at this value")
        z, values = replace(problem, terms=()).value_and_gradient(x)[1], np.zeros(len(x))
        arguments, twins = [], [*problem.terms, *problem.rows, *problem.nodes[::-1], None]
        for face, twin in zip(self.faces, twins, strict=True):
            part, sides = face.part, face.part.term.loss
            if isinstance(twin, Term):
                weights = part.term.weights if isinstance(twin, Node) else twin.weights
                z += twin.matrix.rmatvec(
                    replace(twin, weights=weights).weighted(face.slopes_under(twin.loss))
                )
                arguments.append(twin.matrix.matvec(x) + twin.offset)
                if isinstance(twin, Node):
                    values[twin.columns] = twin.loss.value(part.inside)
                continue
            bodies, lower, upper = (
                (x, problem.lb, problem.ub) if twin is None else (twin.values(x), twin.lower, twin.upper)
            )
            z += 0.0 if twin is None else twin.jacobian(x).rmatvec(part.weighted)
            if isinstance(sides, Interval):
                lower = np.where(part.arguments - sides.lower <= sides.upper - part.arguments, lower, upper)
            arguments.append(bodies - np.where(np.isfinite(lower), lower, 0.0))
        return Change(z, arguments, values)
