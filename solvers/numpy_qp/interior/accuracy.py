"""How far a point is from optimal, in the user's units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pu_models.problem import Floats

from .program import Program


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point within its bounds, its multipliers, and its largest relative residual."""

    x: Floats
    y: Floats
    error: float


class Judge:
    """Measures candidates. Each residual is set against the terms that it is the sum of."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._transposed_magnitudes = program.magnitudes.T
        self._quadratic_magnitudes = abs(program.quadratic)
        widths = program.widths + program.fixed_part
        self._row_floor = np.where(widths > 0, np.minimum(widths, 1.0), 1.0) + program.fixed_part
        slopes = np.abs(program.linear).sum() + program.quadratic.diagonal().sum()
        soft = program.soft
        slopes += (widths[soft] ** 2 / program.compliance[soft]).sum() / max(program.n, 1)
        self._objective_floor = min(1.0, float(slopes)) or 1.0

    def objective_size(self, objective: float) -> float:
        """What the gap is measured against. A constant in the objective does not loosen it."""
        varying = objective - self._program.declared_constant
        return max(min(abs(objective), abs(varying)), self._objective_floor)

    def __call__(self, x: Floats, y: Floats) -> Candidate:
        """Judge ``x`` and the constraints' multipliers in ``y``; all other multipliers follow from them."""
        program, n, soft = self._program, self._program.n, self._program.soft
        lower, upper = program.lower, program.upper
        x = np.minimum(np.maximum(x, lower[:n]), upper[:n])
        values, size = program.values(x), np.abs(x)
        y = np.where(np.isfinite(np.where(y > 0, lower[n:], upper[n:])), y, 0.0)
        y[soft] = (lower[n + soft] - values[n + soft]) / program.compliance[soft]
        reduced = program.linear + program.quadratic @ x - program.transpose @ y
        multipliers = np.concatenate([reduced, y])

        violation = np.maximum(lower - values, values - upper)[n:]
        distance = np.abs(values - np.where(multipliers > 0, lower, upper))
        violation[soft] = distance[n + soft] = 0.0
        infeasibility = (violation / (program.magnitudes @ size + self._row_floor)).max(initial=0.0)

        objective_size = self.objective_size(program.objective(values))
        terms = np.abs(program.linear) + self._quadratic_magnitudes @ size
        terms += self._transposed_magnitudes @ np.abs(y) + 1e-3 * objective_size
        unopposed = distance[:n] > 1 + size  # no bound is near enough to take up the reduced cost
        stationarity = (np.abs(reduced) / terms)[unopposed].max(initial=0.0)
        distance[:n] = np.minimum(distance[:n], 1 + size)
        distance[multipliers == 0] = 0.0
        gap = np.abs(multipliers) @ distance / objective_size
        error = float(np.max([infeasibility, stationarity, gap]))
        return Candidate(x, y, error if np.isfinite(error) else np.inf)
