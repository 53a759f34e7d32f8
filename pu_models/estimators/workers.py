"""Parallel work, and its progress."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

Progress: TypeAlias = Callable[[str, int, int], object]
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    """Runs a stage's tasks through joblib, and reports how many are done."""

    n_jobs: int | None = None
    verbose: bool | int | Progress = False

    def report(self, stage: str, done: int, total: int) -> None:
        if callable(self.verbose):
            self.verbose(stage, done, total)
        elif self.verbose:
            print(f"{stage}: {done}/{total}", file=sys.stderr, flush=True)

    def map(
        self, stage: str, task: Callable[..., Outcome], arguments: Sequence[tuple[Any, ...]]
    ) -> list[Outcome]:
        # Not every joblib backend can yield results as they come, so progress is reported between batches.
        step = effective_n_jobs(self.n_jobs) if self.verbose else len(arguments)
        outcomes: list[Outcome] = []
        self.report(stage, 0, len(arguments))
        with Parallel(self.n_jobs if len(arguments) > 1 else 1) as parallel:
            for start in range(0, len(arguments), step):
                outcomes += parallel(delayed(task)(*each) for each in arguments[start : start + step])
                self.report(stage, len(outcomes), len(arguments))
        return outcomes
