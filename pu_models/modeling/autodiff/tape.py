"""An expression graph as arrays. Operations of one kind and depth are evaluated together.

A sum of ten thousand squares is thus two NumPy steps. The gradient is one reverse sweep, which gives the
adjoint ``āₖ = ∂f/∂(node k)``. With ``G`` the Jacobian of all nodes, the Hessian is ``G⊤(W + W⊤)G``, where
``W`` has ``āₖ`` at the two factors of a product and ``āₖ·f″/2`` at the argument of a function.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...problem import Floats, Indices, Sparse, require_memory
from .rules import RULES, Rule, power_rule

_DENSE_NODES = 64  # up to here, the set-up of a sparse matrix costs more than a dense product


class Node(NamedTuple):
    """An operation on earlier nodes: ``"input"``, ``"sum"``, ``"product"``, ``"power"`` or a rule's name.

    A sum has ``coefficients``, and adds ``number``. A power has the exponent ``number``.
    An atom brings its ``rule``.
    """

    operation: str
    children: Sequence[int] = ()
    coefficients: Sequence[float] = ()
    number: float = 0.0
    rule: Rule | None = None


class _Step:
    """Nodes of one kind and depth, with an edge from each to each of its children."""

    def __init__(self, indices: list[int], nodes: list[Node]) -> None:
        self.nodes = np.array(indices, dtype=np.intp)
        self.owners = np.repeat(np.arange(len(nodes)), [len(node.children) for node in nodes])
        self.parents = self.nodes[self.owners]
        self.children = np.array([child for node in nodes for child in node.children], dtype=np.intp)
        self.numbers = np.array([node.number for node in nodes])


class _Sums(_Step):
    def __init__(self, indices: list[int], nodes: list[Node]) -> None:
        super().__init__(indices, nodes)
        self.coefficients = np.array([value for node in nodes for value in node.coefficients])

    def evaluate(self, values: Floats) -> Floats:
        summands = self.coefficients * values[self.children]
        sums: Floats = self.numbers + np.bincount(self.owners, summands, len(self.nodes))
        return sums

    def slopes(self, values: Floats) -> Floats:
        return self.coefficients


class _Products(_Step):
    def __init__(self, indices: list[int], nodes: list[Node]) -> None:
        super().__init__(indices, nodes)
        self.left, self.right = self.children[::2], self.children[1::2]

    def evaluate(self, values: Floats) -> Floats:
        return values[self.left] * values[self.right]

    def slopes(self, values: Floats) -> Floats:
        return np.column_stack([values[self.right], values[self.left]]).ravel()

    def bends(self, values: Floats) -> Floats:
        return np.ones(len(self.nodes))


class _Functions(_Step):
    def __init__(self, indices: list[int], nodes: list[Node]) -> None:
        super().__init__(indices, nodes)
        self.left = self.right = self.children
        name, own = nodes[0].operation, nodes[0].rule
        self.rule = power_rule(self.numbers) if name == "power" else own or RULES[name]

    def evaluate(self, values: Floats) -> Floats:
        return self.rule.value(values[self.children])

    def slopes(self, values: Floats) -> Floats:
        return self.rule.slope(values[self.children])

    def bends(self, values: Floats) -> Floats:
        return self.rule.curvature(values[self.children]) / 2


_KINDS: dict[str, type[_Sums | _Products]] = {"sum": _Sums, "product": _Products}


@dataclass(frozen=True, eq=False)
class Tape:
    """A function of the nodes ``inputs``, whose value is the last node. It keeps no state between calls."""

    size: int
    depth: int
    inputs: Indices
    steps: tuple[_Sums | _Products | _Functions, ...]

    @classmethod
    def record(cls, nodes: list[Node], inputs: list[int]) -> Tape:
        """Sort ``nodes``, in which children come before their parents, into steps."""
        depths: list[int] = []
        groups = defaultdict(list)
        for index, node in enumerate(nodes):
            depths.append(1 + max((depths[child] for child in node.children), default=-1))
            if node.operation != "input":
                groups[depths[index], node.operation].append(index)
        steps = tuple(
            _KINDS.get(operation, _Functions)(indices, [nodes[index] for index in indices])
            for (_, operation), indices in sorted(groups.items())
        )
        return cls(len(nodes), max(depths), np.array(inputs, dtype=np.intp), steps)

    def value(self, inputs: Floats) -> float:
        """The function's value."""
        return float(self._values(inputs)[-1])

    def gradient(self, inputs: Floats) -> Floats:
        """The gradient over the inputs."""
        return self._adjoints(self._values(inputs))[self.inputs]

    def hessian(self, inputs: Floats) -> Any:
        """The Hessian over the inputs: an array if the tape is short, and otherwise a sparse matrix."""
        values = self._values(inputs)
        adjoints = self._adjoints(values)
        jacobian = self._jacobian([step.slopes(values) for step in self.steps])
        return self._bend(jacobian, [adjoints[step.nodes] * step.bends(values) for step in self._curved])

    def hessian_pattern(self, purpose: str) -> Sparse:
        """A matrix that is non-zero wherever the Hessian can be."""
        reach = self._jacobian([np.ones(len(step.children)) for step in self.steps]) != 0
        counts = reach.sum(axis=1).astype(float)
        entries = sum(2 * counts[step.left] @ counts[step.right] for step in self._curved)
        require_memory(64.0 * min(entries, len(self.inputs) ** 2), purpose, _SPLIT)
        ones = [np.ones(len(step.nodes)) for step in self._curved]
        return sp.csr_array(self._bend(reach.astype(float), ones))

    @cached_property
    def _curved(self) -> list[_Products | _Functions]:
        return [step for step in self.steps if not isinstance(step, _Sums)]

    def _values(self, inputs: Floats) -> Floats:
        values = np.empty(self.size)
        values[self.inputs] = inputs
        for step in self.steps:
            values[step.nodes] = step.evaluate(values)
        return values

    def _adjoints(self, values: Floats) -> Floats:
        adjoints = np.zeros(self.size)
        adjoints[-1] = 1
        for step in reversed(self.steps):
            np.add.at(adjoints, step.children, adjoints[step.parents] * step.slopes(values))
        return adjoints

    def _jacobian(self, slopes: list[Floats]) -> Any:
        """``G``, from ``G = seed + edges·G``. Each pass settles the nodes of one more depth."""
        parents, children = [step.parents for step in self.steps], [step.children for step in self.steps]
        edges, width = self._matrix(slopes, parents, children, self.size), len(self.inputs)
        jacobian = seed = self._matrix([np.ones(width)], [self.inputs], [np.arange(width)], width)
        for _ in range(self.depth - 1):  # no node reads the deepest
            jacobian = seed + edges @ jacobian
        return jacobian

    def _bend(self, jacobian: Any, weights: list[Floats]) -> Any:
        left, right = [step.left for step in self._curved], [step.right for step in self._curved]
        half = jacobian.T @ (self._matrix(weights, left, right, self.size) @ jacobian)
        return half + half.T

    def _matrix(self, entries: list[Floats], rows: list[Indices], columns: list[Indices], width: int) -> Any:
        none = np.zeros(0, dtype=np.intp)
        places = (np.concatenate([none, *rows]), np.concatenate([none, *columns]))
        if self.size > _DENSE_NODES:
            return sp.csr_array((np.concatenate([[], *entries]), places), (self.size, width))
        matrix = np.zeros((self.size, width))
        np.add.at(matrix, places, np.concatenate([[], *entries]))
        return matrix


_SPLIT = "Give the long sum inside a nonlinear function a variable of its own, defined by a constraint"
