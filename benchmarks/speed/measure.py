"""Our side of a comparison, and the row that a comparison becomes."""

from dataclasses import dataclass
from time import perf_counter
from typing import ClassVar

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend

from ..harness import Timed, best_of, verdict

HEADER = (
    "workload",
    "ours",
    "our objective",
    "compared with",
    "theirs",
    "their objective",
    "result",
    "target",
    "",
)


class ClockedBackend(NumpyBackend):
    """The ``numpy`` backend, which here also notes how long each of its solves took."""

    seconds: ClassVar[list[float]] = []

    @classmethod
    def priority(cls, problem):
        return None

    def solve(self, problem, options):
        started = perf_counter()
        answer = super().solve(problem, options)
        self.seconds.append(perf_counter() - started)
        return answer


pm.register_solver("clocked", ClockedBackend)


def certified(build, **keywords):
    """Build, compile, solve and certify. `pm.solve` raises unless the certificate passes."""
    return pm.solve(build(), "clocked", **keywords).objective


def ours(build, **keywords) -> Timed:
    """The best time of `certified`, with the objective."""
    return best_of(lambda: certified(build, **keywords))


@dataclass(frozen=True)
class Comparison:
    """Two timed runs."""

    workload: str
    mine: Timed
    peer: str
    theirs: Timed

    def faster(self, target=None):
        """The row that says how many times as fast we are, which should be at least ``target``."""
        ratio = self.theirs.seconds / self.mine.seconds
        judged = ("", "") if target is None else (f"≥ {target:g}", verdict(ratio >= target))
        return self._row(f"{ratio:.1f}× as fast", *judged)

    def within(self, target=None):
        """The row that says how many times as long we take, which should be at most ``target``."""
        ratio = self.mine.seconds / self.theirs.seconds
        judged = ("", "") if target is None else (f"≤ {target:g}", verdict(ratio <= target))
        return self._row(f"{ratio:.2f}× the time", *judged)

    def _row(self, *outcome):
        return (self.workload, *_cells(self.mine), self.peer, *_cells(self.theirs), *outcome)


def memory_row(workload, used, peer, reference, target):
    """The row for a target of using at most ``target`` times as many bytes."""
    outcome = (f"{used / reference:.2f}× the memory", f"≤ {target:g}", verdict(used <= target * reference))
    return (workload, f"{used / 1e6:,.0f} MB", "", peer, f"{reference / 1e6:,.0f} MB", "", *outcome)


def _cells(run):
    return f"{run.seconds:.3g} s", "" if run.value is None else f"{run.value:.9g}"
