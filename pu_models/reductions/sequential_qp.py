"""Smooth atoms as a sequence of QPs (Nocedal and Wright, 2006, chapter 18).

A term becomes its second-order model. A node is replaced by its tangent wherever its value is used, and its
curvature joins the objective with the node's weight in the Lagrangian. Steps are shortened until they lower
the objective plus a multiple of the violations. Without nodes this is Newton's method with damping.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..backend import Options, Start, Status
from ..certificate import Verdict, judge
from ..problem import Atom, Floats, Matrix, Node, Problem, QuadraticLoss, Rows, Term, spread
from ..problem.arrays import concatenate
from ..problem.operators.products import group_sums, left_product
from .epigraph import CONES, graph_needs
from .plan import Loop, Plan
from .solver import Outcome

_HALF_SQUARE = QuadraticLoss(0.5, 0, 0)
_MAX_STEPS = 200
_PATIENCE = 3  # steps that improve neither objective nor certificate, before the QP solver is blamed
_FIRST_FLOOR = 1e-4  # the least curvature of a loss; it falls while full steps succeed
_TO_BOUNDARY = 0.99  # the share of its distance from the end of its domain that an argument may cover
_HAIR = 1e-12  # of the margin: how far from a closed end the curvature is read, which may be infinite there
_DIVERGED = 1e12  # a factor on the objective; the search for a ray then takes over


class SequentialQP(Loop):
    """Lets a QP solver take smooth atoms."""

    @classmethod
    def can_remove(cls, term: Term, features: frozenset[str]) -> bool:
        subtracted = term.concave and term.loss.convex  # CCCP keeps more of such a term
        needs = {"quadratic"} if _is_plain(term) else {"quadratic", "rows"}
        return term.loss.smooth and not subtracted and features >= needs

    @classmethod
    def removed(cls, problem: Problem, rest: Plan) -> list[Term]:
        """Newton steps on a plain loss beat its cones, unless each step would have cones anyway.

        A power keeps its cone too, since the steps can jump to and fro across its infinite curvature.
        """
        removed = super().removed(problem, rest)
        losses = [t for t in problem.terms if t.feature == "smooth_loss" and t.feature not in rest.features]
        losses = [term for term in losses if "power_cone" not in (graph_needs(term) or ())]
        others = (term for term in problem.atoms if term not in losses and term not in removed)
        if (
            not losses
            or any(g.cone for g in problem.rows)
            or any(CONES & (graph_needs(t) or set()) for t in others)
        ):
            return removed
        return removed + [
            term for term in losses if term not in removed and cls.can_remove(term, rest.features)
        ]

    def run(self, problem: Problem, options: Options) -> Outcome:
        with np.errstate(all="ignore"):  # A trial point may overflow; the line search then steps back.
            return _NewtonSteps(self.rest, problem, self.removed(problem, self.rest), options).run()


def _is_plain(term: Term) -> bool:
    return not isinstance(term, Node) and term.loss.domain == Atom.domain


def _open_domain(term: Term) -> Floats:
    """The ends at which the slope is infinite. An optimum can lie at any other, held by the model's row."""
    ends = np.array(term.loss.domain)
    closed = term.loss.entrywise and np.isfinite(term.loss.derivative(ends))
    return np.where(closed, [-np.inf, np.inf], ends)


def _inside(term: Term, z: Floats) -> np.ndarray:
    low, high = _open_domain(term)
    return np.asarray((low < z) & (z < high))


class _NewtonSteps:
    def __init__(self, solver: Plan, problem: Problem, smooth: list[Term], options: Options) -> None:
        self.solver, self.problem, self.smooth, self.options = solver, problem, smooth, options
        start = options.start or Start(np.zeros(problem.n_variables), np.zeros(problem.n_rows))
        self.x, self.y = problem.with_node_values(np.clip(start.x, problem.lb, problem.ub)), start.row_duals
        self.node_weights: dict[Term, Floats] = {node: np.zeros(len(node.weights)) for node in problem.nodes}
        self.floor, self.margin, self.penalties = _FIRST_FLOOR, 0.1, np.zeros(problem.n_rows)

    def run(self) -> Outcome:
        tol = self.options.tol
        best, least, idle, iterations = Outcome(Status.FAILED), np.inf, 0, 0
        end = Outcome(Status.LIMIT, message=f"no optimum in {_MAX_STEPS} Newton steps")
        history = list[float]()
        for _ in range(_MAX_STEPS):
            step = self._step()
            iterations += step.iterations
            if (
                step.status == Status.INFEASIBLE
                and self.margin > 1e-9
                and not np.isfinite(self._merit(self.x))
            ):
                self.margin /= 1000  # The rows leave less room inside a domain than was asked for.
                continue
            if not step.usable:
                end = step
                break
            step = self._corrected(step)
            gained, verdict = self._advance(step, least)
            history.append(verdict.objective)
            self.solver.clock.report(
                "Newton step", len(history), objective=history[-1], residual=verdict.residual
            )
            idle = 0 if gained or verdict.residual < least / 2 else idle + 1
            if verdict.residual < least or least > tol:
                best, least = replace(step, x=self.x), min(verdict.residual, least if least > tol else np.inf)
            patience = _PATIENCE if step.status == Status.OPTIMAL else 1
            if least <= tol / 100 or idle >= patience or history[-1] < -_DIVERGED * (1 + abs(history[0])):
                end = best
                break
        return replace(
            best,
            status=end.status,
            message=end.message,
            error=end.error,
            iterations=iterations,
            history=tuple(history),
        )

    def _corrected(self, step: Outcome) -> Outcome:
        """Second-order corrections (section 15.6), where a step along a curved kink would be cut short."""
        assert step.x is not None
        if step.status != Status.OPTIMAL or not any(node in self.smooth for node in self.problem.nodes):
            return step
        here, there = self._merit(self.x), self._merit(ahead := self.problem.with_node_values(step.x))
        excess = np.inf
        while 0 < there - here < excess / 2:
            excess, corrected = there - here, self._step(ahead)
            if corrected.x is None or not corrected.usable:
                break
            there = self._merit(ahead := self.problem.with_node_values(corrected.x))
            if there < here:
                return corrected
        return step

    def _step(self, ahead: Floats | None = None) -> Outcome:
        """The minimiser of the model at ``x``, with the slopes that the model has there."""
        problem, model = self.problem, _Model(self, ahead)
        y = np.append(self.y, np.zeros(model.problem.n_rows - problem.n_rows))
        options = replace(self.options, tol=self.options.tol / 10, start=Start(model.x, y), verbose=False)
        step = self.solver(model.problem, options)
        if step.x is None:
            return replace(step, ray=None)
        known = step.slopes_of(model.problem)
        slopes = [
            known.get(model.twins[term]) if term in model.twins else model.slopes(term, step.x)
            for term in problem.atoms
        ]
        return replace(step, y=step.y[: problem.n_rows], slopes=slopes, ray=None)

    def _advance(self, step: Outcome, least: float) -> tuple[bool, Verdict]:
        """Move towards the step's point. Says whether that gained more than the step's own error."""
        assert step.x is not None
        problem, move = self.problem, step.x - self.x
        self.penalties = np.maximum(2 * np.abs(step.y), (self.penalties + 2 * np.abs(step.y)) / 2)
        here, length = self._merit(self.x), 1.0
        noise = 1e-9 * max(abs(here), 1e-3)  # The last steps gain less than the QP solver's own error.
        x = problem.with_node_values(step.x)
        verdict = judge(problem, x, step.y, self.options.tol, step.slopes)
        there = self._merit(x)
        # Near a solution on a curved constraint, a full step can raise the merit and still converge fast.
        if not (np.isfinite(there) and verdict.residual < min(least / 2, 1e-2)):
            while length > 1e-18 and not (np.isfinite(there) and there <= here + length * noise):
                length /= 2
                there = self._merit(x := self._at(length * move))
            while length < 1 and (shorter := self._merit(nearer := self._at(length / 2 * move))) < there:
                length, there, x = length / 2, shorter, nearer  # The step had jumped across a narrow valley.
            if length < 1:
                verdict = judge(problem, x, step.y, self.options.tol, step.slopes)
        self.x, self.y, self.node_weights = x, step.y, verdict.node_weights
        self.floor = (
            max(self.floor / 100, 1e-14) if length == 1 else min(self.floor * 10 / max(length, 1e-3), 1.0)
        )
        error = 1e-13 if step.status == Status.OPTIMAL else self.options.tol  # A stalled solver creeps on.
        return bool(here - there > error * abs(there)), verdict

    def _at(self, move: Floats) -> Floats:
        return self.problem.with_node_values(self.x + move)

    def _merit(self, x: Floats) -> float:
        """Infinite where an argument is not strictly inside its atom's domain."""
        problem = self.problem
        for term in self.smooth:
            if term.loss.domain != Atom.domain and not _inside(term, term.arguments(x)).all():
                return np.inf
        bodies = concatenate([group.values(x) for group in problem.rows])
        violations = np.maximum(np.maximum(problem.lower - bodies, bodies - problem.upper), 0.0)
        merit = problem.objective(x) + float(self.penalties @ violations)
        return merit if np.isfinite(merit) else np.inf


class _Model:
    """The QP at a search's point. ``twins`` has its copy of each atom that stays."""

    def __init__(self, search: _NewtonSteps, ahead: Floats | None) -> None:
        problem, self.x = search.problem, search.x.copy()
        self._rows, self._search = list(problem.rows), search
        self._centres: dict[Term, Floats] = {}
        self._atoms = {term: term for term in problem.atoms}
        self._linear, lb, ub = problem.linear.copy(), problem.lb.copy(), problem.ub.copy()
        self._quadratic, self._squares = problem.quadratic, list[Term]()
        for node in problem.nodes:
            self.x[node.columns] = (
                self._tangent(node) if node in search.smooth else node.loss.value(node.arguments(self.x))
            )
            if ahead is not None and node in search.smooth:  # The tangent is raised by what it missed there.
                missed = ahead[node.columns] - _along_tangent(
                    node, self._centres[node], node.arguments(ahead)
                )
                self.x[node.columns] += missed
        constant = problem.constant + float(problem.linear @ self.x)
        for term in problem.terms:
            if term in search.smooth:
                constant += term.total(self._tangent(term))
                self._expand(term, term.weights, np.abs(term.weights))
        for node in reversed(problem.nodes):
            if node in search.smooth:
                weights = search.node_weights[node]
                self._expand(
                    node,
                    None,
                    np.maximum(weights, min(search.floor / _FIRST_FLOOR, 1.0) * (weights.max() or 1.0)),
                )
                lb[node.columns] = ub[node.columns] = self.x[node.columns]
        self.twins = {term: twin for term, twin in self._atoms.items() if term not in self._centres}
        added = self._quadratic - problem.quadratic
        own = len(problem.rows)
        self.problem = replace(
            problem,
            constant=constant - float(self._linear @ self.x - self.x @ (added @ self.x) / 2),
            linear=self._linear - added @ self.x,
            quadratic=sp.csr_array(self._quadratic),
            terms=(*(twin for twin in self.twins.values() if not isinstance(twin, Node)), *self._squares),
            nodes=tuple(twin for twin in self.twins.values() if isinstance(twin, Node)),
            rows=tuple(self._rows[:own]),
            lb=lb,
            ub=ub,
        ).with_rows(self._rows[own:])

    def _tangent(self, term: Term) -> Floats:
        """The values at ``x`` of an atom's tangent, which touches it inside its domain."""
        z, (low, high) = term.grouped(term.matrix.matvec(self.x) + term.offset), term.loss.domain
        if (low, high) == Atom.domain:
            self._centres[term] = z
            return term.loss.value(z)
        margin = self._search.margin * min(high - low, 1.0)
        within = np.where((low < z) & (z < high), z, np.clip(z, low + _HAIR * margin, high - _HAIR * margin))
        self._centres[term] = centre = np.where(
            _inside(term, z), within, np.clip(z, low + margin, high - margin)
        )
        sides = (np.ravel(centre + _TO_BOUNDARY * (end - centre)) - term.offset for end in _open_domain(term))
        self._rows.append(Rows(term.name, term.matrix, *sides))  # type: ignore[arg-type]
        return _along_tangent(term, centre, z)

    def _expand(self, term: Term, weights: Floats | None, bending: Floats) -> None:
        """Add an atom's slope and curvature. A node has no ``weights``: its slope goes to all that use it."""
        centre, atom, floor = self._centres[term], term.loss, self._search.floor
        slopes = atom.derivative(centre)
        if isinstance(term, Node):
            weights = self._linear[term.columns]
            self._substitute(term, slopes.ravel())
        self._linear += term.matrix.rmatvec(replace(term, weights=weights).weighted(slopes))  # type: ignore[arg-type]
        bent = replace(term, weights=bending)
        if atom.coupling(centre) is None:
            curvatures = np.maximum(atom.finite_curvature(centre) * (-1 if term.concave else 1), floor)
            offset = spread(term.offset - centre.ravel(), centre.size)
            self._squares.append(
                Term(_HALF_SQUARE, term.matrix, offset, bent.weighted(curvatures), term.name)
            )
        else:
            self._quadratic = (
                self._quadratic + bent.hessian(centre) + term.matrix.gram(bent.weighted(floor + 0 * centre))
            )

    def _substitute(self, node: Node, slopes: Floats) -> None:
        """The node's columns will be fixed. All that use them get the change of its tangent instead."""
        chain = group_sums(slopes.reshape(len(node.columns), -1))

        def with_change(matrix: Matrix) -> tuple[Matrix, Floats | float]:
            users = tuple(b for b in matrix.blocks if np.isin(b.columns, node.columns, kind="table").any())
            if not users:
                return matrix, 0.0
            change = Matrix.from_sparse(
                left_product(Matrix(matrix.shape, users).to_sparse()[:, node.columns] @ chain, node.matrix)
            )
            return Matrix(matrix.shape, matrix.blocks + change.blocks), change.matvec(self.x)

        def changed(term: Term) -> Term:
            matrix, shift = with_change(term.matrix)
            return term if matrix is term.matrix else replace(term, matrix=matrix, offset=term.offset - shift)

        for place, group in enumerate(self._rows):
            matrix, shift = with_change(group.matrix)
            self._rows[place] = replace(
                group, matrix=matrix, lower=group.lower + shift, upper=group.upper + shift
            )
        self._squares = list(map(changed, self._squares))
        self._atoms = {
            term: twin if term in self._centres else changed(twin) for term, twin in self._atoms.items()
        }

    def slopes(self, term: Term, x: Floats) -> Floats | None:
        """The model's slopes at ``x``. Near the end of a domain they are the better evidence."""
        if isinstance(term, Node) or term.loss.domain == Atom.domain:
            return None
        centre, atom = self._centres[term], term.loss
        return np.ravel(
            atom.derivative(centre) + atom.finite_curvature(centre) * (term.arguments(x) - centre)
        )


def _along_tangent(term: Term, centre: Floats, z: Floats) -> Floats:
    changes = term.loss.derivative(centre) * (z - centre)
    return term.loss.value(centre) + (changes if term.loss.entrywise else changes.sum(axis=1))
