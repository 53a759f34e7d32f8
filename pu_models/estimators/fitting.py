"""Solving an estimator's Pyomo model under the user's constraints, and reading the answer."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyomo.environ as pyo
from numpy.typing import NDArray
from pyomo.core.expr.relational_expr import RelationalExpression
from sklearn.utils import check_array

import pu_models as pm

from ..formulations.arguments import Scores
from ..modeling.expressions.vector import Comparison
from ..problem.arrays import Floats, Indices
from ..problem.inputs import is_dask
from ..tables.names import tidy
from .basis import Basis
from .raw_variables import raw_variables
from .rows import Table, take

Model: TypeAlias = Any  # a pyo.ConcreteModel


@dataclass(frozen=True)
class Context:
    """What ``constraints(model, context)`` is told about the model that it may edit.

    Attributes
    ----------
    X : array, sparse matrix or Dask array
        The rows that this model trains on, as the estimator got them: after the earlier steps of a pipeline.
        Of a table with text, dates or gaps, these are the prepared features, which are scaled.
    names : tuple of str
        Those of the columns of `X`, if they have any.
    groups : ndarray or None
        Their entries of ``fit(…, groups=…)``.
    rows : ndarray
        Their positions in the ``X`` given to ``fit``, which in cross-validation is one fold's part.
    label : object
        The class that a positive score stands for; None for a numeric target.
    """

    X: Table
    groups: NDArray[Any] | None
    rows: Indices
    label: Any
    names: tuple[str, ...] = field(repr=False)
    _scores: Callable[[Table], Any] = field(repr=False)
    _weights: Any = field(repr=False)
    _spans: Mapping[str, slice] = field(repr=False)

    def weights(self, column: str | int) -> Any:
        """The vector of all the weights that come from one of your columns, by its name or its position.

        Text and dates have several. A column that was set aside has one weight of 0.
        """
        if self._weights is None:
            raise pm.ModelError("Only a linear score has weights for a column. Pass kernel='linear'.")
        spans = self._spans or {name: slice(j, j + 1) for j, name in enumerate(self.names)}
        places = list(spans.values()) or [slice(j, j + 1) for j in range(self.X.shape[1])]
        by_key: dict[Any, slice] = dict(enumerate(places))
        by_key |= spans
        if (span := by_key.get(column, spans.get(tidy(str(column))))) is None:
            known = list(spans) or f"the positions 0 to {len(places) - 1}"
            raise pm.ModelError(f"context.weights got {column!r}, which is no column. Pass one of {known}.")
        return pm.vector(self._weights)[span] if span.stop else 0 * pm.vector(self._weights)[:1]

    def scores(self, X: Any) -> Any:
        """The vector of the model's scores for rows like those of `X`, for use in a constraint."""
        if self.names and (names := tuple(getattr(X, "columns", self.names))) != self.names:
            raise pm.ModelError(
                f"context.scores got the columns {list(names)}, but fit got {list(self.names)}. "
                "Pass the same, in order."
            )
        if not is_dask(X):
            X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
        if X.shape[1] != self.X.shape[1]:
            raise pm.ModelError(
                f"context.scores got {X.shape[1]} columns, but fit got {self.X.shape[1]}. Pass the same."
            )
        return self._scores(X)


Constraints: TypeAlias = Callable[[Model, Context], object]


class LinearScore(NamedTuple):
    """The score ``features @ alpha + b`` of one solved model, and the added constraints' multipliers."""

    alpha: Floats
    b: float
    certificate: pm.Certificate
    multipliers: dict[str, Any]


class Posed(NamedTuple):
    """A model that is ready to solve, its `scores` of features, and the constraints that the user `added`."""

    model: Model
    scores: Scores
    added: list[Any]

    def read(self, result: pm.Result) -> LinearScore:
        alpha, b = result.value(self.scores.coefficients), result.value(self.scores.intercept)
        return LinearScore(
            alpha, b, result.certificate, {each.name: result.dual(each) for each in self.added}
        )


@dataclass(frozen=True)
class Solver:
    """A backend's name, the user's edit of every model, and the rows that the edit is told of.

    It travels to joblib's workers, so it holds rows only if there are constraints.
    """

    name: str
    constraints: Constraints | None = None
    names: tuple[str, ...] = ()
    X: Table = None
    groups: NDArray[Any] | None = None
    rows: Any = None
    spans: Mapping[str, slice] = field(default_factory=dict)  # of a prepared table's columns in `X`

    def __post_init__(self) -> None:
        if self.constraints is not None and not callable(self.constraints):
            raise pm.ModelError("constraints is not callable. Pass a function of (model, context), or None.")

    def on(self, rows: Indices, X: Table = None, places: Indices | None = None) -> "Solver":
        """The solver of a model that trains on some `rows`. A sample `X` may have them at `places`."""
        if self.constraints is None:
            return self
        table = take(self.X, rows) if places is None else take(X, places)
        return replace(self, X=table, groups=None if self.groups is None else self.groups[rows], rows=rows)

    def pose(self, model: Model, label: Any, basis: Basis, weights: str = "alpha") -> Posed:
        """Constrain a model of ``basis.features``, whose coefficients have the name `weights`."""
        scores = model.scores
        moved = (
            self.constraints is not None
            and basis.centers is None
            and (basis.shift is not None or basis.divisors is not None)
        )
        with raw_variables(model, basis, weights) if moved else nullcontext():
            linear = model.component(weights) if basis.centers is None else None
            added = self.constrain(model, label, lambda X: scores(basis.features(X)), linear)
        return Posed(model, scores, added)

    def constrain(
        self, model: Model, label: Any, scores: Callable[[Table], Any], weights: Any = None
    ) -> list[Any]:
        """Let the user edit the model, and return the added constraints. `weights` are the columns'."""
        if self.constraints is None:
            return []
        ours = {id(each): each for each in model.component_objects(pyo.Constraint)}
        context = Context(self.X, self.groups, self.rows, label, self.names, scores, weights, self.spans)
        if _is_loose(self.constraints(model, context)):
            raise pm.ModelError(
                "constraints returned a constraint that is not in the model. Add it there, as in "
                "model.fair = pyo.Constraint(expr=...)."
            )
        return [each for each in model.component_objects(pyo.Constraint) if id(each) not in ours]

    def solve(self, posed: Posed) -> LinearScore:
        return posed.read(pm.solve(posed.model, self.name))


def _is_loose(returned: object) -> bool:
    """Whether a function's result holds a constraint that would be ignored."""
    if isinstance(returned, list | tuple):
        return any(map(_is_loose, returned))
    if isinstance(returned, pyo.Constraint):
        return returned.parent_block() is None
    return isinstance(returned, RelationalExpression | Comparison)


def weakest(certificates: Sequence[pm.Certificate]) -> pm.Certificate:
    """The certificate with the largest residual."""
    return max(certificates, key=lambda each: max(each.primal, each.dual, each.gap))


def by_class(multipliers: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """One model's multipliers or, of several, a row for each: zeros where a model lacks that constraint."""
    if len(multipliers) == 1:
        return multipliers[0]
    stacked = {}
    for name, example in {name: value for each in multipliers for name, value in each.items()}.items():
        rows = [each.get(name, np.zeros_like(example)) for each in multipliers]
        stacked[name] = np.array(rows) if len(set(map(np.shape, rows))) == 1 else rows
    return stacked
