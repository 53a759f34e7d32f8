"""The claims of specs/warm-start.md."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
from hypothesis import strategies as st

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import WarmStartData, arrays, warm_start_data
from .claim import for_all
from .compare import ACCURACY, ROUNDING, assert_at_most, assert_equal, gradient_allowance, norm, radius

DATA = st.shared(warm_start_data(), key="warm-start data")


class Fit:
    """A point ``(w, b)`` on some data, with its errors ``e`` and its objective in plain NumPy."""

    def __init__(self, data: WarmStartData, w: Floats, b: float) -> None:
        self.data, self.w, self.b = data, w, b
        squared = data.loss == "squared_hinge"
        self.curvature = data.lam if squared else 2 * data.lam  # of the penalty, in s∘(w − w₀)
        self.penalty = self.curvature / 2 * norm(data.scale * (w - data.w0)) ** 2
        self.margins = data.y * (data.X @ w + b)
        self.margin_size = 1 + np.abs(data.X) @ np.abs(w) + abs(b)
        self.e = np.maximum(0, 1 - self.margins)
        self.objective = self.penalty + float(data.weights @ (self.e**2 / 2 if squared else self.e))
        slope = self.e if squared else 1
        self.allowance = ACCURACY * float(1 + self.penalty + data.weights @ (slope * self.margin_size))

    @classmethod
    def of_model(cls, data: WarmStartData, model: pyo.ConcreteModel) -> Fit:
        """The point that a solve has left in a model."""
        return cls(data, values(model.w), pyo.value(model.b) if data.intercept else 0.0)

    @property
    def radius(self) -> float:
        """How far ``s∘w`` may be from that of the true solution."""
        return radius(self.allowance, self.curvature)

    def assert_same_solution(self, other: Fit, name: str) -> None:
        """Assert that both points have the same objective and the same ``w``."""
        within = self.allowance + other.allowance
        assert_equal(f"the optimum and that of {name}", self.objective, other.objective, within)
        distance = norm(self.data.scale * (self.w - other.w))
        assert_equal(f"the distance from the w of {name}", distance, 0, self.radius + other.radius)


def values(variable: pyo.Var) -> Floats:
    """The values in an indexed variable."""
    return np.array([entry.value for entry in variable.values()], dtype=float)


def solve(data: WarmStartData, solver: str) -> Fit:
    """Solve the model, and assert from the arrays that the answer is optimal."""
    model = pm.warm_start_svm(**vars(data))
    result = pm.solve(model, solver)
    fit = Fit.of_model(data, model)
    assert_equal("the reported objective and the true one", result.objective, fit.objective, fit.allowance)
    _assert_optimal(fit, np.asarray(result.dual(model.margin)))
    margins = fit.margins[data.weights > 0]
    event("slack active", np.any(margins < 0.99))
    event("slack at its bound", np.any(margins > 1.01))
    event("solution on a kink", np.any(np.abs(margins - 1) < 1e-6))
    return fit


def _assert_optimal(fit: Fit, beta: Floats) -> None:
    """Assert that ``β`` balances the penalty's gradient, and that each ``βᵢ`` is a slope of row i's loss."""
    data, costs = fit.data, fit.data.weights
    stiffness = fit.curvature * data.scale**2
    size = stiffness * (np.abs(fit.w) + np.abs(data.w0)) + np.abs(beta) @ np.abs(data.X)
    within = gradient_allowance(size, fit.objective)
    assert_equal(
        "the penalty's gradient and X⊤(y∘β)", stiffness * (fit.w - data.w0), (data.y * beta) @ data.X, within
    )
    if data.intercept:
        assert_equal("y⊤β", data.y @ beta, 0, gradient_allowance(np.abs(beta).sum(), fit.objective))
    limit = costs if data.loss == "hinge" else np.where(costs > 0, np.inf, 0)
    assert_equal("β and its range", beta, np.clip(beta, 0, limit), gradient_allowance(costs, fit.objective))
    # Fenchel's inequality, loss + conjugate ≥ β·(1 − margin), is an equality exactly at a slope.
    conjugate = 0 if data.loss == "hinge" else np.sum(beta[costs > 0] ** 2 / costs[costs > 0]) / 2
    total = fit.objective - fit.penalty + conjugate
    assert_equal(
        "the losses with their conjugates and β⊤(1 − margin)", total, beta @ (1 - fit.margins), fit.allowance
    )


@for_all("WS-1", "the transform keeps the optimum and w", data=DATA)
def transform_is_exact(solver: str, data: WarmStartData) -> None:
    direct, model = solve(data, solver), pm.warm_start_svm(**vars(data))
    transformed = pm.warm_start_transform(model)
    optimum = pm.solve(transformed.model, solver).objective
    transformed.restore()
    restored = Fit.of_model(data, model)
    direct.assert_same_solution(restored, "the transform")
    assert_equal(
        "the transform's objective and the true one", optimum, restored.objective, restored.allowance
    )
    assert_equal(
        "the restored e and max(0, 1 − margin)", values(model.e), restored.e, ROUNDING * restored.margin_size
    )
    shift = values(transformed.model.v) / data.scale
    assert_equal("w and w₀ + v/s", restored.w, data.w0 + shift, ROUNDING * (np.abs(data.w0) + np.abs(shift)))


@for_all(
    "WS-2",
    "a whole-number cost repeats its row; 0 drops it",
    data=DATA,
    counts=DATA.flatmap(lambda data: arrays.picks((1, 0, 2, 3), len(data.y))).filter(np.any),
)
def costs_count_rows(solver: str, data: WarmStartData, counts: Floats) -> None:
    rows = np.repeat(np.arange(len(counts)), counts.astype(int))
    event("row dropped", not counts.all())
    repeated = solve(replace(data, X=data.X[rows], y=data.y[rows], weights=np.ones(len(rows))), solver)
    solve(replace(data, weights=counts), solver).assert_same_solution(repeated, "the repeated rows")


@for_all(
    "WS-3", "the limits: the ordinary SVM, and w = w₀", data=DATA, growth=st.sampled_from([10, 1e3, 1e5])
)
def limits(solver: str, data: WarmStartData, growth: float) -> None:
    plain = replace(data, w0=0 * data.w0, scale=np.ones_like(data.scale))
    textbook = ordinary_svm(plain, np.ones(len(data.y)))
    pm.solve(textbook, solver)
    solve(plain, solver).assert_same_solution(Fit.of_model(plain, textbook), "the ordinary SVM")

    # The penalty is at most the loss at w₀, so ‖s∘(w − w₀)‖ falls at least as 1/√λ.
    stiff = solve(replace(data, lam=growth * data.lam), solver)
    assert_at_most(
        "the penalty and the loss at w₀", stiff.penalty, Fit(data, data.w0, 0).objective, stiff.allowance
    )

    scores = data.X @ data.w0
    if (clear := np.abs(scores) > 0.01).any():
        event("w₀ has every margin ≥ 1")
        w0 = data.w0 / np.abs(scores[clear]).min()
        easy = replace(
            data, X=data.X[clear], y=np.sign(scores[clear]), w0=w0, weights=data.weights[clear] + 1
        )
        solve(easy, solver).assert_same_solution(Fit(easy, w0, 0), "w₀")


def ordinary_svm(data: WarmStartData, targets: Floats) -> pyo.ConcreteModel:
    """The SVM centred on zero, with a margin to reach for each row, in Pyomo's own components alone."""
    (rows, columns), squared = data.X.shape, data.loss == "squared_hinge"
    m = pyo.ConcreteModel()
    m.w, m.b = pyo.Var(range(columns)), pyo.Var(bounds=(None, None) if data.intercept else (0, 0))
    m.e = pyo.Var(range(rows), domain=pyo.NonNegativeReals)
    m.margin = pyo.ConstraintList()
    for x, y, e, target in zip(data.X.tolist(), data.y.tolist(), m.e.values(), targets.tolist(), strict=True):
        m.margin.add(y * (pyo.quicksum(x[j] * m.w[j] for j in m.w) + m.b) + e >= target)
    penalty = data.lam * pyo.quicksum(w**2 for w in m.w.values())
    loss = pyo.quicksum(c * (m.e[i] ** 2 if squared else m.e[i]) for i, c in enumerate(data.weights.tolist()))
    m.objective = pyo.Objective(expr=(penalty + loss) / (2 if squared else 1))
    return m
