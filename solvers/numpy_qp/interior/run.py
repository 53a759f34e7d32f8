"""One run of the method: when it has arrived, when it has stalled, and the best point that it saw."""

from __future__ import annotations

import numpy as np

from pu_models import Status
from pu_models.backend.clock import Clock
from pu_models.certificate import judge
from pu_models.problem import Floats, Mask

from .iteration import Point, iterates
from .polish import Candidate, polish
from .presolve import Presolved
from .systems import System

_MOST_STEPS = 300
_DIVERGED = 1e18  # the growth of an iterate, beyond which none of the data's digits is left in it
_PATIENCE = 8  # steps in which nothing improves


class Run:
    """Follows the iterates on one system. It aims at a thousandth of the tolerance."""

    def __init__(self, system: System, presolved: Presolved, clock: Clock) -> None:
        program, tol = system.program, clock.options.tol
        self._system, self._tol, self._clock = system, tol, clock
        self._aim = max(min(tol, 1e-6) / 1000, 1e-14)
        self._presolved, self._iterates = presolved, iterates(system)
        origin = np.clip(0.0, program.lower, program.upper)[: program.n]
        self.best = Candidate(origin, np.zeros(program.m), np.inf)
        self.steps = self._idle = 0
        self._active: Mask = np.zeros(len(program.at), bool)
        self._records = np.full(3, np.inf)  # of the residuals, the products s·z and the error
        self._previous: Point | None = None
        self._scale = system.scale
        self._over = False
        self._sizes: list[Floats] = []

    def advance(self) -> None:
        """Go on until the aim is met, or nothing has improved for a while."""
        while not self._over and self._idle < (_PATIENCE if self.best.error < 1e-2 else 2 * _PATIENCE):
            try:
                self._step()
            except np.linalg.LinAlgError:
                self._over = True

    @property
    def divergence(self) -> Status | None:
        """Multipliers run away where there is no feasible point, and the point where there is no bound."""
        primal, dual = self._sizes[-1] / self._sizes[0] if self._sizes else (1, 1)
        return None if max(primal, dual) < 1e4 else Status.UNBOUNDED if primal > dual else Status.INFEASIBLE

    def polish(self) -> None:
        """Move the best point onto the sides that it has been approaching, if that does it no harm."""
        if self.best.error < 1 and len(self._active) and not self._clock.expired:
            self._system.scale = self._scale  # later iterates may have run away, and their units with them
            self.best = polish(self._system, self._judge, self.best, self._active, self._tol)

    def _step(self) -> None:
        point, objective, remaining = next(self._iterates)
        products = float(point.s @ point.z)
        gap = products / max(abs(objective - self._system.program.constant), 1e-3)
        self._clock.report(
            f"interior, {self._system.name}", self.steps, objective=objective, gap=gap, residual=remaining
        )
        expired = self._clock.expired
        if gap < max(self._tol, 1e-7) or self._idle > 3 or expired:  # judging costs passes over the data
            self._consider(point)

        # Residuals or a gap that are below rounding error can fall for ever, and that is no progress.
        figures = np.array([max(remaining, 1e-16), products if gap > 1e-16 else np.inf, self.best.error])
        self._idle = 0 if (figures < 0.9 * self._records).any() else self._idle + 1
        self._records = np.where(figures < 0.9 * self._records, figures, self._records)
        good = self.best.error <= self._tol / 10
        arrived = self.best.error <= self._aim or (good and (self._idle > 1 or gap < self._aim / 1000))
        self._over = arrived or expired or self.steps >= _MOST_STEPS or not np.isfinite(gap)
        self._previous = point
        if np.isfinite(gap):
            self._sizes.append(
                1 + np.array([np.abs(part).max(initial=0) for part in (point.x, np.append(point.y, point.z))])
            )
            self._over |= (self._sizes[-1] / self._sizes[0]).max() > _DIVERGED
        self.steps += 1

    def _judge(self, x: Floats, y: Floats) -> Candidate:
        program, problem = self._system.program, self._presolved.problem
        x = np.clip(x, program.lower[: len(x)], program.upper[: len(x)])
        return Candidate(
            x, y, judge(problem, *self._presolved.expand(x[: program.declared], y), self._aim).residual
        )

    def _consider(self, point: Point) -> None:
        found = self._judge(point.x, point.y)
        if found.error < self.best.error:
            self.best, self._scale = found, self._system.scale
            # On an active side the slack vanishes faster than the multiplier, whatever their units.
            before = self._previous or point
            self._active = point.s / before.s < point.z / before.z
