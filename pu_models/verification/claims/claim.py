"""What a claim is, and how a function becomes one."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from ...problem import BackendError
from ..report import Check
from ..search import event, search


@dataclass(frozen=True)
class Run:
    """The backend under test and the effort to spend on it.

    ``may_refuse`` is true if the backend declares that it does not take every QP.
    """

    solver: str
    examples: int
    seed: int = 0
    shrink: bool = True
    may_refuse: bool = False

    def excuses(self, error: Exception) -> bool:
        """Whether ``error`` is a refusal that the backend has declared, and so no fault."""
        return self.may_refuse and isinstance(error, BackendError)

    def search(
        self, id: str, title: str, inputs: dict[str, st.SearchStrategy[Any]], test: Callable[[Any], None]
    ) -> Check:
        """Call ``test`` on dicts of ``inputs``. Each claim has its own seed, and so meets its own data."""
        seed, strategy = zlib.crc32(f"{id} {self.seed}".encode()), st.fixed_dictionaries(inputs)
        return search(id, title, strategy, test, examples=self.examples, seed=seed, shrink=self.shrink)


@dataclass(frozen=True)
class Property:
    """A claim about all inputs: ``test(solver, **inputs)`` raises if it does not hold."""

    id: str
    title: str
    inputs: dict[str, st.SearchStrategy[Any]]
    test: Callable[..., None]

    def check(self, run: Run) -> Check:
        """Search for an input on which the claim fails."""
        refusals: list[str] = []

        def attempt(inputs: dict[str, Any]) -> None:
            try:
                self.test(run.solver, **inputs)
            except BackendError as error:
                if not run.excuses(error):
                    raise
                refusals.append(str(error))
                event("refused by the backend")

        check = run.search(self.id, self.title, self.inputs, attempt)
        if not refusals or check.outcome == "failed":
            return check
        if len(refusals) == check.examples:
            return Check(self.id, self.title, "skipped", refusals[0])
        message = f"The backend refused {len(refusals)} more inputs, as it declares."
        return replace(check, examples=check.examples - len(refusals), message=message)


def for_all(
    id: str, title: str, **inputs: st.SearchStrategy[Any]
) -> Callable[[Callable[..., None]], Property]:
    """Make a function into the `Property` that it returns on all ``inputs``."""
    return lambda test: Property(id, title, inputs, test)
