"""A plan: the steps between a problem and a backend, which alone decide what that backend can take.

A `Rewrite` states a problem in another form, once, and carries the answer back. A `Loop` solves a sequence of
problems by the rest of the plan. Each step acts only on a problem that it accepts.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..backend import Backend, Options, Start
from ..backend.clock import Clock
from ..problem import Problem, Term
from .solver import Outcome, Solve, call


@dataclass(frozen=True, eq=False)
class Plan:
    """A ``backend`` behind some ``steps``. Call it on a problem to minimise that.

    ``auxiliary`` solves the problems that only gather evidence, such as the search for a ray, with whichever
    backend suits them. It is None while one of those is being solved.
    """

    steps: tuple[type[Step], ...]
    backend: type[Backend]
    clock: Clock
    auxiliary: Solve | None = None

    @cached_property
    def features(self) -> frozenset[str]:
        """Those that the backend itself accepts."""
        return frozenset(self.backend.accepts)

    @cached_property
    def rest(self) -> Plan:
        """Without the first step."""
        return Plan(self.steps[1:], self.backend, self.clock, self.auxiliary)

    @property
    def bare(self) -> Plan:
        """Without any step."""
        return replace(self, steps=())

    def takes(self, term: Term) -> bool:
        """Whether a problem may have this term or node."""
        plain = term.feature != "atom" and (not term.concave or term.feature == "nonlinear")
        return (plain and term.feature in self.features) or any(
            step.can_remove(term, self.features) for step in reversed(self.steps)
        )

    def __call__(self, problem: Problem, options: Options) -> Outcome:
        plan, applied, outcome = self, list[Rewrite](), None
        while plan.steps and outcome is None:
            step, plan = plan.steps[0], plan.rest
            if not step.accepts(problem, plan):
                continue
            if issubclass(step, Loop):
                outcome = step(plan).run(problem, options)
            elif issubclass(step, Rewrite) and (rewrite := step.apply(problem, options, plan)) is not None:
                problem, options = rewrite.problem, rewrite.options_for(options)
                applied.append(rewrite)
        outcome = outcome or call(self.backend, problem, options, self.clock)
        for rewrite in reversed(applied):
            outcome = rewrite.invert(outcome)
        return outcome


class Step:
    """What the two kinds of step share."""

    @classmethod
    def can_remove(cls, term: Term, features: frozenset[str]) -> bool:
        """Whether it can rid a problem of the term, for a backend with these features."""
        return False

    @classmethod
    def removed(cls, problem: Problem, rest: Plan) -> list[Term]:
        """The atoms that it can remove, and that the ``rest`` of the plan does not take."""
        return [t for t in problem.atoms if not rest.takes(t) and cls.can_remove(t, rest.features)]

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        """Whether it has work to do. This is asked at each solve, and must be cheap."""
        return bool(cls.removed(problem, rest))


class Rewrite(Step, ABC):
    """An instance is one application: the new ``problem``, and the way back."""

    problem: Problem

    @classmethod
    @abstractmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self | None:
        """Rewrite a problem that it accepts; None if a closer look shows no gain."""

    @abstractmethod
    def invert(self, outcome: Outcome) -> Outcome:
        """The outcome of the new problem, as one of the old."""

    def start(self, start: Start) -> Start:
        """A start for the old problem, as one for the new."""
        return start

    def options_for(self, options: Options) -> Options:
        """The options for the new problem."""
        return options if options.start is None else replace(options, start=self.start(options.start))

    def solved_by(self, solve: Solve, options: Options) -> Outcome:
        """The outcome of the old problem, for a loop that applies a rewrite itself."""
        return self.invert(solve(self.problem, self.options_for(options)))


class Loop(Step, ABC):
    """It solves by the ``rest`` of the plan, as often as it needs."""

    def __init__(self, rest: Plan) -> None:
        self.rest, self.clock = rest, rest.clock

    @abstractmethod
    def run(self, problem: Problem, options: Options) -> Outcome | None:
        """Minimise a problem that it accepts; None leaves it to the rest of the plan as it is."""
