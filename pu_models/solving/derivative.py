"""The derivative of an expression at the optimum in a Param, by the implicit function theorem.

Forward mode solves the linearised conditions once for each entry of the Param, and reverse mode once for each
entry of the expression. Either answers only if the other side of each weak kink, and every other optimum,
would give the same. Reverse mode differentiates the expressions. Forward mode takes differences of compiled
problems, so one reverse solve judges its steps.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.param import ParamData

from ..backend import Options, Start
from ..backend.clock import Clock
from ..certificate import Slopes, Verdict, judge
from ..modeling import ArrayParam
from ..modeling.compiler import Layout, Solution, compile_model
from ..modeling.compiler.sensitivity import Multipliers, mixed_derivative
from ..problem import Floats, Mask, ModelError, Problem
from ..problem.arrays import concatenate
from ..sensitivity import Linearisation, Move, NoDerivative
from .choice import auxiliary

_FEW = 200  # solves, up to which the dearer mode is tried where the cheaper one cannot tell
_STEP = 1e-5  # of a number's size, in a central difference of what is smooth
_OTHER_STEPS = (1e3, 1e-3, 1e6, 1e-6, 1e9)  # factors, for a step that is lost in a sum or spans a curve
_SAME = 1e-5  # of the largest of its kind: a difference that counts as none
_ROUGH = 1e-6  # a first-order error that would show in the derivative, as a bound allows on a cone
_ACCURATE = 1e-10  # the tolerance of a further solve, which tells a kink that is near from one that is met


def derivative(solution: Solution, slopes: Slopes, tol: float, of: Any, wrt: Any) -> Any:
    """See `Result.derivative`."""
    layout, entries = solution.layout, _entries(wrt, solution.layout)
    shape = np.shape(solution.value(of)) + (np.shape(_read(wrt)) if wrt.is_indexed() else ())
    with _set_to(_as_solved(layout)), np.errstate(all="ignore"):
        problem, layout = compile_model(layout.model, auxiliary=layout.auxiliary)
        if len(problem.integers):
            raise ModelError("A model with integers has no derivative here. Fix them, and solve again.")
        same = (problem.n_variables, problem.n_rows) == (len(solution.x), len(solution.y))
        same = same and all(
            own is None or len(own) == atom.matrix.shape[0]
            for own, atom in zip(slopes, problem.atoms, strict=False)
        )
        verdict = judge(problem, solution.x, solution.y, tol, slopes[: len(problem.atoms)]) if same else None
        if verdict is None or not (verdict.residual <= tol or verdict.ok):
            raise ModelError("The model has been edited since this result. Solve it again.")
        verdict = _sharpened(verdict) if verdict.residual > _ROUGH else verdict
        try:
            try:
                table = _Derivative(verdict, layout, of, wrt).table(entries)
            except NoDerivative:
                if (sharper := _sharpened(verdict)) is verdict:
                    raise
                table = _Derivative(sharper, layout, of, wrt).table(entries)
        except NoDerivative as cause:
            raise ModelError(
                f"The solution has no derivative in '{wrt.name}' here: {cause}. Move the Param a little, or "
                "add a small ridge, and solve again."
            ) from None
    return table.reshape(shape)[()]


def _sharpened(verdict: Verdict) -> Verdict:
    problem, options = verdict.problem, Options(tol=_ACCURATE, start=Start(verdict.x, verdict.y))
    if not problem.convex:
        return verdict
    found = auxiliary(Clock(options))(problem, options)
    return (
        min(verdict, found.verdict(problem, verdict.tol), key=lambda v: v.residual)
        if found.usable
        else verdict
    )


class _Derivative:
    def __init__(self, verdict: Verdict, layout: Layout, of: Any, wrt: Any) -> None:
        self._of, self._wrt = of, wrt
        self._solution = Solution(layout, verdict.x, verdict.y, verdict.z)
        self._system = Linearisation(verdict)

    def table(self, entries: int) -> Floats:
        """A row for each entry of the expression, and a column for each of the Param."""
        rows = np.size(self._solution.value(self._of))
        self._require_smooth()
        modes = [self._forward, self._reverse][:: 1 if entries < rows else -1]
        try:
            return modes[0](rows, entries)
        except ModelError as error:
            if max(rows, entries) <= _FEW:
                with suppress(ModelError):
                    return modes[1](rows, entries)
            raise error

    def _forward(self, rows: int, entries: int) -> Floats:
        values, table = _read(self._wrt), np.zeros((rows, entries))
        drawn, idle = (self._along(move.x) for move in self._system.ambiguity)
        _require_same(idle, 0.0, drawn, "the solution is not unique")
        sizes, weights = _sizes(values).ravel(), np.random.default_rng(0).normal(size=rows)
        traceable = all(written for written, _ in self._solution.layout.kinks)
        exact = self._price(self._solution, weights, regular=False) if traceable else None
        for k in np.flatnonzero(np.isfinite(values)):
            least, unit = np.inf, (np.arange(entries) == k).reshape(values.shape)
            for column in self._columns(unit, _STEP * sizes[k]):
                if (error := 0.0 if exact is None else abs(weights @ column - exact[k])) < least:
                    least, table[:, k] = error, column
                if error <= _SAME * np.linalg.norm(column):
                    break
            else:  # Where nothing moves, both are only rounding.
                if not least * max(sizes[k], 1) <= 1e-3 * _SAME * min(np.abs(drawn).max(), 1):
                    raise NoDerivative("the expression bends too sharply for its size")
        return table

    def _columns(self, unit: Mask, first: float) -> Iterator[Floats]:
        """The derivative in one entry by the ``first`` step, and then by each other that the model allows."""
        system = self._system
        for step in first * np.array([1, *_OTHER_STEPS]):
            with suppress(NoDerivative) if step != first else nullcontext():
                (above, up), (below, down) = (self._compiled_by(side * step * unit) for side in (1, -1))
                system.require_regular(move := system.moved_by(system.difference(above, below, step)))
                yield self._along(move.x) + self._quotient(up, down, step)

    def _require_smooth(self) -> None:
        """Raise on a kink in the Param itself, as of ``abs(p)`` at 0: a bend that no shorter step lessens."""
        sizes = _sizes(_read(self._wrt))
        change = _STEP * sizes * np.random.default_rng(0).uniform(1, 2, sizes.shape)
        try:
            wide = self._bend(change)
            narrow = self._bend(change / 37) * 37 if wide.any() else wide
        except NoDerivative:  # The model ends here, as at a weight of zero, and has but one side.
            return
        if np.any(np.abs(wide - narrow) < 0.01 * np.abs(wide)):
            raise NoDerivative("a function of the Param is on a kink")

    def _bend(self, change: Floats) -> Floats:
        """The second differences of the model's numbers and of the expression, or 0 where they are slight."""
        sides = [
            self._compiled_by(change),
            (self._system.problem, self._solution),
            self._compiled_by(-change),
        ]
        above, here, below = (
            np.concatenate([z, *arguments, values, np.ravel(solution.value(self._of))])
            for problem, solution in sides
            for z, arguments, values in [self._system.numbers(problem)]
        )
        bend = above - 2 * here + below
        return np.where(np.abs(bend) > 1e-3 * np.abs(above - below) + 1e-14 * np.abs(here), bend, 0.0)

    def _compiled_by(self, change: Floats) -> tuple[Problem, Solution]:
        wrt, layout = self._wrt, self._solution.layout
        values = _read(wrt) + change
        whole = isinstance(wrt, ArrayParam)
        pairs = [(wrt, values)] if whole else zip(_members(wrt), values.tolist(), strict=True)
        try:
            with _set_to(pairs):
                problem, layout = compile_model(layout.model, layout, auxiliary=layout.auxiliary)
        except ValueError as error:
            raise NoDerivative(f"the model is not defined on both sides ({error})") from None
        return problem, replace(self._solution, layout=layout)

    def _along(self, change: Floats) -> Floats:
        """The derivative of the expression along a change of the variables."""
        x, largest = self._solution.x, np.abs(change / self._system.sizes).max()
        step = _STEP / 10 / largest if largest else 1.0
        up, down = (replace(self._solution, x=x + side * step * change) for side in (1, -1))
        return self._quotient(up, down, step)

    def _quotient(self, up: Solution, down: Solution, step: float) -> Floats:
        above, here, below = (np.ravel(each.value(self._of)) for each in (up, self._solution, down))
        allowed = 1e-2 * np.abs(above - below).max() + 1e-10 * np.abs(here).max()
        if not (np.abs(above - 2 * here + below) <= allowed + 1e-11 * self._system.sizes.max()).all():
            raise NoDerivative("the expression is on a kink, or has no value")
        return np.asarray((above - below) / (2 * step))

    def _reverse(self, rows: int, entries: int) -> Floats:
        system, table = self._system, np.zeros((rows, entries))
        drawn, idle = system.ambiguity
        if not system.is_unique:
            _require_same(
                self._priced(idle), 0.0, self._priced(drawn), "the solution or its multipliers jump"
            )
        # On a kink of the expression, its gradients on two sides must lead to the same.
        nudge = 1e-9 * np.random.default_rng(0).normal(size=len(system.x)) * system.sizes
        left, right = (replace(self._solution, x=system.x + s * nudge) for s in (-1, 1))
        for k in range(rows):
            weights = 1.0 * (np.arange(rows) == k)
            gradient, other = (side.gradient(self._of, weights) for side in (left, right))
            table[k] = self._price(self._solution, weights)
            if not np.abs(other - gradient).max() <= _SAME * np.abs(gradient).max():
                one, another = (self._price(side, weights) for side in (left, right))
                _require_same(one, another, table[k], "the expression is on a kink")
        return table

    def _price(self, solution: Solution, weights: Floats, regular: bool = True) -> Floats:
        gradient = solution.gradient(self._of, weights)
        move = self._system.adjoint(np.pad(gradient, (0, len(solution.x) - len(gradient))))
        if regular:
            self._system.require_regular(move)
        return self._priced(move) + solution.gradient(self._of, weights, self._wrt)

    def _priced(self, move: Move) -> Floats:
        system = self._system
        weighted, weights = (
            [f.part.weighted for f in system.faces],
            [f.part.term.weights for f in system.faces],
        )
        changes = [0 * own if new is None else new for own, new in zip(weights, move.weights, strict=True)]
        at, along = (
            self._multipliers(*each)
            for each in ((system.x, weights, weighted), (move.x, changes, move.weighted))
        )
        layout, longest = self._solution.layout, np.abs(move.x / system.sizes).max()
        step = 10 * _STEP / longest if longest else 1.0
        if "nonlinear" not in system.problem.needs:
            return mixed_derivative(layout, self._wrt, at, along, step)
        # A general function may bend well within a variable's size. The step is one that the next confirms.
        found = np.array([mixed_derivative(layout, self._wrt, at, along, step / 100**k) for k in range(4)])
        changed = np.nan_to_num(np.abs(np.diff(found, axis=0)).max(axis=1), nan=np.inf)
        return np.asarray(found[changed.argmin()])

    def _multipliers(self, x: Floats, weights: list[Floats], weighted: list[Floats]) -> Multipliers:
        """From the order of the faces, which is terms, rows, nodes backwards and bounds."""
        problem = self._system.problem
        terms, rows = len(problem.terms), len(problem.terms) + len(problem.rows)
        atoms = [*range(terms), *range(len(weights) - 2, rows - 1, -1)]
        y, z = -concatenate(weighted[terms:rows]), -weighted[-1]
        return Multipliers(x, y, z, [weights[k] for k in atoms], [weighted[k] for k in atoms])


def _require_same(one: Floats, other: Floats | float, scale: Floats, cause: str) -> None:
    if not np.abs(one - other).max(initial=0) <= _SAME * np.abs(scale).max(initial=0):
        raise NoDerivative(cause)


def _sizes(values: Floats) -> Floats:
    """That of each entry or, for a zero, of the largest."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0.0)
    return np.where(sizes > 0, sizes, sizes.max(initial=0) or 1.0)


def _entries(wrt: Any, layout: Layout) -> int:
    component = wrt.parent_component() if isinstance(wrt, ParamData | pyo.Param) else None
    if component is None or not component.mutable:
        raise ModelError(f"wrt is '{wrt}'. Pass a mutable Param or an ArrayParam, such as model.lam.")
    if not any(known.parent_component() is component for known, _ in layout.parameters):
        raise ModelError(f"'{wrt.name}' is not part of the solved model. Pass one of its own Params.")
    return len(wrt) if wrt.is_indexed() else 1


def _members(param: Any) -> list[Any]:
    return list(param.values()) if param.is_indexed() else [param]


def _read(param: Any) -> Floats:
    return (
        param.array if isinstance(param, ArrayParam) else np.array([*map(pyo.value, _members(param))], float)
    )


def _held(param: Any) -> Any:
    return param.array if param.is_indexed() else param(exception=False)


def _as_solved(layout: Layout) -> Iterator[tuple[Any, Any]]:
    """Each Param that has moved since the solve, as along a path, with the value that it had."""
    for param, then in layout.parameters:
        if then is not np.nan and (now := _held(param)) is not None and not np.array_equal(now, then):
            yield param, then


@contextmanager
def _set_to(values: Iterable[tuple[Any, Any]]) -> Iterator[None]:
    """Scalar Params and ArrayParams have these values inside the block, and their very own after it."""
    with ExitStack() as stack:
        for param, value in values:
            stack.callback(param.set_value, _held(param))
            param.set_value(value)
        yield
