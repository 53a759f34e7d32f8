"""The parts of a compiled problem, and their values at a point."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp

from .arrays import Floats, Indices, Sparse, concatenate, dense_if_full
from .cones import Cone
from .operators.matrix import Matrix
from .term import Node, Term


class Function(Protocol):
    """A smooth scalar function of the variables ``columns``. Its methods take the whole of ``x``."""

    name: str
    columns: Indices

    def value(self, x: Floats) -> float:
        """The value; NaN outside the function's domain."""

    def gradient(self, x: Floats) -> Floats:
        """The gradient over ``columns``."""

    def hessian(self, x: Floats) -> Sparse:
        """The Hessian over ``columns``, full and symmetric. It stores the same entries at every ``x``."""

    def written(self, x: Sequence[Any]) -> Any:
        """The function as a Pyomo expression, given one for each variable."""


PARTIAL_RESULT = "a partial result"
"""How the name of an auxiliary column begins, and that of the row which defines it."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A group of constraints, ``lower ≤ matrix·x ≤ upper``. A missing side is ``±inf``.

    A row of a vector constraint that is switched off stays in its group with both sides missing. A
    nonlinear constraint is a group of one row, whose body also has ``function(x)``. In a group with a
    ``cone``, each run of ``width`` entries of ``matrix·x − lower`` lies in that cone instead.
    """

    name: str
    matrix: Matrix
    lower: Floats
    upper: Floats
    function: Function | None = None
    cone: Cone | None = None
    width: int = 1

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def values(self, x: Floats) -> Floats:
        """The bodies at ``x``."""
        values = self.matrix.matvec(x)
        return values if self.function is None else values + self.function.value(x)

    def jacobian(self, x: Floats) -> Matrix:
        """The bodies' derivatives at ``x``."""
        if self.function is None:
            return self.matrix
        row = self.matrix.to_sparse().toarray()
        row[0, self.function.columns] += self.function.gradient(x)
        return Matrix.from_sparse(row)


@dataclass(frozen=True, eq=False)
class Statement:
    """``minimise constant + linear⊤x + ½x⊤·quadratic·x + Σ terms + function(x)`` over rows and bounds.

    Variables are in their order of declaration, and a fixed one has ``lb == ub``. ``quadratic`` is
    sparse, symmetric and in CSR form; it has the ridge penalties on its diagonal. Multipliers have one
    entry for each row of each group, in order. Nothing here may be written to.

    The last variables stand for the values of the ``nodes``, which are atoms inside other expressions.
    ``integers`` lists the columns that must be whole numbers.
    """

    constant: float
    linear: Floats
    quadratic: Sparse
    terms: tuple[Term, ...]
    rows: tuple[Rows, ...]
    lb: Floats
    ub: Floats
    function: Function | None = None
    variable_name: Callable[[int], str] = "x[{}]".format
    row_name: Callable[[int], str] = "row[{}]".format
    nodes: tuple[Node, ...] = ()
    integers: Indices = field(default_factory=lambda: np.zeros(0, np.intp))

    @property
    def n_variables(self) -> int:
        """The length of ``x``."""
        return len(self.linear)

    @property
    def n_rows(self) -> int:
        """The length of the multipliers ``y``."""
        return sum(map(len, self.rows))

    @property
    def ridge(self) -> Floats:
        """The diagonal of ``quadratic``, as a new array."""
        return np.array(dense_if_full(self.quadratic).diagonal())

    @property
    def lower(self) -> Floats:
        """The lower sides of all rows."""
        return concatenate([group.lower for group in self.rows])

    @property
    def upper(self) -> Floats:
        """The upper sides of all rows."""
        return concatenate([group.upper for group in self.rows])

    @property
    def in_memory(self) -> bool:
        """False if some matrix has its rows elsewhere, as a Dask array has."""
        return all(part.matrix.in_memory for part in self.parts)

    @property
    def atoms(self) -> tuple[Term, ...]:
        """The terms, and then the nodes. Slopes are listed in this order."""
        return self.terms + self.nodes

    @property
    def parts(self) -> tuple[Term | Rows, ...]:
        """All that has a matrix."""
        return self.atoms + self.rows

    @cached_property
    def needs(self) -> dict[str, str]:
        """Each feature that a backend must accept to take this problem, and a component that has it."""
        needs = self.needs_beside_atoms
        return needs | {term.feature: term.name for term in reversed(self.atoms) if term.feature not in needs}

    @property
    def needs_beside_atoms(self) -> dict[str, str]:
        """Those of the `needs` that no reduction removes."""
        needs: dict[str, str] = {}
        for group in filter(len, self.rows):
            needs.setdefault(group.cone.feature if group.cone else "rows", group.name)
        if self.quadratic.nnz:
            needs["quadratic"] = "objective"
        for function in (self.function, *(group.function for group in self.rows)):
            if function is not None:
                needs.setdefault("nonlinear", function.name)
        if len(self.integers):
            needs["integer"] = self.variable_name(int(self.integers[0]))
        return needs

    @cached_property
    def convex(self) -> bool:
        """Whether the problem is known to be convex. A general nonlinear expression is not."""
        return "nonlinear" not in self.needs and not any(term.concave for term in self.atoms)

    def split_rows(self, y: Floats) -> list[Floats]:
        """Views of a vector over all rows, one for each group."""
        return [y[start:end] for start, end in pairwise(accumulate(map(len, self.rows), initial=0))]

    def objective(self, x: Floats) -> float:
        """The objective at ``x``."""
        value = self.constant + x @ (self.linear + self.quadratic @ x / 2)
        value += sum(term.value(x) for term in self.terms)
        return float(value if self.function is None else value + self.function.value(x))

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """The objective without its constant, and its gradient, in one pass over each term."""
        pull = dense_if_full(self.quadratic) @ x
        value, gradient = float(x @ (self.linear + pull / 2)), self.linear + pull
        for term in self.terms:
            part, slope = term.value_and_gradient(x)
            value, gradient = value + part, gradient + slope
        if self.function is not None:
            value += self.function.value(x)
            gradient[self.function.columns] += self.function.gradient(x)
        return value, gradient

    def curvatures(self, x: Floats) -> Floats:
        """About the diagonal of the objective's Hessian. The coupling within a group is left out."""
        diagonal = self.ridge
        for term in self.terms:
            diagonal += term.sum_over_rows(_hessian_diagonal, x)[0]
        if self.function is not None:
            diagonal[self.function.columns] += self.function.hessian(x).diagonal()
        return diagonal

    def with_rows(self, added: Iterable[Rows]) -> Self:
        """The problem with further groups after its own. Each of their rows goes by its group's name."""
        added, own = tuple(added), self.n_rows
        ends = own + np.cumsum([len(group) for group in added])

        def row_name(row: int) -> str:
            return self.row_name(row) if row < own else added[np.searchsorted(ends, row, "right")].name

        return replace(self, rows=self.rows + added, row_name=row_name)

    def with_sides(self, lower: Floats, upper: Floats) -> Self:
        """The problem with other sides for all its rows."""
        parts = zip(self.rows, self.split_rows(lower), self.split_rows(upper), strict=True)
        return replace(self, rows=tuple(replace(group, lower=low, upper=up) for group, low, up in parts))

    def with_matrices(self, change: Callable[[Matrix], Matrix]) -> Self:
        """The problem with its matrices changed, or itself if none is. Parts that share one still do."""
        new = {matrix: change(matrix) for matrix in {part.matrix for part in self.parts}}
        if all(old is own for old, own in new.items()):
            return self
        return replace(
            self,
            terms=tuple(replace(term, matrix=new[term.matrix]) for term in self.terms),
            nodes=tuple(replace(node, matrix=new[node.matrix]) for node in self.nodes),
            rows=tuple(replace(group, matrix=new[group.matrix]) for group in self.rows),
        )

    def relaxed(self) -> Self:
        """The problem in which the integers may take any value within their bounds."""
        return replace(self, integers=self.integers[:0])

    def with_integers_fixed(self, x: Floats) -> Self:
        """The continuous problem that is left with each integer held at its allowed value nearest ``x``."""
        if not len(self.integers):
            return self
        lb, ub, whole = self.lb.copy(), self.ub.copy(), self.integers
        nearest = np.round(np.nan_to_num(x[whole]))
        lb[whole] = ub[whole] = np.clip(nearest, *self.whole_bounds()) + 0.0
        return replace(self.relaxed(), lb=lb, ub=ub)

    def whole_bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each integer. A computed bound may miss one by rounding."""
        return np.ceil(self.lb[self.integers] - 1e-9), np.floor(self.ub[self.integers] + 1e-9)

    def with_node_values(self, x: Floats) -> Floats:
        """``x``, with each node's columns computed from the variables before them."""
        x = x.copy() if self.nodes else x
        for node in self.nodes:
            x[node.columns] = node.loss.value(node.arguments(x))
        return x

    def widened(self, linear: Floats, lb: Floats, ub: Floats) -> Self:
        """The problem with further variables after its own, which have these costs and bounds."""
        size, width = self.n_variables, self.n_variables + len(linear)
        quadratic = sp.csr_array(self.quadratic, copy=True)
        quadratic.resize(width, width)
        return replace(
            self,
            linear=np.append(self.linear, linear),
            quadratic=quadratic,
            terms=tuple(term.widened(width) for term in self.terms),
            nodes=tuple(node.widened(width) for node in self.nodes),
            rows=tuple(replace(group, matrix=group.matrix.widened(width)) for group in self.rows),
            lb=np.append(self.lb, lb),
            ub=np.append(self.ub, ub),
            variable_name=lambda j: self.variable_name(j) if j < size else "an added variable",
        )


def _hessian_diagonal(term: Term, x: Floats) -> tuple[Floats]:
    return (term.matrix.gram_diagonal(term.curvatures(term.arguments(x))),)
