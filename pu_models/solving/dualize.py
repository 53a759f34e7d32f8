"""The Lagrange dual of a convex model, as a model.

The primal is ``min q⊤x + ½x⊤Px + Σₖ wₖ⊤fₖ(Aₖx + bₖ)`` over ``lower ≤ Cx ≤ upper`` and bounds. With a variable
``uₖ`` for each term, multipliers ``y``, and ``g = q + Σₖ Aₖ⊤uₖ − C⊤y``, Fenchel's theorem gives the dual

    max  Σₖ (bₖ⊤uₖ − wₖ⊤fₖ*(uₖ/wₖ))  +  inf {y⊤r : lower ≤ r ≤ upper}  +  inf {g⊤x + ½x⊤Px : bounds}.

The last infimum falls apart by variable, into a square, a sign constraint or an equation. An atom that is
nested, or whose conjugate is no atom, is first replaced by its graph.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import count
from math import isqrt
from operator import add
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from .. import modeling as pm
from ..modeling.compiler import Layout, compile_model
from ..problem import (
    Block,
    Data,
    DataBlock,
    DiagonalBlock,
    Floats,
    Indices,
    Matrix,
    ModelError,
    Ones,
    PerRow,
    Problem,
    Rows,
    SparseData,
    Term,
)
from ..problem.arrays import as_run, pick, shared
from ..problem.cones import Cone, SemidefiniteCone
from ..problem.operators.kronecker import KroneckerData
from ..reductions.epigraph import Lifting, graph_needs
from .conjugates import Conjugate, conjugate, in_dual_cone, scaled


def dualize(model: Any) -> pyo.ConcreteModel:
    """The dual of a convex model: a model of the opposite sense, with the same optimal value.

    It has a Var named after each constraint, which at the optimum equals ``result.dual`` of it, and a Var
    ``u``, ``u_2``, … for each sum of an atom. Its constraints are named after the variables. Params count
    with their present values, and dense matrices are referred to, not copied.

    Raises
    ------
    ModelError
        If the model is not known to be convex, or nests an atom that has no graph.

    Examples
    --------
    >>> import pu_models as pm
    >>> X, y, model = np.array([[1.0, 2], [3, 4], [5, 7]]), np.array([1.0, 2, 4]), pyo.ConcreteModel()
    >>> model.w = pm.variables(2)
    >>> w = pm.array(model.w)
    >>> model.lasso = pm.Objective(expr=pm.sum_squares(X @ w - y) / 2 + 0.1 * pm.norm(w, 1))
    >>> print(pm.describe(dualize(model), names={"X": X, "y": y}))
    maximise    sum(-y*u) - sum(0.5*u**2)
    subject to  w[2]:  -0.1 <= -X.T @ u <= 0.1
    variables   u[3]
    data        y[3]
                X[3×2]
    """
    problem, layout = compile_model(model)
    for feature in {"integer", "nonlinear"} & problem.needs.keys():
        fault = "is an integer" if feature == "integer" else "is not known to be convex"
        raise ModelError(f"'{problem.needs[feature]}' {fault}, so the model has no exact dual. Relax it.")
    lifted = [term for term in problem.terms if term.concave or conjugate(term) is None]
    for term in (*lifted, *problem.nodes):
        if graph_needs(term) is None:
            fault = "is subtracted, which is not convex" if term.concave else "has no graph. Give it one"
            raise ModelError(f"The model has no dual: {term.loss.name} in '{term.name}' {fault}.")
    return _Dual(Lifting(problem, [*lifted, *problem.nodes]).problem, layout).model


class _Dual:
    """Builds ``model``. ``_pulls`` lists the summands ``matrix⊤·vector`` of ``q − g``."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem, self._layout = problem, layout
        self.model = pyo.ConcreteModel(name=f"dual of {layout.model.name}")
        self._value: list[Any] = []
        self._pulls: list[tuple[Matrix, Any]] = []
        self._add_rows()
        self._ridge = self._add_coupled()
        segments = self._segments()
        alone = {
            k: term
            for term in problem.terms
            for k, columns in enumerate(segments)
            if self._is_alone(term, columns)
        }
        for term in problem.terms:
            if term not in alone.values():
                self._add_term(term)
        for k, columns in enumerate(segments):
            self._add_columns(columns, alone.get(k))
        value = sum(self._value, problem.constant)
        sense = pyo.maximize if layout.sign > 0 else pyo.minimize
        self._add(
            layout.objective.parent_component().name, pm.Objective(expr=layout.sign * value, sense=sense)
        )

    def _add(self, name: str, component: Any) -> Any:
        names = (name if number == 1 else f"{name}_{number}" for number in count(1))
        self.model.add_component(next(each for each in names if not hasattr(self.model, each)), component)
        return component

    def _variables(self, name: str, shape: Any, low: PerRow = -np.inf, high: PerRow = np.inf) -> Any:
        bounds = [np.reshape(side, shape) if np.ndim(side) else side for side in map(shared, (low, high))]
        return pm.array(self._add(name, pm.variables(shape, bounds=bounds)))  # type: ignore[arg-type]

    def _require(self, name: str, low: PerRow, v: Any, high: PerRow) -> None:
        low, high = shared(low), shared(high)
        if np.isfinite(low).any() or np.isfinite(high).any():
            row = v == low if np.all(low == high) else (low, v, high)
            one_sided = v >= low if np.all(high == np.inf) else v <= high if np.all(low == -np.inf) else row
            self._add(name, pm.VectorConstraint(one_sided))

    def _add_linear(self, weights: PerRow, v: Any) -> None:
        if np.any(weights):
            self._value.append(pm.total(v, shared(weights)))

    def _add_infimum(self, lower: Floats, upper: Floats, y: Any) -> None:
        """``inf {y⊤r : lower ≤ r ≤ upper}``, for a ``y`` with the signs that keep it finite."""
        self._add_linear(np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0.0)), y)
        if (widths := np.where(np.isfinite(upper - lower), upper - lower, 0.0)).any():
            self._add_linear(-widths, pm.pos(-y))

    def _add_rows(self) -> None:
        """A Var for each constraint, and one for each group of rows that has been added."""
        problem, layout = self._problem, self._layout
        parents = {id(owner.parent_component()): owner.parent_component() for owner in layout.owners}
        sides = np.append(problem.lower, -np.inf), np.append(problem.upper, np.inf)  # Row −1 is switched off.
        declared = [self._multipliers(parent, layout.rows_of(parent), *sides) for parent in parents.values()]
        covered, first = {term.matrix.blocks for term in problem.terms if term.weights.all()}, 0
        for group in problem.rows:
            rows, first = np.arange(first, first + len(group)), first + len(group)
            if len(group) and rows[0] < layout.starts[-1]:
                y = _gathered(declared, rows)
            elif len(group) and not (group.name.startswith("the domain") and group.matrix.blocks in covered):
                y = self._hidden(group)
            else:
                continue  # A conjugate has the domain of its atom in it.
            self._add_infimum(group.lower, group.lower if group.cone else group.upper, y)
            self._pulls.append((group.matrix, y))

    def _multipliers(
        self, constraint: Any, rows: Indices, lower: Floats, upper: Floats
    ) -> tuple[Indices, Any]:
        """The rows of a constraint, and their multipliers in the problem's signs."""
        sign, name = self._layout.sign, constraint.name
        if isinstance(constraint, pm.VectorConstraint) and (comparison := constraint.comparison).cone:
            assert comparison.points is not None
            return rows, self._in_dual_cone(name, comparison.cone, comparison.points.shape, sign)
        low, high = _signs(lower[rows], upper[rows])
        low, high = (low, high) if sign > 0 else (-high, -low)
        if isinstance(constraint, pm.VectorConstraint):
            y = pm.vector(self._variables(name, constraint.shape, low, high))
        else:
            variable = self._add(
                name, pyo.Var(list(constraint.keys())) if constraint.is_indexed() else pyo.Var()
            )
            for entry, *bounds in zip(variable.values(), low.tolist(), high.tolist(), strict=True):
                entry.bounds = bounds
            y = pm.vector(variable)
        return rows, y if sign > 0 else -y

    def _in_dual_cone(self, name: str, cone: Cone, shape: tuple[int, ...], sign: float = 1.0) -> Any:
        """Multipliers in the shape (groups, width). Each group of a matrix cone is a symmetric Var."""
        if not isinstance(cone, SemidefiniteCone):
            y = scaled(self._variables(name, shape), sign)
            self._add(f"{name}_cone", pm.VectorConstraint(in_dual_cone(cone, y)))
            return y.ravel()
        order, packed = isqrt(2 * shape[1]), []
        for _ in range(shape[0]):
            matrix = scaled(pm.array(self._add(name, pm.variables((order, order), symmetric=True))), sign)
            self._add(f"{name}_cone", pm.VectorConstraint(matrix >> 0))
            packed.append(cone.packing(order) @ matrix.ravel())
        return packed[0] if len(packed) == 1 else pm.concatenate(packed)

    def _hidden(self, group: Rows) -> Any:
        if group.cone is None:
            return self._variables("nu", len(group), *_signs(group.lower, group.upper))
        return self._in_dual_cone("nu", group.cone, (len(group) // group.width, group.width))

    def _add_coupled(self) -> Floats:
        """The variables that ``P`` couples get a copy ``v``, as in Dorn's dual. Returns the others' ridge."""
        quadratic, ridge = self._problem.quadratic, self._problem.ridge
        if len(coupled := np.flatnonzero((quadratic != 0).sum(axis=1) > (ridge != 0))):
            v, inner = self._variables("v", len(coupled)), quadratic[coupled][:, coupled]
            self._value.append(-pm.quad_form(inner, v) / 2)
            self._pulls.append(
                (Matrix((len(coupled), len(ridge)), (DataBlock(SparseData(inner), coupled, -1.0),)), v)
            )
            ridge[coupled] = 0.0
        return ridge

    def _segments(self) -> list[Indices]:
        """Columns that are alike: of one Var, all with a ridge or none, and in the same dense blocks."""
        problem, layout = self._problem, self._layout
        starts = np.cumsum([layout.used[span].sum() for _, span in layout.slots.spans])
        labels = 2 * np.searchsorted(starts, np.arange(problem.n_variables), "right") + (self._ridge > 0)
        blocks = [block for part in problem.parts for block in part.matrix.blocks if _is_dense(block)]
        for block in blocks + [term.matrix.blocks[0] for term in problem.terms if _on_own_variables(term)]:
            labels = 2 * np.unique(labels, return_inverse=True)[1]
            labels[block.columns] += 1
        order = np.argsort(labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []

    def _is_alone(self, term: Term, columns: Indices) -> bool:
        """Whether a term is of just these free variables, so that ``g = 0`` can be solved for its ``u``."""
        if not (_on_own_variables(term) and len(own := term.matrix.blocks[0].columns) == len(columns)):
            return False
        bounded = np.isfinite(self._problem.lb[own]) | np.isfinite(self._problem.ub[own])
        return np.array_equal(np.sort(own), columns) and not (bounded.any() or self._ridge[own].any())

    def _add_term(self, term: Term, u: Any = None, name: str = "u") -> None:
        """``b⊤u − w⊤f*(u/w)``, with a Var for ``u`` unless it is given."""
        f, w = conjugate(term) or Conjugate(), shared(term.weights)
        each = np.repeat(term.weights, term.width)
        low, high = (each * np.where(each == 0, 0.0, side) for side in (f.low, f.high))
        flat = term.loss.entrywise or len(term.weights) == 1
        shape = (len(each),) if flat else (len(term.weights), term.width)
        if getattr(term.loss, "symmetric", False):
            u = pm.array(self._add(name, pm.variables((isqrt(term.width),) * 2, symmetric=True)))
            self._pulls.append((term.matrix.scaled(-1.0), pm.vector(u)))
        elif u is None:
            u = self._variables(name, shape, low, high)
            self._pulls.append((term.matrix.scaled(-1.0), pm.vector(u)))
        else:
            self._require(name, low, u, high)
            u = u if flat else u.reshape(shape)
        self._add_linear(term.offset, pm.vector(u))
        self._value.append(f.value(u, w))
        for row in f.rows(u, w):
            self._add(f"{name}_domain" if hasattr(self.model, name) else name, pm.VectorConstraint(row))

    def _add_columns(self, columns: Indices, alone: Term | None) -> None:
        """``inf {g⊤x + ½x⊤Px}`` over one segment."""
        problem, layout = self._problem, self._layout
        own = columns[0] < layout.n_declared
        name = (
            layout.slots.variable(np.flatnonzero(layout.used)[columns[0]]).parent_component().name
            if own
            else "slacks"
        )
        blocks = [b for matrix, _ in self._pulls for b in matrix.blocks if np.isin(b.columns, columns).any()]
        # Both sides are negated where each summand would show a minus.
        sign = -1.0 if alone is None and all(np.all(block.scale < 0) for block in blocks) else 1.0
        summands = [each for M, v in self._pulls for each in _transposed(M.scaled(sign), v, columns)]
        costs, lb, ub = sign * problem.linear[columns], problem.lb[columns], problem.ub[columns]
        pull = reduce(add, summands) if summands else pm.vector(0 * costs)
        excess = pull - shared(costs) if costs.any() else pull  # −sign·g
        if alone is not None:
            (block,) = alone.matrix.blocks
            self._add_term(
                alone, scaled(_rows(excess, np.searchsorted(columns, block.columns)), 1 / block.scale), name
            )
        elif self._ridge[columns].any():
            if np.isfinite(lb).any() or np.isfinite(ub).any():
                self._add_infimum(
                    lb, ub, z := self._variables(f"{name}_bounds", len(columns), *_signs(lb, ub))
                )
                excess = excess + scaled(z, sign)
            self._value.append(-pm.sum_squares(excess, shared(0.5 / self._ridge[columns])))
        else:
            low, high = _signs(lb, ub) if sign > 0 else _signs(ub, lb)
            self._require(name, costs - high, pull, costs - low)
            self._add_infimum(lb, ub, scaled(excess, -sign))


def _signs(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The bounds of the multiplier of a range. It is positive only on a lower side."""
    return np.where(np.isfinite(upper), -np.inf, 0.0), np.where(np.isfinite(lower), np.inf, 0.0)


def _gathered(declared: list[tuple[Indices, Any]], rows: Indices) -> Any:
    """The multipliers of some consecutive rows, from their constraints; 0 for a row that is off."""
    found = [(own, y) for own, y in declared if ((own >= rows[0]) & (own <= rows[-1])).any()]
    owned = np.concatenate([[-1], *(own for own, _ in found)])
    if np.array_equal(owned[1:], rows):
        return found[0][1] if len(found) == 1 else pm.concatenate([y for _, y in found])
    places, inside = np.zeros(len(rows), dtype=np.intp), (owned >= rows[0]) & (owned <= rows[-1])
    places[owned[inside] - rows[0]] = np.flatnonzero(inside)
    return pm.vector(pm.concatenate([0.0, *(y for _, y in found)]))[places]


def _is_dense(block: Block) -> bool:
    return isinstance(block, DataBlock) and not isinstance(block.data, SparseData)


def _on_own_variables(term: Term) -> bool:
    blocks = () if getattr(term.loss, "symmetric", False) else term.matrix.blocks
    return len(blocks) == 1 and isinstance(blocks[0], DiagonalBlock) and bool(np.all(blocks[0].scale))


def _rows(v: Any, places: Indices) -> Any:
    return v if np.array_equal(places, np.arange(len(v))) else v[as_run(places)]


def _transposed(matrix: Matrix, v: Any, columns: Indices) -> Iterator[Any]:
    """Each block's part of some rows of ``matrix⊤·v``."""
    for block in matrix.blocks:
        if not (inside := np.isin(block.columns, columns)).any():
            continue
        places = np.flatnonzero(inside)[np.argsort(block.columns[inside])]
        if isinstance(block, DiagonalBlock) and len(places) == len(columns):
            yield scaled(_rows(v, places), pick(block.scale, places))
        elif isinstance(block, DataBlock) and len(places) == len(columns):
            inner, outer = (block.scale, 1.0) if np.ndim(block.scale) else (1.0, block.scale)
            product = scaled(_transposed_data(block.data, scaled(v, inner)), outer)
            yield _rows(product if block.mixing is None else block.mixing.T @ product, places)
        else:
            yield sp.csr_array(block.to_sparse(matrix.shape[1]).T)[columns] @ v


def _transposed_data(data: Data, v: Any) -> Any:
    if isinstance(data, Ones):
        return v.sum(axis=0) if v.ndim > 1 else pm.vector(v.sum())
    if not isinstance(data, KroneckerData):
        return pm.matmul(vars(data)["array"].T, v)
    if data.rows is not None:
        v = DiagonalBlock(data.rows).to_sparse(data.factor.shape[0] * data.copies).T @ v
    return _transposed_data(data.factor, v.reshape(-1, data.copies)).ravel()
