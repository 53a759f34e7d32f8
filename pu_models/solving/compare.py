"""One model on several backends, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..backend.registry import available_solvers, name_of
from ..problem import BackendError
from .result import Result
from .run import Request, run
from .text import format_table


class Comparison(Mapping[str, Result]):
    """Each backend's `Result`, by name. It prints as a table.

    Attributes
    ----------
    refused : dict
        For each backend that cannot take the model, the reason.
    """

    def __init__(self, results: dict[str, Result], refused: dict[str, str]) -> None:
        self._results, self.refused = results, refused

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        header = ("solver", "status", "objective", "residual", "iterations", "seconds")
        table = format_table(header, [_row(*item) for item in self.items()], right=header[2:])
        return table + (f"\nCannot take the model: {', '.join(self.refused)}." if self.refused else "")


def compare(
    model: Any, solvers: Iterable[Any] | None = None, *, tol: float = 1e-6, time_limit: float | None = None
) -> Comparison:
    """Solve a model on each backend that can take it. The model stays as it was.

    A solve that fails raises nothing, and shows in its result's status. A backend's first solve in a process
    includes the time to load its library.

    Parameters
    ----------
    solvers : iterable, optional
        As `solve` takes them; by default `available_solvers`. One that is not installed is an error.
    tol, time_limit
        As in `solve`, for each backend.

    Examples
    --------
    >>> import pu_models as pm
    >>> results = compare(pm.quadratic_program([[2]], [-2], A=[[1]], upper=[3]), ["numpy", "highs", "lbfgs"])
    >>> {name: round(result.objective, 6) for name, result in results.items()}, list(results.refused)
    ({'numpy': -1.0, 'highs': -1.0}, ['lbfgs'])
    """
    if solvers is None:
        solvers = available_solvers()
    elif isinstance(solvers, str) or not isinstance(solvers, Iterable):
        solvers = [solvers]
    requests: dict[str, Request] = {}
    for place, solver in enumerate(solvers):  # Two solver objects of one kind may differ in their options.
        name = name_of(solver)
        taken = name in requests and requests[name].solver != solver
        requests[f"{name} ({place + 1})" if taken else name] = Request(
            solver, tol, time_limit, False, False, {}
        )
    results, refused = {}, {}
    for name, request in requests.items():
        try:
            results[name] = run(model, request, None)
        except BackendError as error:
            refused[name] = str(error)
    return Comparison(results, refused)


def _row(name: str, result: Result) -> tuple[str, ...]:
    residual = max(result.certificate.primal, result.certificate.dual, result.certificate.gap)
    figures = f"{result.objective:.9g}", f"{residual:.0e}", f"{result.iterations:,}", f"{result.seconds:.3f}"
    return name, result.status, *figures
