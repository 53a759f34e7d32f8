"""Solutions of the P-SVM's primal and dual as plain arrays, and the objectives in plain NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import PSVMData
from .compare import ACCURACY, assert_equal, gradient_allowance


@dataclass(frozen=True, eq=False)
class Solution:
    """A primal point ``(w, ξ±)`` and a dual point ``α±``. A model that lacks ``ξ`` has zeros for it."""

    data: PSVMData
    w: Floats
    xi_plus: Floats
    xi_minus: Floats
    alpha_plus: Floats
    alpha_minus: Floats

    @property
    def alpha(self) -> Floats:
        """``α⁺ − α⁻``."""
        return self.alpha_plus - self.alpha_minus

    @property
    def xi(self) -> Floats:
        """``ξ⁺ + ξ⁻``."""
        return self.xi_plus + self.xi_minus

    @property
    def r(self) -> Floats:
        """``K⊤(Xw − y)``."""
        return self.data.K.T @ (self.data.X @ self.w - self.data.y)

    @property
    def r_size(self) -> Floats:
        """The size of the terms of ``r ± ε``."""
        data = self.data
        size: Floats = np.abs(data.K.T) @ (np.abs(data.X) @ np.abs(self.w) + np.abs(data.y))
        return size + (data.epsilon or 0)

    @property
    def complexity(self) -> float:
        """``‖Xw‖²``."""
        return float(np.sum((self.data.X @ self.w) ** 2))

    @property
    def fit(self) -> float:
        """``α⊤K⊤y``."""
        return float(self.data.y @ self.data.K @ self.alpha)

    @property
    def slack_term(self) -> float:
        """``|α|⊤ξ``."""
        return float(np.abs(self.alpha) @ self.xi)

    @property
    def selection_term(self) -> float:
        """``ε‖α‖₁``."""
        return float((self.data.epsilon or 0) * np.abs(self.alpha).sum())

    @property
    def primal(self) -> float:
        """The primal objective."""
        return float(self.complexity / 2 + (self.data.C or 0) * self.xi.sum())

    @property
    def dual(self) -> float:
        """The dual objective."""
        return float(np.sum((self.data.K @ self.alpha) ** 2) / 2 - self.fit + self.selection_term)

    @property
    def allowance(self) -> float:
        """The error allowed in an objective: the terms are ``‖Xw‖²`` and ``α⊤r``, and their parts."""
        return float(ACCURACY * (1 + self.complexity + np.abs(self.alpha) @ (self.r_size + self.xi)))

    @property
    def r_allowance(self) -> Floats:
        """The error allowed in ``r``, which is the dual's gradient."""
        return gradient_allowance(self.r_size, self.dual)


def primal_model(data: PSVMData) -> Any:
    """The primal that goes with the data's ``C`` and ``ε``."""
    if data.epsilon is None:
        return pm.psvm_primal(data.X, data.Z, data.y, C=cast(float, data.C))
    return pm.psvm_selection_primal(data.X, data.Z, data.y, epsilon=data.epsilon, C=data.C)


def solve_primal(data: PSVMData, solver: str) -> Solution:
    """Solve the primal. ``α`` comes from its multipliers."""
    result = pm.solve(model := primal_model(data), solver)
    alpha = np.asarray(result.dual(model.lower) + result.dual(model.upper))
    plus, minus = (0 * alpha, 0 * alpha) if data.C is None else _values(result, model.xi_plus, model.xi_minus)
    solution = Solution(data, np.asarray(result.value(model.w)), plus, minus, *parts(alpha))
    assert_equal(
        "the reported and the primal objective", result.objective, solution.primal, solution.allowance
    )
    return _recorded(solution)


def solve_dual(data: PSVMData, solver: str) -> Solution:
    """Solve the dual. The primal point is ``w = Zα``, with the least slacks that it needs."""
    if data.epsilon is None:
        model = pm.psvm_dual(data.K, data.y, C=cast(float, data.C))
        result = pm.solve(model, solver)
        plus, minus = parts(np.asarray(result.value(model.alpha)))
    else:
        model = pm.psvm_selection_dual(data.K, data.y, epsilon=data.epsilon, C=data.C)
        result = pm.solve(model, solver)
        plus, minus = _values(result, model.alpha_plus, model.alpha_minus)
    r = data.K.T @ (data.K @ (plus - minus) - data.y)
    excess = np.maximum(0, np.abs(r) - (data.epsilon or 0)) * (data.C is not None)
    solution = Solution(data, data.Z @ (plus - minus), *parts(-np.sign(r) * excess), plus, minus)
    assert_equal("the reported and the dual objective", result.objective, solution.dual, solution.allowance)
    return _recorded(solution)


def parts(vector: Floats) -> tuple[Floats, Floats]:
    """The positive and the negative part."""
    return np.maximum(vector, 0), np.maximum(-vector, 0)


def _values(result: pm.Result, plus: Any, minus: Any) -> tuple[Floats, Floats]:
    return np.asarray(result.value(plus)), np.asarray(result.value(minus))


def _recorded(solution: Solution) -> Solution:
    """Count a term as active only if leaving it out would be noticed."""
    C, noticed = solution.data.C, 10 * solution.allowance
    event("slack active", solution.slack_term > noticed)
    event("selection term active", solution.selection_term > noticed)
    event("α at its bound", C is not None and np.abs(solution.alpha).max() > 0.999 * C)
    return solution
