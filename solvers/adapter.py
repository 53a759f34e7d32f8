"""What the adapters of compiled solvers share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any, ClassVar

from pu_models import Answer, Backend, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.polish import polished
from pu_models.backend.refusals import installed, licence_errors, require_accepted, require_room
from pu_models.backend.registry import suggestion

CAPPED = "capped"
"""The status of a run that has used up its iterations. That is a limit only if the user has set it."""


class Adapter(Backend):
    """A solver that copies the matrices. It checks the room and the options, calls `run`, and polishes."""

    name: ClassVar[str]
    modules: ClassVar[tuple[str, ...]]  # which must be installed; the first gives the version
    advice: ClassVar[str]  # on installing them
    caps: ClassVar[Collection[str]] = ()  # the solver's own names for `max_iterations`
    bytes_per_entry: ClassVar[float] = 250  # at the peak, over our copies of a matrix and the solver's
    option_names: ClassVar[Collection[str]] = frozenset({"max_iterations"})
    native_options = True

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock, native = Clock(options), self.native(options)
        require_room(problem, self.name, self.bytes_per_entry)
        with licence_errors(self.name):
            require_accepted(self.name, native, self.set_up_with)
            answer = self.run(problem, native, clock)
        if answer.status == CAPPED:
            asked = {"max_iterations", *self.caps} & set(options.extra)
            answer = replace(answer, status="limit" if asked else "inaccurate")
        return answer if answer.row_duals is None else polished(problem, answer, clock)

    @abstractmethod
    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        """The solver's own answer, with the user's ``native`` options over ours."""

    @abstractmethod
    def set_up_with(self, native: dict[str, Any]) -> None:
        """Raise if the solver rejects these options, as on a tiny problem."""

    @classmethod
    def version(cls) -> str:
        try:
            return version(cls.modules[0])
        except PackageNotFoundError:  # Its package has another name than its module.
            return super().version()

    @classmethod
    def unavailable(cls) -> str | None:
        """Only files are looked for, since an import can take long, or take out a licence."""
        return None if all(map(installed, cls.modules)) else cls.advice


def require_known(name: str, known: Collection[str]) -> None:
    """Raise, with the nearest name, for an option that the solver lacks."""
    if name not in known:
        raise ValueError(f"No such name.{suggestion(name, known)}")
