"""What every fit shares: the user's constraints, the solver, parallel work and progress."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyomo.environ as pyo
from joblib import effective_n_jobs
from pyomo.core.expr.relational_expr import RelationalExpression
from sklearn.utils import check_array
from sklearn.utils.parallel import Parallel, delayed

import pu_models as pm

from ..modeling.expressions.vector import Comparison
from ..problem.arrays import Indices
from ..problem.inputs import is_dask
from .basis import Basis, offsets
from .rows import Mask, Table

Model: TypeAlias = Any  # a pyo.ConcreteModel
Progress: TypeAlias = Callable[[str, int, int], object]
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Context:
    """What ``constraints(model, context)`` is told about the model that it may edit.

    Attributes
    ----------
    rows : ndarray
        The positions, in the ``X`` given to ``fit``, of the rows that this model is trained on.
    label : object
        The class that a positive score stands for; None for a numeric target.
    """

    rows: Indices
    label: Any
    _columns: int = field(repr=False)
    _names: tuple[str, ...] = field(repr=False)
    _scores: Callable[[Table], Any] = field(repr=False)

    def scores(self, X: Any) -> Any:
        """The vector of the model's scores for raw rows, for use in a constraint."""
        if self._names and (names := tuple(getattr(X, "columns", self._names))) != self._names:
            raise pm.ModelError(
                f"context.scores got the columns {list(names)}, but fit got {list(self._names)}. "
                "Pass the same, in order."
            )
        if not is_dask(X):
            X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
        if X.shape[1] != self._columns:
            raise pm.ModelError(
                f"context.scores got {X.shape[1]} columns, but fit got {self._columns}. Pass the same."
            )
        return self._scores(X)


Constraints: TypeAlias = Callable[[Model, Context], object]


@dataclass(frozen=True)
class Solver:
    """A backend's name, and the user's edit of every model. It travels to joblib's workers."""

    name: str
    constraints: Constraints | None
    columns: int
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.constraints is not None and not callable(self.constraints):
            raise pm.ModelError("constraints is not callable. Pass a function of (model, context), or None.")

    def linear_basis(self, X: Table, used: Mask | None = None) -> Basis:
        """The raw columns. The free intercept absorbs a shift, unless a constraint may speak of it."""
        used = np.ones(X.shape[0], bool) if used is None else used
        return Basis(shift=offsets(X, used) if self.constraints is None else None)

    def constrain(self, model: Model, rows: Indices, label: Any, scores: Callable[[Table], Any]) -> None:
        if self.constraints is None:
            return
        if _is_loose(self.constraints(model, Context(rows, label, self.columns, self.names, scores))):
            raise pm.ModelError(
                "constraints returned a constraint that is not in the model. Add it there, as in "
                "model.fair = pyo.Constraint(expr=...)."
            )

    def solve(self, model: Model, start: pm.Result | None = None) -> pm.Result:
        return pm.solve(model, self.name, start=start)


def _is_loose(returned: object) -> bool:
    """Whether a function's result holds a constraint that would be ignored."""
    if isinstance(returned, list | tuple):
        return any(map(_is_loose, returned))
    if isinstance(returned, pyo.Constraint):
        return returned.parent_block() is None
    return isinstance(returned, RelationalExpression | Comparison)


@dataclass(frozen=True)
class Workers:
    """Runs a stage's tasks through joblib, and reports how many are done."""

    n_jobs: int | None = None
    verbose: bool | int | Progress = False

    def report(self, stage: str, done: int, total: int) -> None:
        if callable(self.verbose):
            self.verbose(stage, done, total)
        elif self.verbose:
            print(f"{stage}: {done}/{total}", file=sys.stderr, flush=True)

    def map(
        self, stage: str, task: Callable[..., Outcome], arguments: Sequence[tuple[Any, ...]]
    ) -> list[Outcome]:
        # Not every joblib backend can yield results as they come, so progress is reported between batches.
        step = effective_n_jobs(self.n_jobs) if self.verbose else len(arguments)
        outcomes: list[Outcome] = []
        self.report(stage, 0, len(arguments))
        with Parallel(self.n_jobs if len(arguments) > 1 else 1) as parallel:
            for start in range(0, len(arguments), step):
                outcomes += parallel(delayed(task)(*each) for each in arguments[start : start + step])
                self.report(stage, len(outcomes), len(arguments))
        return outcomes


def weakest(certificates: Sequence[pm.Certificate]) -> pm.Certificate:
    """The certificate with the largest residual."""
    return max(certificates, key=lambda each: max(each.primal, each.dual, each.gap))
