"""Assertions about any Pyomo model, for a user's own property tests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyomo.environ as pyo

import pu_models as pm

from .kkt import active_objective, active_rows, residuals
from .partial_minimum import SOLVED


def assert_kkt(model: Any, solver: str = "auto", *, tol: float = 1e-6) -> pm.Result:
    """Solve a model, and assert that the answer is feasible, stationary and complementary.

    The certificate must pass at ``tol``. The conditions are then computed again from Pyomo's own
    expressions, and must hold to ``10·tol``. Where Pyomo has no derivative, as for a piecewise-linear
    `sum_loss`, stationarity rests on the certificate alone.

    Returns
    -------
    Result
        The answer, whose values are also in the model.

    Raises
    ------
    AssertionError
        With the name of the offending row or variable.

    Examples
    --------
    >>> assert_kkt(pm.quadratic_program([[2]], [-2], ub=[0.5])).status == "optimal"
    True
    """
    __tracebackhide__ = True
    result = _solved(model, solver, tol, "The model")
    wrong = [each for each in residuals(model, result) if not each.relative <= 10 * tol]
    if wrong:
        worst = max(wrong, key=lambda each: each.relative)
        raise AssertionError(f"The answer of {result.solver} breaks the KKT conditions: {worst.sentence}.")
    return result


def assert_backends_agree(
    model: Any, solvers: Iterable[str] | None = None, *, tol: float = 1e-6
) -> dict[str, pm.Result]:
    """Solve a model on several backends, and assert that the optima agree.

    Each answer may be off by ``tol·max(1, |f|)``, so two may differ by twice that. Local optima of a
    model that is not convex may differ with no backend at fault.

    Parameters
    ----------
    solvers : iterable of str, optional
        By default, every installed backend that can take the model. There must be at least two.

    Returns
    -------
    dict
        Each backend's `Result`, by name.

    Examples
    --------
    >>> sorted(assert_backends_agree(pm.quadratic_program([[2]], [-2]), ["numpy", "highs"]))
    ['highs', 'numpy']
    """
    __tracebackhide__ = True
    results, refusals = {}, []
    names = [solvers] if isinstance(solvers, str) else solvers
    for name in pm.available_solvers() if names is None else names:
        try:
            results[name] = _solved(model, name, tol, "The model")
        except pm.BackendError as error:
            if solvers is not None:
                raise
            refusals.append(str(error))
    if len(results) < 2:
        raise pm.BackendError(
            " ".join(
                [
                    f"Agreement needs two backends, but has {list(results)}. Name or install another.",
                    *refusals,
                ]
            )
        )
    low, *_, high = sorted(results.values(), key=lambda result: result.objective)
    if not _same_optimum(low.objective, high.objective, tol):
        raise AssertionError(
            f"The optimum is {low.objective:.9g} on {low.solver}, but {high.objective:.9g} on {high.solver}."
            + _largest_difference(model, low, high)
        )
    return results


def assert_strong_duality(
    primal: Any, dual: Any = None, solver: str = "auto", *, tol: float = 1e-6
) -> tuple[pm.Result, pm.Result]:
    """Solve two models, and assert that there is no gap between them.

    Without a second model, the dual is that of `dualize`. If one is minimised and the other maximised,
    their optima must be equal. If both have the same sense, the dual is taken to be negated, and they must
    add up to zero. Each may be off by ``tol·max(1, |f|)``.

    Returns
    -------
    tuple of Result
        The answers for ``primal`` and ``dual``.

    Examples
    --------
    >>> X, y = [[1.0], [-1.0]], [1, -1]
    >>> results = assert_strong_duality(pm.psvm_primal(X, [[1.0]], y, C=0.5), pm.psvm_dual(X, y, C=0.5))
    >>> [round(result.objective, 4) for result in results]
    [0.75, -0.75]
    """
    __tracebackhide__ = True
    dual = pm.dualize(primal) if dual is None else dual
    first, second = _solved(primal, solver, tol, "The primal"), _solved(dual, solver, tol, "The dual")
    negated = active_objective(primal).sense == active_objective(dual).sense
    bound = -second.objective if negated else second.objective
    if not _same_optimum(first.objective, bound, tol):
        raise AssertionError(
            f"The primal optimum is {first.objective:.9g}, but {'minus ' * negated}the dual's is {bound:.9g}."
            + _dearest_row(primal, first, "primal")
            + _dearest_row(dual, second, "dual")
        )
    return first, second


def _solved(model: Any, solver: str, tol: float, subject: str) -> pm.Result:
    __tracebackhide__ = True
    result = pm.solve(model, solver, tol=tol, strict=False)
    if result.status in SOLVED:
        return result
    message = f"{subject} ended {result.status} on {result.solver}. {result.message}"
    if result.certificate is not None and (worst := result.certificate.worst) and worst not in message:
        message += f" The worst residual is at {worst}."
    raise AssertionError(message)


def _same_optimum(first: float, second: float, tol: float) -> bool:
    return abs(first - second) <= tol * (max(1, abs(first)) + max(1, abs(second)))


def _largest_difference(model: Any, first: pm.Result, second: pm.Result) -> str:
    variables = [x for x in model.component_data_objects(pyo.Var) if x.value is not None]
    x = max(variables, key=lambda x: abs(first.value(x) - second.value(x)))
    return f" They differ most in {x.name}: {first.value(x):.9g} and {second.value(x):.9g}."


def _dearest_row(model: Any, result: pm.Result, role: str) -> str:
    """A gap has no single row at fault, but a mistake in this one would move the optimum most."""
    row = max(active_rows(model), key=lambda row: abs(result.dual(row)), default=None)
    return (
        "" if row is None else f" The {role}'s largest multiplier is {result.dual(row):.6g}, on {row.name}."
    )
