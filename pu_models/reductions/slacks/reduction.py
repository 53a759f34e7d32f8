"""From a problem with slacks to one with piecewise-quadratic terms over the other variables, and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from ...backend import Options, Start, Status
from ...problem import Floats, Matrix, PiecewiseQuadratic, Problem, Rows, Term, spread
from ...problem.arrays import concatenate
from ..plan import Loop, Plan, Rewrite
from ..solver import Outcome
from .elimination import Elimination
from .peeling import Peeling
from .relaxation import FEWEST_TIED, by_relaxation
from .slack import NoSlacks
from .structure import Family, diagonals, find_families, find_slacks

_FEWEST = 64  # slacks; with fewer, finding them costs more than it saves
_MANY = 2000  # slacks, which are worth eliminating however many other variables there are

# Along a path and in CCCP, a backend that meets the same matrix again may reuse its products.
_SCORES: WeakKeyDictionary[Matrix, tuple[bytes, Matrix]] = WeakKeyDictionary()


@dataclass(eq=False)
class SlackElimination(Rewrite):
    """Minimises slacks out in closed form. That leaves kinks in the scores that their rows refer to."""

    problem: Problem
    terms: int
    peeling: Peeling | None
    reduced: _Reduced

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        plain = {"nonlinear", "integer", "any_smooth"}.isdisjoint(problem.needs) and bool(problem.rows)
        return plain and problem.n_variables > _FEWEST and "piecewise_quadratic" in rest.features

    @classmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self | None:
        peeling = Peeling.of(problem)
        try:
            with np.errstate(all="ignore"):  # Absent lines and limits are infinite.
                reduced = _Reduced(peeling.problem if peeling else problem)
        except NoSlacks:
            return None
        return cls(reduced.problem, len(problem.terms), peeling, reduced)

    def start(self, start: Start) -> Start:
        return self.reduced.start(self.peeling.start(start) if self.peeling else start)

    def invert(self, outcome: Outcome) -> Outcome:
        if outcome.x is None or outcome.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            return replace(outcome, x=None, ray=None)
        with np.errstate(all="ignore"):
            x, y = self.reduced.restore(outcome)
        x, y = self.peeling.restore(x, y) if self.peeling else (x, y)
        return replace(outcome, x=x, y=y, slopes=outcome.slopes[: self.terms])


class LagrangianRelaxation(Loop):
    """Prices a row that ties many slacks together, so that they can be eliminated."""

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        return problem.n_variables > FEWEST_TIED and SlackElimination.accepts(problem, rest)

    def run(self, problem: Problem, options: Options) -> Outcome | None:
        def without_slacks(priced: Problem, options: Options) -> Outcome | None:
            rewrite = SlackElimination.apply(priced, options, self.rest)
            return None if rewrite is None else rewrite.solved_by(self.rest, options)

        return by_relaxation(problem, options, without_slacks)


class _Reduced:
    """``problem`` is ``original`` over the variables ``core``, which are all but the slacks."""

    def __init__(self, original: Problem) -> None:
        self._original, slack = original, find_slacks(original)
        self._core = core = np.flatnonzero(~slack)
        count = len(slack) - len(core)
        if not len(core) or (count < max(_FEWEST, min(0.75 * len(core), _MANY)) and original.in_memory):
            raise NoSlacks
        families = find_families(original, slack)
        linked = {link.group for family in families for link in family.links}
        others = [index for index, group in enumerate(original.rows) if len(group) and index not in linked]
        plain = [i for i in others if any(slack[block.columns[0]] for block in diagonals(original.rows[i]))]
        self._kept = [index for index in others if index not in plain]
        self._elimination = Elimination(original, families, plain)

        matrices = {family.scores: self._scores_of(family) for family in reversed(families)}
        self._scores = [matrices[family.scores] for family in families]
        terms = [replace(term, matrix=term.matrix.narrowed(core)) for term in original.terms]
        rows = [replace(original.rows[i], matrix=original.rows[i].matrix.narrowed(core)) for i in self._kept]
        constant, linear = original.constant, original.linear[core]
        for family, slacks, scores in zip(families, self._elimination.slacks, self._scores, strict=True):
            size, name = len(family.columns), original.rows[family.links[0].group].name
            constant += slacks.constant
            linear = linear + scores.rmatvec(slacks.tilt) if np.any(slacks.tilt) else linear
            for kink in slacks.kinks:
                atom = PiecewiseQuadratic(kink.low, kink.high, kink.softness)
                terms.append(Term(atom, scores, spread(-kink.position, size), spread(1.0, size), name))
            rows += [Rows(name, scores, spread(low, size), spread(high, size)) for low, high in slacks.ranges]
        quadratic = original.quadratic[core][:, core]
        self.problem = Problem(
            constant, linear, quadratic, tuple(terms), tuple(rows), original.lb[core], original.ub[core]
        )

    def _scores_of(self, family: Family) -> Matrix:
        owner = self._original.rows[family.links[0].group].matrix
        key, scores = _SCORES.get(owner, (b"", owner))
        if key != self._core.tobytes():
            scores = Matrix(owner.shape, family.scores.blocks).narrowed(self._core)
            _SCORES[owner] = self._core.tobytes(), scores
        return scores

    def start(self, start: Start) -> Start:
        duals = self._original.split_rows(start.row_duals)
        y = concatenate([duals[index] for index in self._kept])
        return Start(start.x[self._core], np.append(y, np.zeros(self.problem.n_rows - len(y))))

    def restore(self, outcome: Outcome) -> tuple[Floats, Floats]:
        """The point and the row multipliers of the original problem."""
        assert outcome.x is not None
        original, w, known = self._original, outcome.x, outcome.slopes_of(self.problem)
        x, y = np.zeros(original.n_variables), np.zeros(original.n_rows)
        x[self._core], duals, found = w, original.split_rows(y), self.problem.split_rows(outcome.y)
        for index, own in zip(self._kept, found, strict=False):
            duals[index][:] = own
        scores = {matrix: matrix.matvec(w) for matrix in set(self._scores)}
        kinks = self.problem.terms[len(original.terms) :]
        slopes = [known[t] if t in known else t.loss.derivative(scores[t.matrix] + t.offset) for t in kinks]
        self._elimination.restore(
            x, duals, map(scores.__getitem__, self._scores), iter(slopes), iter(found[len(self._kept) :])
        )
        return x, y
