"""Ask the certificate about the iterates, and keep the best."""

from __future__ import annotations

import numpy as np

from pu_models.certificate import judge
from pu_models.problem import Floats, Problem

_MARGIN = 0.25  # of the tolerance, since the answer is judged again as one of the model that it came from
_CLOSER = 0.03  # where a further digit is cheap, or refinement could not find it, as on a cone


class Judge:
    """``best`` has the point, multipliers and slopes with the least residual. ``idle`` counts those since."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self._problem, self._tol = problem, tol
        kinked = any(term.loss.kinks for term in problem.terms) and not any(g.cone for g in problem.rows)
        self._aim = tol * (_MARGIN if kinked else _CLOSER)
        self._least, self._off_kink, self.idle = np.inf, np.inf, 0
        self.best: tuple[Floats | None, Floats | None, list[Floats | None]] = None, None, []

    @property
    def satisfied(self) -> bool:
        """Whether to stop."""
        return self._least <= self._aim or (self.passed and self.idle > 2)

    @property
    def passed(self) -> bool:
        """Whether the best point is within the tolerance."""
        return self._least <= self._tol

    def prefer(self, x: Floats, y: Floats, slopes: list[Floats | None]) -> None:
        """Take this point, unless it is worse than the best and than the aim."""
        if judge(self._problem, x, y, self._tol, slopes).residual <= max(self._least, self._aim):
            self.best = x, y, slopes

    def consider(
        self, x: Floats, y: Floats, slopes: list[Floats | None], off_kink: float, last: bool
    ) -> float:
        """Judge one more point. If only its gradient is too large, return by what factor; else 0.

        ``off_kink`` is how far a row is from the kink whose slope it has. That counts, since a slack which
        stood for the row will be judged on its own. While it falls fast, nothing else need be looked at.
        """
        falling, self._off_kink = off_kink < self._off_kink / 2, off_kink
        if off_kink > self._tol / 10 and falling and not last:
            return 0.0
        verdict = judge(self._problem, x, y, self._tol, slopes)
        infeasible = max(verdict.primal, 10 * off_kink * self._aim / self._tol)
        residual = max(verdict.residual, infeasible)
        self.idle = 0 if residual < self._least / 2 else self.idle + 1
        if residual <= self._least:
            self._least, self.best = residual, (x, y, slopes)
        return residual / self._aim if infeasible <= self._aim and not self.idle else 0.0
