"""A compiled problem, written again with Pyomo's stock components for other people's solvers and writers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from ..._pyomo import Call
from ...problem import Floats, ModelError, Problem, Rows, Sparse, Term
from ..expressions.expansion import AtomFunction, remembered, written_atom
from ..expressions.graph import Scalar


class StockWriter:
    """Writes a problem over the ``declared`` variables, which stand for its first columns.

    The other columns, and whatever else it needs, go into ``slacks``, a VarList. ``graphs`` is a
    ConstraintList for the cones and the nodes. ``formulas`` is an Expression over the whole numbers; if it is
    given, it gets the formula of each entrywise atom, in which our own compiler sees the atom again.
    """

    def __init__(
        self, problem: Problem, declared: Sequence[Any], slacks: Any, graphs: Any, formulas: Any = None
    ) -> None:
        self._problem, self._slacks, self._graphs, self.x = problem, slacks, graphs, list(declared)
        self._formulas, added = formulas, slice(len(declared), None)
        self.x += map(self._slack, problem.lb[added].tolist(), problem.ub[added].tolist())
        for column in problem.integers[problem.integers >= len(declared)]:
            self.x[column].domain = pyo.Integers
        for node in problem.nodes:
            for column, value in zip(node.columns, self._values(node), strict=True):
                if node.concave:  # A bound would not hold it down, and an equation would hide its curvature.
                    self.x[column] = value
                else:
                    graphs.add(value - self.x[column] <= 0)

    def objective(self) -> Scalar:
        """The expression to minimise. Sums of squares are multiplied out."""
        problem, x = self._problem, self.x
        squares = tuple(t for t in problem.terms if t.feature == "quadratic")
        qp = replace(problem, terms=squares, rows=(), nodes=(), function=None).sparse()
        half = sp.coo_array(sp.triu(qp.P))
        factors = np.where(half.row == half.col, half.data / 2, half.data).tolist()
        parts = [qp.constant, *self._linear(sp.csr_array(qp.q[None]), np.zeros(1))]
        parts += [a * x[i] * x[j] for a, i, j in zip(factors, half.row, half.col, strict=True)]
        for term in problem.terms:
            if term not in squares:
                pairs = zip(term.weights.tolist(), self._values(term), strict=True)
                parts += [weight * value for weight, value in pairs if weight]
        return pyo.quicksum(parts) + (problem.function.written(x) if problem.function else 0)

    def rows(self) -> Iterator[Any]:
        """What a Constraint takes, for each row; None for one that says nothing."""
        for group in self._problem.rows:
            bodies = self._linear(group.matrix.to_sparse(), np.zeros(len(group)))
            if group.function is not None:
                bodies = [bodies[0] + group.function.written(self.x)]
            if group.cone is not None:
                yield from self._in_cones(group, bodies)
                continue
            yield from map(self._row, group.lower.tolist(), bodies, group.upper.tolist())

    def _row(self, lower: float, body: Scalar, upper: float) -> Any:
        if isinstance(body, float):
            if lower <= body <= upper:
                return None
            body = self._slack(body, body)  # Pyomo refuses a row that is false whatever the variables are.
        if lower == upper:
            return body == lower
        return None if (lower, upper) == (-np.inf, np.inf) else (_side(lower), body, _side(upper))

    def _in_cones(self, group: Rows, bodies: list[Scalar]) -> Iterator[Any]:
        """Each entry of a cone is a variable, as solvers want. Its equation has the cone's multiplier."""
        assert group.cone is not None
        for first in range(0, len(group), group.width):
            entries = [self._slack(floor, np.inf) for floor in group.cone.floors(group.width)]
            for place, entry in enumerate(entries, first):
                entry.set_value(1.0)  # inside the domain, for a solver that starts from the values
                yield bodies[place] - entry == float(group.lower[place])
            if (inequalities := group.cone.formula(entries, pyo)) is None:
                raise ModelError(
                    f"'{group.name}' has a {group.cone.feature}, which Pyomo lacks. Use pm.solve."
                )
            for inequality in inequalities:
                self._graphs.add(inequality)

    def _values(self, term: Term) -> Iterator[Scalar]:
        arguments = self._linear(term.matrix.to_sparse(), term.offset)
        for row in range(len(term.weights)):
            group = arguments[row * term.width : (row + 1) * term.width]
            if isinstance(value := written_atom(atom := term.loss.take(slice(row, row + 1)), group), Call):
                raise ModelError(
                    f"'{term.loss.name}' in '{term.name}' has no Pyomo expression. Use pm.solve; or give a "
                    "SmoothLoss its expression=..., and an atom of your own its formula()."
                )
            kept = self._formulas is not None and atom.entrywise
            yield remembered(self._formulas, value, Call(group, AtomFunction(atom))) if kept else value

    def _linear(self, matrix: Sparse, offset: Floats) -> list[Scalar]:
        matrix = sp.csr_array(matrix)
        terms = [a * self.x[j] for a, j in zip(matrix.data.tolist(), matrix.indices.tolist(), strict=True)]
        rows = (compress(terms[i:j], matrix.data[i:j]) for i, j in pairwise(matrix.indptr.tolist()))
        return [pyo.quicksum(row, 0.0) + shift for row, shift in zip(rows, offset.tolist(), strict=True)]

    def _slack(self, lower: float, upper: float) -> Any:
        slack = self._slacks.add()
        slack.bounds = _side(lower), _side(upper)
        return slack


def _side(value: float) -> float | None:
    return value if np.isfinite(value) else None
