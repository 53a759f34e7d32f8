"""Sums, means and atoms of an array, over all its entries or along an axis."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.array_utils import normalize_axis_tuple

from ...problem import Atom, ModelError, PiecewiseQuadratic, QuadraticLoss, SparseData, compact
from ...problem.atoms import SumLargest
from ...problem.atoms.checks import require_convex
from ...problem.inputs import require_finite
from .array import Array
from .conversion import expression, with_axes
from .evaluation import Evaluator
from .graph import Scalar
from .parts import Flat
from .sources import Applied, Joined, added
from .sums import Sum

ABSOLUTE = PiecewiseQuadratic(-1.0, 1.0, label="abs")
SQUARE = QuadraticLoss(1, 0, 0)
MAXIMUM = SumLargest()


def total(v: Flat, weights: Any, label: str) -> Scalar:
    """``Σ weights∘v`` for weights that are numbers."""
    if (
        len(v.parts) == 1
        and isinstance(v.parts[0].source, Applied)
        and v.parts[0].whole
        and not np.any(v.offset)
    ):
        return Sum(v.parts[0].source, compact(weights * v.parts[0].block.scale), label=label)
    return Sum(Joined(v), weights, label=label)


def sums(v: Flat, groups: int, width: int) -> Flat:
    """The sum of each run of ``width`` entries."""
    if not v.size:
        return Flat(groups)
    ones = np.ones(v.size), np.arange(v.size), width * np.arange(groups + 1)
    return v.multiplied(SparseData(sp.csr_array(ones, (groups, v.size))))


def means(v: Flat, groups: int, width: int) -> Flat:
    """The mean of each run of ``width`` entries."""
    return sums(v, groups, width).scaled(1 / _require_entries("mean", width))


def _require_entries(name: str, width: int) -> int:
    if not width:
        raise ModelError(f"The {name} of no entries has no value. Check the selection, which is empty.")
    return width


def reduced(v: Array, axis: Any, keepdims: bool, reduce: Callable[[Flat, int, int], Flat]) -> Any:
    """``reduce(entries, groups, width)``, with the entries along ``axis`` next to each other."""
    try:
        axes = normalize_axis_tuple(range(v.ndim) if axis is None else axis, v.ndim)
    except (TypeError, ValueError):
        raise ModelError(
            f"axis is {axis!r}, but the shape is {v.shape}. Pass one of its axes, or None."
        ) from None
    kept = [each for each in range(v.ndim) if each not in axes]
    shape = tuple(n if each in kept else 1 for each, n in enumerate(v.shape) if keepdims or each in kept)
    width = prod(v.shape[each] for each in axes)
    if not shape and reduce in (sums, means):
        return total(v.flat, 1.0 if reduce is sums else 1 / _require_entries("mean", width), "total")
    flat = reduce((v.transposed() if kept == [1] else v).flat, prod(shape), width)
    labels = [v.labels[each] if each in kept else None for each in range(v.ndim) if keepdims or each in kept]
    return Array(flat, shape, (*labels, None, None)[:2])


def applied(atom: Atom, values: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """An atom of an expression: of each entry, or along an axis."""
    require_convex(atom)
    v = (expression if axis is None else with_axes)(values)

    def of_groups(flat: Flat, groups: int, width: int) -> Flat:
        if not width and atom.nonnegative:  # a norm
            return Flat(groups)
        source = Applied(atom, flat, _require_entries(atom.name, width))
        if flat.parts:
            return Flat.of(source)
        require_finite(f"{atom.name} of a constant", numbers := Evaluator().source(source))
        return Flat(groups, (), numbers)

    if not atom.entrywise:
        return reduced(v, axis, keepdims, of_groups)
    if axis is not None:
        raise ModelError(f"{atom.name} acts on each entry, and takes no axis. Sum its result along the axis.")
    if (polynomial := atom.polynomial) is not None and not polynomial[0]:
        return v.like(added(v.flat.scaled(polynomial[1]), Flat(v.size, (), polynomial[2])))
    return v.like(of_groups(v.flat, v.size, 1))
