"""The certificate's verdict on a point of a program."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pu_models.certificate import judge
from pu_models.problem import Floats

from .program import Presolved, Program


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point within its bounds, its multipliers, and its largest residual."""

    x: Floats
    y: Floats
    error: float


@dataclass(frozen=True, eq=False)
class Judge:
    """Turns iterates into candidates. ``aim`` is a residual below which an upper bound on it will do."""

    presolved: Presolved
    program: Program
    aim: float

    def __call__(self, x: Floats, y: Floats) -> Candidate:
        x = np.clip(x, self.program.lower[: len(x)], self.program.upper[: len(x)])
        return Candidate(x, y, judge(self.presolved.problem, *self.presolved.expand(x, y), self.aim).residual)
