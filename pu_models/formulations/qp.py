"""A general quadratic program from its matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from ..modeling import Objective, VectorConstraint, matmul, quad_form, total, variables, vector
from ..problem import Floats, ModelError, spread
from ..problem.inputs import as_matrix, as_number, as_per_row, as_vector, with_missing
from .arguments import referred, rows_of


def quadratic_program(
    P: Any,
    q: Any,
    *,
    A: Any = None,
    lower: Any = None,
    upper: Any = None,
    lb: Any = None,
    ub: Any = None,
    constant: float = 0,
) -> pyo.ConcreteModel:
    """``minimise ½x⊤Px + q⊤x + constant`` subject to ``lower ≤ Ax ≤ upper`` and ``lb ≤ x ≤ ub``.

    The model has the variable ``x`` and, if ``A`` is given, the constraint ``rows``. ``P`` is the whole
    matrix, not one triangle, or None in an LP. Sides and bounds are numbers or vectors, with ``±inf`` or
    None for none.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = quadratic_program(np.eye(2), [0, 0], A=[[1, 1]], lower=2)
    >>> pm.solve(model).value(model.x).round(6)
    array([1., 1.])
    """
    if P is None:  # a linear program
        P = sp.csr_array((len(as_vector("q", q)),) * 2)
    P = referred("P", P)
    q = as_vector("q", q, like=rows_of("P", P))
    lb, ub = _sides(("lb", lb), ("ub", ub), rows_of("P", P))
    if A is None and (lower is not None or upper is not None):
        raise ModelError(
            "lower and upper are the sides of A @ x, and A is missing. Pass A, or use lb and ub."
        )

    model = pyo.ConcreteModel()
    model.x = variables(len(q), bounds=(lb, ub))
    x = vector(model.x)
    model.objective = Objective(expr=quad_form(P, x) / 2 + total(x, q) + as_number("constant", constant))
    if A is not None:
        A = A if getattr(A, "ndim", 0) == 2 else as_matrix("A", A, allow_empty=True)
        lower, upper = _sides(("lower", lower), ("upper", upper), rows_of("A", A))
        body = matmul(referred("A", A, columns_of=("P", P)), x, name="A") if A.shape[0] else x[:0]
        model.rows = VectorConstraint((lower, body, upper))
    return model


def _sides(lower: tuple[str, Any], upper: tuple[str, Any], like: tuple[str, int]) -> list[Floats]:
    sides = []
    for (name, side), missing in ((lower, -np.inf), (upper, np.inf)):
        values = as_per_row(name, with_missing(side, missing), like, allow_infinite=True)
        if np.any(values == -missing):
            raise ModelError(
                f"{name} has the value {-missing}, which no point can meet. Pass {missing} for none."
            )
        sides.append(spread(values, like[1]))
    return sides
