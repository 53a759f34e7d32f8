"""Where each component of a model went in its compiled problem."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ...problem import Floats, Indices, Node, Rows
from ..components.array_param import ArrayParam
from ..components.constraint import VectorConstraint
from .assembly import Kept
from .columns import Bounds, read_values
from .survey import Survey


class Layout:
    """The variable of each column and the constraint of each row, as they were at compile time.

    An owner is a vector constraint, with all its rows, or one scalar constraint. ``sign`` is −1 if the
    model maximises, since the problem always minimises. The columns of nodes follow those of the
    ``variables``, and the rows of atoms' domains follow those of the owners.
    """

    def __init__(
        self, model: Any, survey: Survey, objective: Any, owners: list[Any], earlier: Layout | None
    ) -> None:
        self.model = model
        self.objective = objective
        self.sign = 1.0 if objective.is_minimizing() else -1.0
        self.slots, self.used, self.substituted = survey.slots, survey.used, survey.substituted
        self.variables: list[Any] = earlier.variables if earlier else self.slots.chosen(self.used)
        self.kept: Kept = earlier.kept if earlier else Kept()
        self.bounds: Bounds = earlier.bounds if earlier else Bounds(self.variables)
        self.owners = owners
        self.starts = [0, *accumulate(_size(owner) for owner in owners)]
        # What the model holds beside the columns, so that a result stays true when the model moves on.
        self._unused_values = read_values(self.slots.variables[i] for i in np.flatnonzero(~self.used))
        self.parameters: list[tuple[Any, Any]] = []
        for component in model.model().component_objects(pyo.Param):
            if isinstance(component, ArrayParam):
                self.parameters.append((component, component.array))
            elif component.mutable:
                self.parameters += [(entry, entry(exception=False)) for entry in component._data.values()]
        self.add_hidden([], [])

    def add_hidden(self, nodes: list[Node], domains: list[Rows]) -> None:
        """Name the columns and rows that the model does not declare."""
        self._node_names = [f"{node.loss.name.lstrip('-')} in {node.name}" for node in nodes]
        self._node_starts = [int(node.columns[0]) for node in nodes]
        self._domain_names = [rows.name for rows in domains]
        self._domain_starts = list(accumulate(map(len, domains), initial=self.starts[-1]))

    @property
    def n_rows(self) -> int:
        """The number of the problem's rows."""
        return self._domain_starts[-1]

    def variable_name(self, column: int) -> str:
        """The name of a column's variable."""
        if column >= len(self.variables):
            return self._node_names[bisect_right(self._node_starts, column) - 1]
        return str(self.variables[column].name)

    def row_name(self, row: int) -> str:
        """The name of a row's constraint."""
        if row >= self.starts[-1]:
            place = bisect_right(self._domain_starts, row) - 1
            return f"{self._domain_names[place]}[{row - self._domain_starts[place]}]"
        place = bisect_right(self.starts, row) - 1
        if not (owner := self.owners[place]).is_indexed():
            return str(owner.name)
        index = np.unravel_index(row - self.starts[place], owner._comparison.body.shape)
        return f"{owner.name}[{','.join(map(str, index))}]"

    def by_slot(self, x: Floats) -> Floats:
        """Values for all declared variables, given those of the columns."""
        values = np.empty(len(self.used))
        values[self.used], values[~self.used] = x[: len(self.variables)], self._unused_values
        return values

    def rows_of(self, constraint: Any) -> Indices:
        """The row of each entry of a constraint, or −1 for an entry that was not in the problem."""
        if isinstance(constraint, VectorConstraint):
            start = self._first_row.get(id(constraint))
            size = _size(constraint)
            rows = np.full(size, -1) if start is None else np.arange(start, start + size)
            for replaced in constraint._edits()[1]:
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
            if owner.is_indexed():
                pairs += [
                    (row, start + row.position)
                    for row in owner._data.values()
                    if row.active and row._expr is None
                ]
            else:
                pairs.append((owner, start))
        return pairs

    @cached_property
    def _first_row(self) -> dict[int, int]:
        return dict(zip(map(id, self.owners), self.starts, strict=False))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_first_row", "kept")}


def _size(owner: Any) -> int:
    return owner._comparison.body.size if isinstance(owner, VectorConstraint) else 1
