"""The PU objective and its dual in plain NumPy, for the PU claims to hold the models against."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import entr, expit

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import PUData
from .compare import ACCURACY, ROUNDING, assert_equal, objective_at

LOSSES = ("squared", "logistic", "double_hinge")


def loss_value(loss: str, z: Floats) -> Floats:
    """``ℓ(z)``."""
    if loss == "squared":
        return (z - 1) ** 2 / 4
    if loss == "logistic":
        return np.asarray(np.logaddexp(0, -z))
    return np.asarray(np.maximum(np.maximum(-z, (1 - z) / 2), 0))


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved model, and how far its objective may be from the true minimum."""

    model: Any
    result: Any
    alpha: Floats
    b: float
    objective: float
    allowance: float


class Risk:
    """``J(α, b) = −π·mean(g_P) + mean(ℓ(−g_U)) + λ/2·‖α‖²`` for one loss and one set of data."""

    def __init__(self, loss: str, data: PUData) -> None:
        self.loss, self.data = loss, data
        self.share_p = data.weights_p / data.weights_p.sum()
        self.share_u = data.weights_u / data.weights_u.sum()
        self.mean_p = self.share_p @ data.phi_p
        self.mean_p_size = self.share_p @ np.abs(data.phi_p)

    def __call__(self, alpha: Floats, b: float) -> float:
        data = self.data
        unlabelled = self.share_u @ loss_value(self.loss, -(data.phi_u @ alpha + b))
        return float(-data.prior * (self.mean_p @ alpha + b) + unlabelled + data.lam / 2 * alpha @ alpha)

    def size(self, alpha: Floats, b: float) -> float:
        """The size of ``J``'s terms. A score counts as the size of its terms, times the loss's slope."""
        data = self.data
        slope = 1 + np.abs(data.phi_u @ alpha + b) / 2 if self.loss == "squared" else 1
        unlabelled = self.share_u @ (slope * (1 + np.abs(data.phi_u) @ np.abs(alpha) + abs(b)))
        positive = data.prior * (self.mean_p_size @ np.abs(alpha) + abs(b))
        return float(positive + unlabelled + data.lam / 2 * alpha @ alpha)

    def with_hidden_positives(self) -> Risk:
        """Read the unlabelled rows as negatives, hide the positives among them, and take their true share."""
        data, weights = self.data, np.r_[self.data.weights_p, self.data.weights_u]
        prior = data.weights_p.sum() / weights.sum()
        return Risk(
            self.loss, replace(data, phi_u=np.r_[data.phi_p, data.phi_u], weights_u=weights, prior=prior)
        )

    def build(self) -> Any:
        """The model under test."""
        return getattr(pm, f"pu_{self.loss}")(**vars(self.data))

    def of_model(self, model: Any, alpha: Floats, b: float) -> float:
        """The model's own objective at ``(α, b)``, with each slack on its loss."""
        if self.loss != "double_hinge":
            return objective_at(model, alpha=alpha, b=b)
        return objective_at(model, alpha=alpha, b=b, xi=loss_value(self.loss, -(self.data.phi_u @ alpha + b)))

    def solve(self, solver: str, fixed_b: float | None = None) -> Solution:
        """Solve the model, and assert that the objective it reports is ``J``."""
        model = self.build()
        if fixed_b is not None:
            model.b.fix(fixed_b)
        result = pm.solve(model, solver)
        alpha, b = np.asarray(result.value(model.alpha)), float(result.value(model.b))
        allowance = ACCURACY * self.size(alpha, b)
        assert_equal("the reported objective and J", result.objective, self(alpha, b), allowance)
        if self.loss == "double_hinge":
            scores = self.data.phi_u @ alpha + b
            event("slack active", np.any(scores > -0.99))
            # The bound ξ ≥ 0 bears what the rows leave of the slack's cost, on the kink at −1 too.
            borne = self.share_u - result.dual(model.half) - result.dual(model.full)
            event("slack at its bound", np.any(borne > 0.01 * self.share_u.max()))
            event("solution on a kink", np.any(np.abs(np.abs(scores) - 1) < 1e-6))
        return Solution(model, result, alpha, b, result.objective, allowance)

    def dual_point(self, solution: Solution) -> Floats:
        """The dual solution ``q``, times each row's share, which leaves it defined on rows of weight 0."""
        if self.loss == "double_hinge":
            model, dual = solution.model, solution.result.dual
            return np.asarray(dual(model.half) / 2 + dual(model.full))
        scores = self.data.phi_u @ solution.alpha + solution.b
        return np.asarray(self.share_u * (expit(scores) if self.loss == "logistic" else (1 + scores) / 2))

    def pull(self, shared_q: Floats) -> Floats:
        """``λ·α(q) = π·mean(Φ_P) − Φ_U⊤q/n′``."""
        return np.asarray(self.data.prior * self.mean_p - shared_q @ self.data.phi_u)

    def pull_size(self, shared_q: Floats) -> Floats:
        """The size of the terms of `pull`."""
        return np.asarray(self.data.prior * self.mean_p_size + np.abs(shared_q) @ np.abs(self.data.phi_u))

    def dual(self, shared_q: Floats) -> float:
        """``mean(h(q)) − λ/2·‖α(q)‖²``."""
        share, pull = self.share_u, self.pull(shared_q)
        if self.loss == "squared":
            h = shared_q - shared_q**2 / np.maximum(share, ROUNDING)
        elif self.loss == "logistic":
            h = entr(shared_q) + entr(share - shared_q) - entr(share)
        else:
            h = np.minimum(shared_q, share - shared_q)
        return float(h.sum() - pull @ pull / (2 * self.data.lam))
