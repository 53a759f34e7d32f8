"""The statements of specs/false-statements.md. Each check passes by showing that its statement fails."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from hypothesis import strategies as st

import pu_models as pm

from ..faults import contained, describe
from ..report import Check
from ..strategies import HingeData, PSVMData, PUData, WarmStartData
from . import hinge, psvm, pu, warm_start
from .claim import Run
from .compare import ACCURACY, assert_equal, norm, radius
from .psvm_reference import solve_dual, solve_primal
from .pu_reference import Risk

SEARCH_LIMIT = 1000  # inputs; the search ends at the first counterexample


@dataclass(frozen=True)
class Sides:
    """What a statement holds equal on one input, and the difference that inexact solves could explain."""

    left: float
    right: float
    within: float
    remark: str = ""


@dataclass(frozen=True)
class FalseStatement:
    """A statement, a counterexample with the two sides that it must give, and where to look for another."""

    id: str
    title: str
    sides: Callable[..., Sides]
    counterexample: dict[str, Any]
    expected: tuple[float, float]
    inputs: dict[str, st.SearchStrategy[Any]]

    def check(self, run: Run) -> Check:
        """Refute the statement on the known counterexample, then by a search that is not told of it."""
        start = time.perf_counter()
        try:
            with contained():
                known = self.sides(run.solver, **self.counterexample)
            # Some sides are coordinates of a solution, whose error is the root of its objective's.
            assert_equal("the two sides", (known.left, known.right), self.expected, np.sqrt(ACCURACY))
        except Exception as error:
            if run.excuses(error):
                return Check(self.id, self.title, "skipped", str(error))
            return Check(self.id, self.title, "failed", describe(error), self.counterexample, 1)
        check = self._search(run)
        if check.outcome == "passed":
            check = replace(
                check,
                message=f"left {round(known.left, 3):g}, right {round(known.right, 3) + 0:g}{known.remark}",
            )
        return replace(check, seconds=time.perf_counter() - start)

    def _search(self, run: Run) -> Check:
        refutation = "the two sides differ"

        def attempt(inputs: dict[str, Any]) -> None:
            found = self.sides(run.solver, **inputs)
            if abs(found.left - found.right) > 10 * found.within:
                raise AssertionError(refutation)  # which ends the search

        check = replace(run, examples=SEARCH_LIMIT, shrink=False).search(
            self.id, self.title, self.inputs, attempt
        )
        if check.outcome == "passed":
            return replace(check, outcome="failed", message="The search found no counterexample.")
        return replace(check, outcome="passed", input=None) if check.message == refutation else check


def _plus_for_minus(solver: str, data: PSVMData) -> Sides:
    found = solve_primal(data, solver)
    term = found.slack_term + found.selection_term  # The data has C or ε, so one of them is zero.
    remark = f"; with minus, right {found.fit - term:.4g}"
    return Sides(found.complexity, found.fit + term, found.allowance, remark)


def _signs_follow_correlations(solver: str, data: PSVMData) -> Sides:
    normal, corr = pm.psvm_normalize(data.K, data.y), psvm.correlations(data)
    found = solve_dual(PSVMData(normal.K, np.eye(len(corr)), normal.y, 3.0, None), solver)
    right = np.sqrt(len(normal.y)) * norm(normal.y) * np.abs(found.alpha) @ np.abs(corr)
    return Sides(found.fit, float(right), found.allowance)


def _growth_with_whole_lam(solver: str, data: PUData, step: pu.Point) -> Sides:
    risk = Risk("squared", data)
    best = risk.solve(solver)
    growth = risk.of_model(best.model, best.alpha + step[0], best.b + step[1]) - best.objective
    promised = data.lam * norm(step[0]) ** 2
    within = best.allowance + 2 * data.lam * norm(step[0]) * radius(best.allowance, data.lam)
    return Sides(min(growth, promised), promised, within)  # an inequality holds if these are equal


def _scaled_label_in_target(solver: str, data: WarmStartData) -> Sides:
    # Row i of the false transform, divided by √cᵢ: an SVM in v whose target has one √cᵢ too many.
    centred = replace(data, X=data.X / data.scale)
    model = warm_start.ordinary_svm(centred, 1 - np.sqrt(data.weights) * data.y * (data.X @ data.w0))
    optimum = pm.solve(model, solver).objective
    true = warm_start.solve(data, solver)
    within = (true.radius + radius(ACCURACY * (1 + optimum), true.curvature)) / data.scale[0]
    return Sides(true.w[0], data.w0[0] + model.w[0].value / data.scale[0], within)


def _no_bound_on_errors(solver: str, data: WarmStartData) -> Sides:
    model = pm.warm_start_svm(**vars(data))
    model.e.domain = pyo.Reals
    model.e.setlb(None)
    optimum = pm.solve(model, solver).objective
    true = warm_start.solve(data, solver)
    within = (true.radius + radius(ACCURACY * (1 + abs(optimum)), true.curvature)) / data.scale[0]
    return Sides(true.w[0], model.w[0].value, within)


def _intercept_outside_the_product(solver: str, data: HingeData) -> Sides:
    result, fit = hinge.solve(pm.weighted_hinge(**vars(data)), data, solver)
    model = pm.weighted_hinge(**vars(data))
    model.margin.deactivate()
    margins = data.y * (data.phi @ pm.vector(model.alpha)) + model.b
    model.false_margin = pm.VectorConstraint(pm.vector(model.xi) >= 1 - margins)
    return Sides(result.objective, pm.solve(model, solver).objective, 2 * ACCURACY * fit.size)


_ONE, _SIGNS = np.ones(1), np.array([1.0, -1.0])
_TWO_ROWS = PSVMData(_SIGNS[:, None], np.eye(1), _SIGNS, None, None)
_CORRELATED = np.array([[7, 1, -1, -7], [7, -1, 1, -7]]).T / 5

FALSE_STATEMENTS = (
    FalseStatement(
        "NOT-1",
        "false: ‖Xw‖² = α⊤K⊤y + |α|⊤ξ",
        _plus_for_minus,
        {"data": replace(_TWO_ROWS, C=0.5)},
        (1 / 2, 3 / 2),
        {"data": psvm.DATA.filter(lambda data: data.epsilon is None)},
    ),
    FalseStatement(
        "NOT-2",
        "false: ‖Xw‖² = α⊤K⊤y + ε‖α‖₁",
        _plus_for_minus,
        {"data": replace(_TWO_ROWS, epsilon=1.0)},
        (1 / 2, 3 / 2),
        {"data": psvm.DATA.filter(lambda data: data.C is None)},
    ),
    FalseStatement(
        "NOT-3",
        "false: each αⱼ has the sign of its correlation",
        _signs_follow_correlations,
        {"data": PSVMData(_CORRELATED, np.eye(2), np.repeat(_SIGNS, 2), 3.0, None)},
        (4, 100 / 7),
        {"data": psvm.NORMALIZABLE},
    ),
    FalseStatement(
        "NOT-4",
        "false: J grows by at least λ‖α − α*‖²",
        _growth_with_whole_lam,
        {"data": PUData(np.eye(1), np.eye(1), 0.5, 1.0, _ONE, _ONE), "step": (_ONE, 0.0)},
        (3 / 4, 1),
        {"data": pu.DATA, "step": pu.POINT},
    ),
    FalseStatement(
        "NOT-5",
        "false: the transform's target has the scaled label",
        _scaled_label_in_target,
        {
            "data": WarmStartData(
                _SIGNS[:, None], _SIGNS, 0.75 * _ONE, 8.0, "squared_hinge", np.full(2, 4.0), _ONE, True
            )
        },
        (7 / 8, 3 / 4),
        {"data": warm_start.DATA.map(lambda data: replace(data, loss="squared_hinge"))},
    ),
    FalseStatement(
        "NOT-6",
        "false: the warm-start hinge needs no e ≥ 0",
        _no_bound_on_errors,
        {"data": WarmStartData(np.eye(1), _ONE, 0 * _ONE, 1.0, "hinge", 4 * _ONE, _ONE, False)},
        (1, 2),
        # With an intercept, the model without the bound mostly has no minimum at all.
        {"data": warm_start.DATA.map(lambda data: replace(data, loss="hinge", intercept=False))},
    ),
    FalseStatement(
        "NOT-7",
        "false: the margin is y·Φα + b",
        _intercept_outside_the_product,
        {"data": HingeData(np.ones((2, 1)), _SIGNS, 1.0, np.ones(2))},
        (1 / 2, 0),
        {"data": hinge.DATA},
    ),
)
