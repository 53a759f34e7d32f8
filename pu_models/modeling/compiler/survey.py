"""The compiler's first pass: read the expressions, and find the variables and matrices that they use."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...problem import Floats
from ...problem.atoms import SumSquares
from ..expressions.graph import Scalar, Source, post_order
from ..expressions.parts import Flat, Scalars
from ..expressions.referenced import Referenced
from ..expressions.sources import Applied, Computed, Product, QuadraticForm
from ..expressions.sums import Sum
from .columns import Slots
from .forms import Form, Reader

SUM_SQUARES = SumSquares()


class Traits(NamedTuple):
    """What an expression is made of."""

    height: int = 0  # of atoms inside each other; 0 if it is affine
    smooth: bool = True  # whether all its atoms are
    general: bool = False  # whether it has one of Pyomo's nonlinear operations that is no atom

    @property
    def affine(self) -> bool:
        """Whether it is affine in the variables."""
        return not (self.height or self.general)


class Survey:
    """Marks in ``used`` the slots of the variables that it meets.

    ``sources`` lists each source after those that it is computed from.
    """

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.used = np.zeros(len(slots.variables), dtype=bool)
        self.substituted = np.zeros(len(slots.variables), dtype=bool)
        self.matrices: dict[int, Referenced] = {}
        self.sources: list[Source] = []
        self._reader = Reader()
        self._places: dict[int, int] = {}
        self._traits: list[Traits] = []
        self._forms: dict[Source, list[Form]] = {}
        self._nested: dict[int, tuple[Scalar, Form]] = {}
        self._squares: dict[int, tuple[Sum, Sum, float, float]] = {}

    def scalar(self, expression: Scalar, owner: Any, *, objective: bool = False) -> Form:
        """Read a scalar expression of the component ``owner``."""
        form = self._reader.form(expression, owner, products=objective)
        if form.sums or form.products or self._reader.sums:
            if not objective:
                self._gather_squares(form)
            self._visit([*(total.source for _, total in form.sums), *(form.products or ())[1:]], owner)
        return form

    def vector(self, v: Flat, owner: Any) -> None:
        """Read a vector of the component ``owner``."""
        self._visit(self._sources_of([v]), owner)

    def finish(self) -> None:
        """Mark the variables of the scalar expressions, all at once."""
        self.used[self.slots.of(self._reader.variables)] = True
        self.substituted[self.slots.of(self._reader.substituted)] = True

    def forms_of(self, source: Source) -> list[Form]:
        """The forms of the scalars in a source."""
        return self._forms[source]

    def place(self, source: Source) -> int:
        """Where a source stands in ``sources``."""
        return self._places[id(source)]

    def traits(self, what: Source | Flat | Form) -> Traits:
        """The traits of anything that has been read."""
        if isinstance(what, Source):
            return self._traits[self._places[id(what)]]
        if isinstance(what, Flat):
            return self._joint(part.source for part in what.parts)
        if not (what.sums or what.nonlinear):
            return _AFFINE
        joint = self._joint(total.source for factor, total in what.sums if factor)
        return joint._replace(general=joint.general or bool(what.nonlinear))

    def below(self, source: Source) -> list[Source]:
        """The sources whose matrices make that of ``source``."""
        if source in self._forms:
            return [total.source for form in self._forms[source] for _, total in form.sums]
        return [part.source for v in _varying_inputs(source) for part in v.parts]

    def _joint(self, sources: Iterable[Source]) -> Traits:
        heights, smooth, general = zip(_AFFINE, *map(self.traits, sources), strict=True)
        return Traits(max(heights), all(smooth), any(general))

    def _visit(self, roots: list[Source], owner: Any) -> None:
        while roots or self._reader.sums:
            for source in post_order(roots, partial(self._open, owner=owner), self._places):
                self._traits.append(self._traits_of(source))
                self._places[id(source)] = len(self.sources)
                self.sources.append(source)
            roots = [total.source for total in self._reader.sums]  # Some are inside Pyomo's own functions.
            self._reader.sums.clear()

    def _open(self, source: Source, owner: Any) -> list[Source]:
        if isinstance(source, Scalars) and not (source.variables or source.constant):
            self._forms[source] = [self._item(item, owner) for item in source.items]
            return self.below(source)
        if isinstance(source, QuadraticForm):
            self.matrices[id(source.matrix)] = source.matrix
        return self._sources_of(_varying_inputs(source))

    def _item(self, item: Scalar, owner: Any) -> Form:
        if id(item) not in self._nested:
            self._nested[id(item)] = item, self._gather_squares(self._reader.form(item, owner))
        return self._nested[id(item)][1]

    def _sources_of(self, vectors: Iterable[Flat]) -> list[Source]:
        parts = [part for v in vectors for part in v.parts]
        for part in parts:
            self.matrices.update((id(matrix), matrix) for matrix in part.matrices)
            if isinstance(part.source, Scalars) and part.source.variables:
                self.used[self.slots.of_source(part.source)[part.block.columns]] = True
        return [part.source for part in parts]

    def _traits_of(self, source: Source) -> Traits:
        traits = self._joint(self.below(source))
        if source in self._forms:
            return traits._replace(general=traits.general or any(f.nonlinear for f in self._forms[source]))
        if isinstance(source, Applied | QuadraticForm) and not source.constant:
            smooth = traits.smooth and (isinstance(source, QuadraticForm) or source.atom.smooth)
            return Traits(traits.height + 1, smooth, traits.general)
        return traits

    def _gather_squares(self, form: Form) -> Form:
        """Make one atom of each sum of squares, which would otherwise be a node with a value for each."""
        for place, (factor, total) in enumerate(form.sums):
            if (found := self._squares.get(id(total)) or _as_one_atom(total)) is not None:
                self._squares[id(total)] = _, atom, scale, constant = found
                form.sums[place] = factor * scale, atom
                form.constant += factor * constant
        return form


_AFFINE = Traits()


def _varying_inputs(source: Source) -> tuple[Flat, ...]:
    if source.constant or not isinstance(source, Computed):
        return ()
    return source.inputs[1:] if isinstance(source, Product) else source.inputs


def _as_one_atom(total: Sum) -> tuple[Sum, Sum, float, float] | None:
    """The sum itself, and the ``s``, ``scale`` and ``constant`` with which it is ``scale·s + constant``."""
    source = total.source
    if not isinstance(source, Applied) or source.atom.polynomial is None or total.places is not None:
        return None
    weights: Floats = np.asarray(total.weights)
    if (
        not source.size
        or not (largest := weights.flat[np.argmax(np.abs(weights))])
        or (weights / largest < 0).any()
    ):
        return None
    (a, b, c), (v,) = source.atom.polynomial, source.inputs
    centred = Flat(v.size, v.parts, v.offset + b / (2 * a)).scaled(np.sqrt(weights / largest)[()])
    constant = (c - b * b / (4 * a)) * float(np.mean(weights)) * v.size
    return total, Sum(Applied(SUM_SQUARES, centred, v.size)), a * largest, constant
