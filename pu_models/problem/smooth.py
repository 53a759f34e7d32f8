"""A problem as the callbacks that NLP solvers take."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from .arrays import Floats, Sparse, concatenate
from .errors import BackendError

if TYPE_CHECKING:
    from .problem import Function, Problem


class SmoothProgram:
    """``minimise f(x)`` subject to ``lower ≤ c(x) ≤ upper`` and ``lb ≤ x ≤ ub``."""

    def __init__(self, problem: Problem) -> None:
        if "piecewise_loss" in problem.needs:
            raise BackendError(
                f"problem.smooth() cannot express the piecewise-linear loss in "
                f"'{problem.needs['piecewise_loss']}'. Take 'piecewise_loss' out of the backend's `accepts`."
            )
        self._problem = problem
        self.lower, self.upper = problem.lower, problem.upper
        self.lb, self.ub = problem.lb.copy(), problem.ub.copy()

    def objective(self, x: Floats) -> float:
        """``f(x)``."""
        return self._problem.objective(x)

    def gradient(self, x: Floats) -> Floats:
        """``∇f(x)``."""
        problem = self._problem
        gradient: Floats = problem.linear + problem.quadratic @ x
        for term in problem.terms:
            gradient += term.value_and_gradient(x)[1]
        if problem.function is not None:
            gradient[problem.function.columns] += problem.function.gradient(x)
        return gradient

    def constraints(self, x: Floats) -> Floats:
        """``c(x)``."""
        return concatenate([group.values(x) for group in self._problem.rows])

    def jacobian(self, x: Floats) -> Sparse:
        """``∂c/∂x``, in CSR form."""
        parts = [sp.csr_array((0, len(x)))]
        for group, linear in zip(self._problem.rows, self._linear_rows, strict=True):
            parts.append(linear if group.function is None else group.jacobian(x).to_sparse())
        return sp.vstack(parts, format="csr")

    def hessian(self, x: Floats, y: Floats) -> Sparse:
        """``∇²f(x) − Σᵢ yᵢ∇²cᵢ(x)``, full and in CSR form. ``y`` has the sign of ``Answer.row_duals``."""
        problem = self._problem
        hessian = problem.quadratic.copy()
        for term in problem.terms:
            hessian = hessian + term.matrix.gram(term.curvatures(term.arguments(x)))
        if problem.function is not None:
            hessian = hessian + _embedded_hessian(problem.function, x)
        for group, multipliers in zip(problem.rows, problem.split_rows(np.asarray(y)), strict=True):
            if group.function is not None:
                hessian = hessian - multipliers[0] * _embedded_hessian(group.function, x)
        return sp.csr_array(hessian)

    @cached_property
    def _linear_rows(self) -> list[Sparse]:
        return [group.matrix.to_sparse() for group in self._problem.rows]


def _embedded_hessian(function: Function, x: Floats) -> Sparse:
    local = sp.coo_array(function.hessian(x))
    places = (function.columns[local.row], function.columns[local.col])
    return sp.csr_array((local.data, places), (len(x), len(x)))
