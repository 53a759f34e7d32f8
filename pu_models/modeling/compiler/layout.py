"""Where each component of a model went in its compiled problem."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..._pyomo import made
from ...problem import Floats, Indices, Node, Problem, Rows
from ...problem.statement import PARTIAL_RESULT
from ..components.array_param import ArrayParam
from ..components.constraint import VectorConstraint
from ..expressions.atoms import MAXIMUM
from ..expressions.nodes import Applied
from .resolution import Resolver


class Layout:
    """The variable of each column and the constraint of each row, as they were at compile time.

    An owner is a vector constraint, with all its rows, or one scalar constraint. ``sign`` is −1 if the
    model maximises, since the problem always minimises. After the ``n_declared`` columns of the variables
    come the auxiliary ones and those of the nodes. After the rows of the owners come those that tie
    auxiliary columns or hold atoms in their domains.
    """

    auxiliary = True
    """Whether partial results were allowed columns of their own."""

    def __init__(self, model: Any, resolver: Resolver, objective: Any, owners: list[Any]) -> None:
        self.model, self.objective, self.owners = model, objective, owners
        self.sign = 1.0 if objective.is_minimizing() else -1.0
        self.slots, self.used, self.substituted = resolver.slots, resolver.used, resolver.substituted
        self.n_declared = int(self.used.sum())
        self.starts = [0, *accumulate(_size(owner) for owner in owners)]
        # What the model holds beside the columns, so that a result stays true when the model moves on.
        self._unused_values = np.zeros(0) if self.used.all() else self.slots.values()[~self.used]
        # An ArrayParam that was read may belong to another model.
        self.parameters: list[tuple[Any, Any]] = [
            pair for pair in resolver.constants.stored if isinstance(pair[0], ArrayParam)
        ]
        for component in model.model().component_objects(pyo.Param):
            if isinstance(component, ArrayParam):
                self.parameters.append((component, component.array))
            elif component.mutable:
                self.parameters += [(entry, _value(entry)) for entry in made(component).values()]
        self.add_hidden((), [])

    @cached_property
    def variables(self) -> list[Any]:
        """The variable of each declared column. This makes an object for each."""
        return [self.slots.variable(slot) for slot in np.flatnonzero(self.used).tolist()]

    def add_hidden(self, nodes: tuple[Node, ...], domains: list[Rows]) -> None:
        """Name the columns and rows that the model does not declare."""
        self._node_names = [f"{node.loss.name.lstrip('-')} in {node.name}" for node in nodes]
        self._node_starts = [int(node.columns[0]) for node in nodes]
        self._domain_names = [rows.name for rows in domains]
        self._domain_starts = list(accumulate(map(len, domains), initial=self.starts[-1]))

    def add_kinks(
        self, problem: Problem, stacks: Any, origins: Any, kinked: dict[int, list[Applied]]
    ) -> None:
        """Note in ``kinks`` each atom with kinks as it was written, with its places among ``problem.atoms``.

        A place is the number of a term or node, and slices of its entries and of its groups. Nothing is
        written for a term that the compiler has made from several atoms.
        """
        places = defaultdict(list)
        for k, whole in enumerate(problem.atoms):
            first = 0
            straight = whole.loss is MAXIMUM and whole.width == 1
            for part in () if whole.loss.smooth or straight else stacks.get(whole, [whole]):
                last = first + len(part.weights)
                entries = slice(first * part.width, last * part.width)
                places[id(origins[part])].append((k, entries, slice(first, first := last)))
        self.kinks = [(kinked.get(key, []), own) for key, own in places.items()]

    @property
    def n_rows(self) -> int:
        """The number of the problem's rows."""
        return self._domain_starts[-1]

    def variable_name(self, column: int) -> str:
        """The name of a column's variable."""
        if column < self.n_declared:
            slot = np.flatnonzero(self.used)[column] if len(self._unused_values) else column
            return self.slots.name(int(slot))
        place = bisect_right(self._node_starts, column)
        return self._node_names[place - 1] if place else PARTIAL_RESULT

    def row_name(self, row: int) -> str:
        """The name of a row's constraint."""
        if row >= self.starts[-1]:
            place = bisect_right(self._domain_starts, row) - 1
            return f"{self._domain_names[place]}[{row - self._domain_starts[place]}]"
        place = bisect_right(self.starts, row) - 1
        if not (owner := self.owners[place]).is_indexed():
            return str(owner.name)
        comparison, position = owner.comparison, row - self.starts[place]
        index: Any = np.unravel_index(position, comparison.rows.shape)
        if comparison.matrix is not None:
            index = [axis[position] for axis in np.tril_indices(comparison.matrix.shape[0])]
        return f"{owner.name}[{','.join(map(str, index))}]"

    def by_slot(self, x: Floats) -> Floats:
        """Values for all declared variables, given those of the columns."""
        values = np.empty(len(self.used))
        values[self.used], values[~self.used] = x[: self.n_declared], self._unused_values
        return values

    def rows_of(self, constraint: Any) -> Indices:
        """The row of each entry of a constraint, or −1 for an entry that was not in the problem."""
        if isinstance(constraint, VectorConstraint):
            start = self._first_row.get(id(constraint))
            size = _size(constraint)
            rows = np.full(size, -1) if start is None else np.arange(start, start + size)
            for replaced in constraint.edits()[1]:
                rows[replaced.position] = self._row_of(replaced)
            return rows
        entries = constraint.values() if constraint.is_indexed() else [constraint]
        return np.array([self._row_of(entry) for entry in entries], dtype=np.intp)

    def _row_of(self, entry: Any) -> int:
        if id(entry) in self._first_row:
            return self._first_row[id(entry)]
        start = self._first_row.get(id(entry.parent_component()))
        return -1 if start is None else start + int(entry.position)

    def constraints(self) -> list[tuple[Any, int]]:
        """Each active scalar constraint with its row."""
        pairs = []
        for owner, start in zip(self.owners, self.starts, strict=False):
            if not owner.is_indexed():
                pairs.append((owner, start))
            elif owner.comparison.cone is None:
                rows = (row for row in made(owner).values() if row.active and not row.replaced)
                pairs += [(row, start + row.position) for row in rows]
        return pairs

    @cached_property
    def _first_row(self) -> dict[int, int]:
        return dict(zip(map(id, self.owners), self.starts, strict=False))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_first_row"}


def _size(owner: Any) -> int:
    return owner.comparison.rows.size if isinstance(owner, VectorConstraint) else 1


def _value(param: Any) -> Any:
    value = param(exception=False)
    return np.nan if value is None else float(value) if isinstance(value, Real) else value
