"""Arrays that are nearly all zeros as sparse matrices, so that speed does not hang on their storage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from ..backend import Options
from ..backend.sparsity import sparsified
from ..problem import Problem
from .plan import Plan, Rewrite
from .solver import Outcome


@dataclass(eq=False)
class SparseArrays(Rewrite):
    """The variables and rows stay as they are."""

    problem: Problem

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        return True

    @classmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self | None:
        return None if (sparse := sparsified(problem)) is problem else cls(sparse)

    def invert(self, outcome: Outcome) -> Outcome:
        return outcome
