"""The compiler's first pass: read the expressions, and find the variables and matrices that they use."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...problem import ModelError
from ..expressions.parts import Scalar, Source
from ..expressions.referenced import Referenced
from ..expressions.vector import Vector
from .columns import Slots
from .forms import Form, read_form


class Survey:
    """Marks in ``used`` the slots of the variables that it meets."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.used = np.zeros(len(slots.variables), dtype=bool)
        self.substituted = np.zeros(len(slots.variables), dtype=bool)
        self.matrices: dict[int, Referenced] = {}
        self._forms: dict[Source, list[Form]] = {}

    def scalar(self, expression: Scalar, owner: Any) -> Form:
        """Read a scalar expression of the component ``owner``."""
        form = read_form(expression, owner)
        self.used[self.slots.of(form.variables)] = True
        if form.substituted:
            self.substituted[self.slots.of(form.substituted)] = True
        for term in (*form.proxies.values(), *(term for _, term in form.sums)):
            self.vector(term.vector, owner)
        return form

    def vector(self, v: Vector, owner: Any) -> None:
        """Read a vector of the component ``owner``."""
        self.matrices.update((id(matrix), matrix) for matrix in v._matrices)
        for part in v._parts:
            source = part.source
            if source.distinct_variables:
                self.used[self.slots.of_source(source)[part.block.columns]] = True
            elif source not in self._forms:
                self._forms[source] = [self._affine(item, owner) for item in source.items]

    def forms_of(self, source: Source) -> list[Form]:
        """The forms of any other source that has been read."""
        return self._forms[source]

    def _affine(self, item: Scalar, owner: Any) -> Form:
        form = self.scalar(item, owner)
        if not form.affine:
            raise ModelError(
                f"A vector in '{owner.name}' holds {item}, which is not linear. Give that expression a "
                "variable of its own, and a pyo.Constraint that defines it."
            )
        return form
