"""Claim PU-8: a seeded experiment on how fast the estimate nears the population's solution."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

import pu_models as pm

from ...problem import Floats
from ..faults import contained, describe
from ..report import Check
from .claim import Run
from .pu_reference import LOSSES

PRIOR, LAM, POPULATION = 0.4, 0.1, 2000
SIZES, REPEATS = (16, 64, 256, 1024), 12
# A mean of 12 absolute errors is off by 22%, which gives the slope over these sizes a standard error of
# 0.07. Three of those still tell −½ from −¼ and from −1.
SLOPE_ALLOWANCE = 0.21


@dataclass(frozen=True, eq=False)
class Errors:
    """The mean errors ``‖α̂ − α*‖`` and ``|Ĵ(α̂) − J(α*)|`` at each sample size ``n = n′``."""

    sizes: Sequence[int]
    alpha: Floats
    objective: Floats

    def slopes(self) -> tuple[float, float]:
        """The least-squares slopes of both errors against the size, on log-log axes."""
        fitted = np.polyfit(np.log(self.sizes), np.log(np.c_[self.alpha, self.objective]), 1)[0]
        return float(fitted[0]), float(fitted[1])


def measure(loss: str, solver: str, sizes: Sequence[int] = SIZES, repeats: int = REPEATS) -> Errors:
    """Fit samples drawn with replacement from a finite population, whose own solution is then exact."""
    generator = np.random.default_rng(0)
    centers = np.linspace(-2, 2, 4)[:, None]
    is_positive = np.arange(POPULATION) < PRIOR * POPULATION
    x = generator.standard_normal(POPULATION) + np.where(is_positive, 1, -1)
    unlabelled = pm.gaussian_basis(x[:, None], centers, 0.5)
    positives = unlabelled[is_positive]

    def fit(phi_p: Floats, phi_u: Floats) -> tuple[Floats, float]:
        model = getattr(pm, f"pu_{loss}")(phi_p, phi_u, prior=PRIOR, lam=LAM)
        result = pm.solve(model, solver)
        return np.asarray(result.value(model.alpha)), result.objective

    true_alpha, true_objective = fit(positives, unlabelled)
    errors = np.zeros((2, len(sizes)))
    for position, size in enumerate(sizes):
        for _ in range(repeats):
            alpha, objective = fit(generator.choice(positives, size), generator.choice(unlabelled, size))
            errors[0, position] += np.linalg.norm(alpha - true_alpha) / repeats
            errors[1, position] += abs(objective - true_objective) / repeats
    return Errors(sizes, *errors)


class Rate:
    """Passes if both errors fall with a slope near −½, for each loss that the backend takes."""

    id = "PU-8"
    title = "the errors shrink as 1/√n"

    def check(self, run: Run) -> Check:
        """Run the experiment. Its size and seed are fixed."""
        start, lines, passed, fits = time.perf_counter(), [], True, 0
        for loss in LOSSES:
            try:
                with contained():
                    alpha, objective = measure(loss, run.solver).slopes()
            except Exception as error:
                passed &= run.excuses(error)
                lines.append(f"{loss}: {describe(error)}")
            else:
                fits += len(SIZES) * REPEATS
                passed &= abs(alpha + 0.5) <= SLOPE_ALLOWANCE and abs(objective + 0.5) <= SLOPE_ALLOWANCE
                lines.append(f"{loss}: slope {alpha:.2f} for α, {objective:.2f} for J")
        if passed and not fits:
            return Check(self.id, self.title, "skipped", lines[0])
        design = None if passed else {"sizes": SIZES, "repeats": REPEATS, "prior": PRIOR, "lam": LAM}
        outcome: Literal["passed", "failed"] = "passed" if passed else "failed"
        return Check(
            self.id, self.title, outcome, "\n".join(lines), design, fits, time.perf_counter() - start
        )
