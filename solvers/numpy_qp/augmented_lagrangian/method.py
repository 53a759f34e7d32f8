"""The loop: Newton steps until little is left to gain beside new multipliers, and then those."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.backend.line_search import exact_length
from pu_models.backend.work import HandOver
from pu_models.problem import DiagonalBlock, Floats, Indices, Matrix, Rows, Term
from pu_models.problem.arrays import concatenate

from .judging import Judge
from .pieces import Curvature, Homogeneous, Kinked, Piece, Proximal, Smooth, of_rows
from .systems import System

_MOST_STEPS = 500
_PATIENCE = 30  # steps near the end in which the residual does not halve
_GROWTH = 2.0  # of the penalty. More leaves fewer rounds, each with more Newton steps.
_MOST_GROWTH = 1e9  # beyond which the Newton systems lose too many digits
_PROXIMAL = 1e-4  # of each variable's first curvature; it bounds the steps where there is none later
_STIFFNESS = 10.0  # of a constraint, over that of the variables in it
_ACCURACY = 0.03  # of a Newton system's solution
_SETTLED = 0.1  # of what new multipliers would gain: what further steps may be left to gain
_DIVERGED = 1e4  # times what the first steps had left to gain. Without an optimum it grows like σ.
_NEAR = 1e-9  # of the first step's gain: what may be left to gain when a stall is worth the certificate


def by_augmented_lagrangian(
    problem: Problem, clock: Clock, budget: float = np.inf, hand_over: bool = False
) -> Answer:
    """Minimise a convex problem without nodes or domains. Past a ``budget`` it stops, or hands over."""
    state, judge = _State(problem, clock), Judge(problem, clock.options.tol)
    first, early, accuracy, inner = 0.0, 0.0, _ACCURACY, 0
    least, stalls, history = np.inf, 0, []
    plain = all(isinstance(piece, Smooth) or not piece.matrix.shape[0] for piece in state.pieces)
    for count in range(1, _MOST_STEPS + 1):
        # Take a Newton step on the smoothed problem.
        gain, unfinished, iterations = state.step(accuracy)
        change, drift = state.change()
        history += [state.objective()] if plain else []
        if (
            not first and clock.options.start is not None
        ):  # From a good start, the first gain is no yardstick.
            first = max(gain, np.nan_to_num(abs(state.objective() - problem.constant), posinf=0.0))
        first, left, inner = first or gain, unfinished + change + drift, inner + 1
        settled = unfinished <= _SETTLED * (change + drift) or inner == 20 or not change or not gain
        clock.report("augmented Lagrangian", count, gain=gain, left=left, iterations=iterations)

        # Stop on the certificate, or where the iterates run away.
        early = max(early, gain + left) if count <= 10 else early
        if not gain + change + drift <= _DIVERGED * early:
            status = Status.INFEASIBLE if change > gain + drift else Status.UNBOUNDED
            return Answer(status=status, iterations=count)
        if hand_over and state.work > budget and not clock.expired:
            raise HandOver
        last = clock.expired or count == _MOST_STEPS or state.work > budget
        least, stalls = min(least, left), 0 if left < least / 2 else stalls + 1
        near = left <= first * (_NEAR if stalls > 3 else clock.options.tol**2 / 1000)
        due = last or not gain or (settled and near) or (count == 1 and clock.options.start is not None)
        lacking = judge.consider(*state.evidence(), last) if due else 0.0

        if judge.satisfied or judge.idle == _PATIENCE or last:
            break

        # If only the gradient is too large, solve on. Else take new multipliers once they gain the most.
        if settled and not (lacking and change):
            factor = 1.0 if inner > 8 else _GROWTH
            factor **= 2 if inner <= 2 and iterations <= 2 else 1  # An exact solve minds no penalty.
            state.update(factor if change else 1.0, factor)
            inner = 0
        accuracy = min(_ACCURACY, max(0.1 / lacking, 1e-4)) if lacking else _ACCURACY
    loose = np.flatnonzero(state.free & (problem.ridge == 0))
    if judge.passed and len(loose) > 1 and problem.in_memory and not clock.expired:
        state.balance(loose)  # Only an exact zero bounds what a gradient could gain without a ridge.
        judge.prefer(*state.evidence(balanced=True)[:3])
    status = Status.OPTIMAL if judge.passed else Status.LIMIT if clock.expired else Status.INACCURATE
    x, y, slopes = judge.best
    message = OUT_OF_TIME if status == Status.LIMIT else ""
    return Answer(
        status=status, x=x, row_duals=y, slopes=slopes, iterations=count, message=message, history=history
    )


class _State:
    """The point, and for each matrix its product ``z`` with it and the forces of its pieces there."""

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.problem, self.clock, start = problem, clock, clock.options.start
        self.x = np.clip(0.0 if start is None else start.x, problem.lb, problem.ub)
        self.free = problem.lb < problem.ub
        self.bounded = np.flatnonzero(self.free & (np.isfinite(problem.lb) | np.isfinite(problem.ub)))
        box = Matrix((len(self.bounded), len(self.x)), (DiagonalBlock(self.bounded),))
        groups = [*problem.rows, Rows("bounds", box, problem.lb[self.bounded], problem.ub[self.bounded])]
        matrices = [term.matrix for term in problem.terms] + [group.matrix for group in groups]
        self.z = {matrix: matrix.matvec(self.x) for matrix in dict.fromkeys(matrices)}
        self.of_terms = [self._pieces_of(term) for term in problem.terms]
        self.of_rows = list(map(of_rows, groups))
        self.pieces: list[Piece] = [piece for own in self.of_terms for piece in own]
        self.proximal, self.centre = _PROXIMAL * self._choose_penalties(), self.x
        self.pieces = [*(piece for own in self.of_terms for piece in own), *self.of_rows]
        for piece, y in zip(self.of_rows, problem.split_rows(start.row_duals) if start else (), strict=False):
            piece.u = -y
        self._hardest, self.work = 0, 0.0
        self._pulls = dict.fromkeys(self.z, (np.zeros(1), np.zeros(len(self.x))))
        self.forces = [piece.forces(self.z[piece.matrix]) for piece in self.pieces]

    def _pieces_of(self, term: Term) -> list[Piece]:
        if term.loss.smooth or term.loss.polynomial:
            return [Smooth(term)]
        return [Kinked(term, kink, self.z[term.matrix]) for kink in term.loss.kinks]

    def _choose_penalties(self) -> Floats:
        """Make each constraint stiffer than its variables, and return the curvature of those.

        A variable that the objective does not bend takes its curvature from the constraints that it is in.
        """
        bends: Floats = self.problem.ridge
        for part in self._curvatures():
            bends += part.matrix.gram_diagonal(part.diagonal)
        for term, own in zip(self.problem.terms, self.of_terms, strict=True):
            if not own:
                own.append(
                    (Proximal if term.feature == "proximal" else Homogeneous)(
                        term, self.z[term.matrix], bends
                    )
                )
                bends = bends + term.matrix.gram_diagonal(1 / own[0].compliance)
        for last in (False, True):
            known = (bends > 0) & self.free
            usual = float(np.median(bends[known])) if known.any() else 1.0
            lengths = np.where(known, bends**-0.5, last * self.free * usual**-0.5)
            taken = np.zeros(len(bends))
            for piece in self.of_rows:
                sizes = piece.matrix.abs_matvec(lengths) ** 2
                sizes = np.repeat(sizes.reshape(-1, piece.width).max(axis=1, initial=0), piece.width)
                piece.compliance = np.where(sizes > 0, sizes / _STIFFNESS, 1.0)
                taken += piece.matrix.gram_diagonal((sizes > 0) / (_STIFFNESS * piece.compliance))
            bends = np.where(known, bends, taken)
        return np.where(bends > 0, bends, usual)

    def _curvatures(self) -> list[Curvature]:
        """Those of kinks on the same matrix are added up."""
        parts: dict[object, Curvature] = {}
        for piece in self.pieces:
            part = piece.curvature(self.z[piece.matrix])
            key = piece if part.couplings or part.product else piece.matrix
            parts[key] = replace(part, diagonal=part.diagonal + parts[key].diagonal) if key in parts else part
        return list(parts.values())

    def _pull(self, matrix: Matrix) -> Floats:
        """``A⊤·forces``. Late in a solve few forces change, and only their rows are read."""
        forces = sum(
            own for piece, own in zip(self.pieces, self.forces, strict=True) if piece.matrix is matrix
        )
        last, pull = self._pulls[matrix]
        changes = forces - last
        if not changes.any():
            return pull
        few = 10 * np.count_nonzero(changes) < len(changes) and np.abs(changes).sum() <= np.abs(forces).sum()
        self._pulls[matrix] = forces, pull + matrix.rmatvec(changes) if few else matrix.rmatvec(forces)  # type: ignore[assignment]
        return self._pulls[matrix][1]

    def _gradient(self) -> Floats:
        smooth = (
            self.problem.linear + self.problem.quadratic @ self.x + self.proximal * (self.x - self.centre)
        )
        return sum(map(self._pull, self.z), smooth)

    def step(self, accuracy: float) -> tuple[float, float, int]:
        """One Newton step. Returns twice its gain, the same estimated for the next, and its iterations."""
        quadratic, gradient = self.problem.quadratic, self._gradient()
        system = System(self.problem, self.proximal, self._curvatures(), self._hardest, self.clock)
        direction, iterations = system.solve(-gradient, accuracy)
        self.work += system.work
        self._hardest = max(self._hardest, iterations)
        moves = {matrix: matrix.matvec(direction) for matrix in self.z}
        start = float(gradient @ direction)
        bend = direction @ (quadratic @ direction + self.proximal * direction)

        @lru_cache(1)  # The last trial is nearly always the one that is taken.
        def trial(length: float) -> tuple[dict[Matrix, Floats], list[Floats]]:
            z = {matrix: self.z[matrix] + length * move for matrix, move in moves.items()}
            return z, [piece.forces(z[piece.matrix]) for piece in self.pieces]

        def slope(length: float) -> float:
            triples = zip(self.pieces, trial(length)[1], self.forces, strict=True)
            return float(
                start + length * bend + sum((new - old) @ moves[p.matrix] for p, new, old in triples)
            )

        length = exact_length(slope, start, longest=1e3, left=0.05)
        for piece in self.pieces:
            if isinstance(piece, Smooth):
                old = piece.regularisation
                piece.regularisation = old / 4 if length >= 0.5 else max(2 * old, -start * length / 10)
        self.x, (self.z, self.forces) = self.x + length * direction, trial(length)
        share = system.size(self._gradient()) / (system.size(gradient) or np.inf)
        return -start * length, -start * share, iterations

    def balance(self, loose: Indices) -> None:
        """Cancel the gradient of some variables by Newton steps of the forces alone, to rounding."""
        problem, parts = self.problem, [piece.curvature(self.z[piece.matrix]) for piece in self.pieces]
        narrow = {matrix: matrix.take_columns(loose) for matrix in self.z}
        parts = [replace(part, matrix=narrow[part.matrix]) for part in parts]
        few = Problem(
            0.0,
            problem.linear[loose],
            problem.quadratic[loose][:, loose],
            (),
            (),
            problem.lb[loose],
            problem.ub[loose],
        )
        system = System(few, self.proximal[loose], parts, self._hardest, self.clock)
        for _ in range(2):
            pulls = (part.matrix.rmatvec(own) for part, own in zip(parts, self.forces, strict=True))
            direction = system.solve(-sum(pulls, problem.linear[loose]), _ACCURACY**3)[0]
            changes = (part.times(part.matrix.matvec(direction)) for part in parts)
            self.forces = [own + change for own, change in zip(self.forces, changes, strict=True)]

    def objective(self) -> float:
        """The objective at the point."""
        problem, x = self.problem, self.x
        values = (t.total(t.loss.value(t.grouped(self.z[t.matrix] + t.offset))) for t in problem.terms)
        return float(problem.constant + x @ (problem.linear + problem.quadratic @ x / 2) + sum(values))

    def change(self) -> tuple[float, float]:
        """How far the multipliers, and the point, have moved since the last `update`."""
        change = sum(piece.change(own) for piece, own in zip(self.pieces, self.forces, strict=True))
        return change, float(self.proximal @ (self.x - self.centre) ** 2)

    def update(self, growth: float, fading: float) -> None:
        """Centre the smoothing on the forces and the proximal term on the point, and change their weights.

        A kink waits for the constraints. If it were sharp before they hold, the steps would zigzag across it.
        """
        changes = {piece: piece.change(own) for piece, own in zip(self.pieces, self.forces, strict=True)}
        violated = sum(changes[piece] for piece in self.of_rows)
        for place, piece in enumerate(self.pieces):
            if not isinstance(piece, Smooth):
                waits = isinstance(piece, Kinked) and changes[piece] < violated
                piece.update(self.forces[place], 1.0 if waits or piece.grown >= _MOST_GROWTH else growth)
                self.forces[place] = piece.forces(self.z[piece.matrix])
        stiffest = all(piece.grown >= _MOST_GROWTH for piece in self.of_rows)
        self.centre, self.proximal = self.x, self.proximal / (1.0 if stiffest else fading)

    def evidence(self, balanced: bool = False) -> tuple[Floats, Floats, list[Floats | None], float]:
        """The arguments of `Judge.consider`. The point is on each bound that holds it."""
        problem, forces = self.problem, dict(zip(self.pieces, self.forces, strict=True))
        *on_rows, of_bounds = (forces[piece] for piece in self.of_rows)
        x, held = self.x.copy(), self.bounded[of_bounds != 0]
        x[held] = np.where(of_bounds[of_bounds != 0] > 0, problem.ub[held], problem.lb[held])
        slopes = [
            None
            if term.loss.smooth and not balanced
            else term.unweighted(np.sum([forces[piece] for piece in own], axis=0))
            for term, own in zip(problem.terms, self.of_terms, strict=True)
        ]
        misses = (
            np.abs(p.compliance * (forces[p] - p.u)).max(initial=0) for own in self.of_terms for p in own
        )
        off_kink = float(max(misses, default=0.0))
        return np.clip(x, problem.lb, problem.ub), -concatenate(on_rows), slopes, off_kink
