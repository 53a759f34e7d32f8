"""How the optimality conditions of a compiled model change with a Param, by reverse sweeps over its graph.

With the Lagrangian ``L = f(x, θ) − y⊤(body − side) − z⊤(x − bound)``, implicit differentiation needs the
gradient in ``θ`` of the derivative of ``L`` along a direction of ``(x, y, z)`` and of the atoms' slopes. With
each atom replaced by its local model, ``∇θ L`` is a polynomial along that direction, of degree two unless
atoms are nested. So a central difference of two sweeps gives the derivative.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._pyomo import own_bounds
from ...problem import Floats, ModelError, PerRow, spread
from ..autodiff.gradient import gradient
from ..components.variables import ArrayVar
from ..expressions.evaluation import Evaluator
from ..expressions.nodes import Applied
from .layout import Layout
from .solution import Solution, total_for


class Multipliers(NamedTuple):
    """A point of a compiled problem with its multipliers, or a direction of those.

    For each of ``problem.atoms``, ``weights`` has its weight in the Lagrangian for each group, and ``forces``
    that weight times its slope for each entry. Those of smooth atoms are not read, and may be None.
    """

    x: Floats
    y: Floats
    z: Floats
    weights: Sequence[Any]
    forces: Sequence[Any]


def mixed_derivative(layout: Layout, wrt: Any, at: Multipliers, along: Multipliers, step: float) -> Floats:
    """``∇θ`` of the derivative of the Lagrangian ``along`` a direction, flat, for the Param ``wrt``."""
    base, sides = Solution(layout, *at[:3]).evaluator(), []
    known = _slopes(layout, at, along, 0.0, base)
    for move in (step, -step):
        moved = Solution(layout, *(a + move * b for a, b in zip(at[:3], along[:3], strict=True)))
        point = _LocalModel(moved.evaluator().leaf, base, known)
        seeds = list(_seeds(moved, at))
        for root, _ in seeds:
            point(root)
        sides.append(
            total_for(wrt, gradient(seeds, point, point.slopes | _slopes(layout, at, along, move, base)))
        )
    return np.asarray((sides[0] - sides[1]) / (2 * step))


class _LocalModel(Evaluator):
    """Evaluates each atom by its tangent at a base point. ``slopes`` moves those of smooth atoms along."""

    def __init__(self, leaf: Any, base: Evaluator, known: dict[int, Floats]) -> None:
        super().__init__(leaf)
        self._base, self._at_kinks, self.slopes = base, known, dict[int, Floats]()

    def _computed(self, node: Any) -> Any:
        if (
            not isinstance(node, Applied)
            or node.constant
            or not (node.atom.smooth or id(node) in self._at_kinks)
        ):
            return super()._computed(node)
        (v,), atom = node.inputs, node.atom
        z, moved = (
            spread(point(v), v.size).reshape(-1 if atom.entrywise else (-1, node.width))
            for point in (self._base, self)
        )
        slopes = self._at_kinks[id(node)] if id(node) in self._at_kinks else np.ravel(atom.derivative(z))
        self.slopes[id(node)] = slopes + np.ravel(atom.hessian_product(z, moved - z))
        return self._base(node) + (slopes * np.ravel(moved - z)).reshape(node.size, -1).sum(axis=1)


def _slopes(
    layout: Layout, at: Multipliers, along: Multipliers, move: float, base: Evaluator
) -> dict[int, Floats]:
    """The slopes of atoms with kinks, by the id of what the user wrote. Where no weight acts, their own."""
    slopes = {}
    for written, pieces in layout.kinks:
        if not written:
            raise ModelError(
                "A derivative cannot follow atoms with kinks that partly cancel, or a running maximum. Write "
                "the net sum, or give the running maximum variables of its own."
            )
        force = sum((at.forces[k] + move * along.forces[k])[rows] for k, rows, _ in pieces)
        weight = sum((at.weights[k] + move * along.weights[k])[groups] for k, _, groups in pieces)
        for node in written:
            ((_, _, own),) = node.backward(slice(None), 1.0, base)
            each = np.repeat(weight, node.width)
            slopes[id(node)] = found = np.divide(
                force, each, out=np.array(spread(own, len(each))), where=each != 0
            )
            slopes.update(zip(map(id, node.calls), found.reshape(node.size, -1), strict=False))
    return slopes


def _seeds(moved: Solution, at: Multipliers) -> Iterator[tuple[Any, PerRow]]:
    """The summands of the Lagrangian. The signs of ``at`` tell which of two sides is active."""
    layout = moved.layout
    yield layout.objective.expr, layout.sign
    for owner, start, stop in zip(layout.owners, layout.starts, layout.starts[1:], strict=False):
        y, on_lower = moved.y[start:stop], at.y[start:stop] > 0
        if not owner.is_indexed():
            lower, body, upper = owner.to_bounded_expression()
        elif (comparison := owner.comparison).cone is None:
            lower, body, upper = comparison.lower, comparison.body, comparison.upper
        else:
            yield comparison.points, -y
            continue
        yield from ((body, -y), *_sides(lower, upper, y, on_lower))
    z, on_lower = np.zeros(len(layout.used)), np.zeros(len(layout.used), dtype=bool)
    z[layout.used], on_lower[layout.used] = moved.z[: layout.n_declared], at.z[: layout.n_declared] > 0
    for component, span, slots, variables in layout.slots.groups(z != 0):
        for slot, variable in zip(slots.tolist(), variables, strict=True):
            yield from () if variable.fixed else _sides(*own_bounds(variable), z[slot], on_lower[slot])
        z[slots] = 0.0
        if isinstance(component, ArrayVar):
            yield from _sides(*component.shared_bounds, z[span], on_lower[span])


def _sides(lower: Any, upper: Any, multipliers: Any, on_lower: Any) -> Iterator[tuple[Any, PerRow]]:
    for side, weights in ((lower, multipliers * on_lower), (upper, multipliers * ~on_lower)):
        if side is not None:
            yield side, weights if hasattr(side, "inputs") else float(np.sum(weights))
