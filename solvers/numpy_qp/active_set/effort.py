"""When to give up. An active set can change thousands of times if the Hessian is all but singular."""

from __future__ import annotations

from pu_models import Problem
from pu_models.backend.clock import Clock

_INTERIOR_STEPS = 20
_CALL = 5e6  # the operations that would fit into the fixed cost of a step


class Effort:
    """Counts steps, and allows about as many operations as the interior-point method would take in all."""

    def __init__(self, problem: Problem, rank: int, clock: Clock) -> None:
        n, height = problem.n_variables, sum(term.matrix.shape[0] for term in problem.terms)
        self.steps, self._clock = 0, clock
        self._left = _INTERIOR_STEPS * (3.0 * min(n, rank) ** 2 * max(n, height) + 2e4 * n + 20 * _CALL)

    def add_step(self, size: int) -> None:
        """Count a Newton step over ``size`` variables."""
        self.steps += 1
        self._left -= size**3 / 3 + 200 * size**2 + _CALL

    @property
    def spent(self) -> bool:
        """Whether the operations or the time are used up."""
        return self._left < 0 or self._clock.expired
