"""The functions of the modelling language. On plain numbers they return numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.expr.numvalue import NumericValue

from ...problem import Atom, ModelError, PiecewiseQuadratic
from ...problem.atoms import Exp, LogSumExp, MaxNorm, NegativeEntropy, NegativeLog, Norm, Softplus, SumLargest
from ...problem.atoms.atom import apply_atom
from ...problem.atoms.checks import require_convex
from ...problem.inputs import as_number
from .array import Array, ArrayLike
from .conversion import aligned, common_shape, component_array, expression, holds_pyomo, stretched, with_axes
from .evaluation import Evaluator
from .graph import Scalar
from .indexed import Owner, as_frame, frame_labels, order_of
from .parts import Flat
from .products import in_order_of, weighted_sum
from .reductions import ABSOLUTE, MAXIMUM, SQUARE, applied
from .referenced import Referenced
from .sources import Applied, Joined, QuadraticForm, added
from .sums import Sum
from .vector import Vector, released

# Terms are stacked by the identity of their atom, so each atom is made once.
_POSITIVE = PiecewiseQuadratic(0.0, 1.0, label="pos")
_EXP, _LOG, _ENTROPY, _SOFTPLUS, _LOGSUMEXP = Exp(), NegativeLog(), NegativeEntropy(), Softplus(), LogSumExp()
_NORMS = {2: Norm(), np.inf: MaxNorm()}
_LOWEST_FLOOR = -1e4  # below it, c + pos(v − c) would lose too many digits of v
_largest = lru_cache(SumLargest)


@lru_cache
def _huber(delta: float) -> Atom:
    return PiecewiseQuadratic(-delta, delta, 1.0, "huber")


def _apply(v: Any, atom: Atom, axis: int | None) -> Any:
    return released(applied(atom, v, axis)) if holds_pyomo(v) else apply_atom.dispatch(object)(v, atom, axis)


for _kind in (ArrayLike, NumericValue, IndexedComponent, list, tuple, np.ndarray):
    apply_atom.register(_kind, _apply)


def _plain(result: Any) -> Any:
    """What users get: numbers in place of an array that has nothing else."""
    if not isinstance(result, Array) or result.flat.parts:
        return released(result)
    values, labels = result.flat.values(Evaluator()).reshape(result.shape)[()], result.labels[: result.ndim]
    owners = {each.owner for each in labels if each}
    if owners == {Owner.TABLE}:
        return as_frame(values, labels)
    return released(result) if owners else values  # Bare numbers would be matched by position.


def _fixed(name: str, value: Any) -> float:
    if isinstance(value, NumericValue) and not value.is_constant():
        raise ModelError(
            f"{name} is part of the atom, and cannot be a variable or a mutable Param. Pass a number."
        )
    return as_number(name, value() if isinstance(value, NumericValue) else value)


def vector(variables: Any) -> Vector:
    """The entries of a Pyomo variable as a vector, on which arithmetic keeps its arrays.

    Vectors take ``+``, ``-``, ``*``, ``/``, slices, ``<=``, ``>=``, ``==`` and ``matrix @``. Arrays are
    constants. Params are read again at each solve. ``v[i]`` is a Pyomo expression.

    Parameters
    ----------
    variables : Var, Param, or a sequence of variables or expressions
        An indexed component is taken in the order of its index.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2))
    >>> print((np.array([[1.0, 2.0]]) @ vector(model.x) - 3)[0])
    x[0] + 2.0*x[1] - 3.0
    """
    if (
        isinstance(variables, IndexedComponent)
        and variables.is_indexed()
        and not isinstance(variables, ArrayLike)
    ):
        return Vector(component_array(variables, 1))
    if isinstance(variables, str):
        raise ModelError("A str is not a vector. Pass a Var, or a sequence of variables or expressions.")
    return Vector(expression(variables).flattened())


def matrix(variables: Any) -> Vector:
    """A Pyomo variable with two indices as a matrix, which takes ``@`` on either side and broadcasts.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.W = pyo.Var(range(2), range(3))
    >>> (np.ones((5, 2)) @ matrix(model.W)).sum(axis=0)
    <vector of 3 expressions>
    """
    plain = isinstance(variables, IndexedComponent) and not isinstance(variables, ArrayLike)
    v = component_array(variables, 2) if plain else expression(variables)
    if v.ndim != 2:
        raise ModelError(f"pm.matrix got the shape {v.shape}. Pass a Var with two indices, or use pm.vector.")
    return Vector(v)


def total(v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢvᵢ``.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(total(vector(model.x), [10, 1]))
    12.0
    """
    v = expression(v)
    return weighted_sum(v, aligned(weights, v, "weights"))


def sum_squares(v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢvᵢ²``. The Gram matrix of a product ``K @ x`` is formed only by a backend that wants it.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(sum_squares(vector(model.x)))
    5.0
    """
    return _summed("sum_squares", SQUARE, v, weights)


def sum_loss(loss: Atom, v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢ·ℓ(vᵢ)``.

    Examples
    --------
    >>> import pu_models as pm
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: -2})
    >>> pyo.value(sum_loss(pm.PiecewiseLinear([-1, 1], [0, 0]), vector(model.x)))
    3.0
    """
    require_convex(loss)
    if not loss.entrywise:
        raise ModelError(f"{loss.name} acts on groups of entries. Write atom(v, axis=1).sum() for its sum.")
    return _summed("sum_loss", loss, v, weights)


def _summed(label: str, loss: Atom, v: Any, weights: Any) -> Scalar:
    v = expression(v)
    if isinstance(weights, NumericValue):
        return weights * _summed(label, loss, v, 1)
    by = aligned(weights, v, "weights")
    if by.size == 1 and not by.flat.parts and (loss.polynomial is None or loss.polynomial[0]):
        # This keeps nothing for each row, however many a Dask array has.
        return Sum(Applied(loss, v.flat), np.asarray(by.flat.offset).item(), label=label)
    return weighted_sum(applied(loss, v), by, label)


def quad_form(P: Any, v: Any) -> Scalar:
    """``v⊤Pv`` for a dense or sparse square matrix ``P``.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(quad_form([[2, 1], [1, 2]], vector(model.x)))
    14.0
    """
    v, (rows, columns) = expression(vector(v)), frame_labels(P)
    if rows and columns and (order := order_of("the rows of P", rows, columns)) is not None:
        P = P.iloc[order]
    referenced = Referenced("P", P)
    if referenced.data.shape != (v.size, v.size):
        raise ModelError(
            f"P is {referenced.data}, but the vector has {v.size} entries. Pass a {v.size}×{v.size} P."
        )
    return Sum(QuadraticForm(referenced, in_order_of(P, v, "P").flat), label="quad_form")


def pos(v: Any) -> Any:
    """``max(v, 0)``, entry by entry. Convex and rising."""
    return _POSITIVE(v)


def huber(v: Any, delta: float = 1) -> Any:
    """``v²/2`` within ``delta`` of zero and ``delta·(|v| − delta/2)`` beyond, entry by entry. Convex."""
    if not (delta := _fixed("delta", delta)) > 0:
        raise ModelError(f"delta is {delta:g}. Pass a number above 0.")
    return _huber(delta)(v)


def softplus(v: Any) -> Any:
    """``log(1 + exp(v))``, entry by entry. Convex and rising."""
    return _SOFTPLUS(v)


def exp(v: Any) -> Any:
    """The exponential of each entry. Convex and rising."""
    return _EXP(v)


def log(v: Any) -> Any:
    """The logarithm of each entry, which a model keeps above zero. Concave and rising."""
    return -_LOG(v)


def entropy(v: Any) -> Any:
    """``−v·log(v)`` of each entry, which a model keeps ≥ 0. Concave."""
    return -_ENTROPY(v)


def logsumexp(v: Any, axis: int | None = None) -> Any:
    """``log Σ exp(v)``, over all entries or along an axis. Convex and rising."""
    return _plain(applied(_LOGSUMEXP, v, axis))


def norm(v: Any, p: float | None = None, axis: int | None = None) -> Any:
    """The ``p``-norm over all entries or along an axis, for ``p`` of 1, 2 (the default) or ``np.inf``.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 3, 1: -4})
    >>> [pyo.value(norm(model.x, p)) for p in (1, 2, np.inf)]
    [7.0, 5.0, 4.0]
    """
    v = (expression if axis is None else with_axes)(v)
    if p is not None and (isinstance(p, NumericValue) or np.ndim(p) or p not in (1, 2, np.inf)):
        raise ModelError(f"p is {p!r}. Pass 1, 2 or np.inf.")
    if p is not None and v.ndim == 2 and axis is None:
        raise ModelError(
            f"With p = {p} and no axis, NumPy would take the operator norm of a matrix, and there is no such "
            "atom. Pass an axis, or v.ravel() for the norm of all entries."
        )
    if p != 1:
        return _plain(applied(_NORMS[p or 2], v, axis))
    magnitudes = applied(ABSOLUTE, v)
    return Vector(magnitudes).sum(axis) if v.flat.parts else np.sum(_plain(magnitudes), axis)


def sum_largest(v: Any, k: float, axis: int | None = None) -> Any:
    """The sum of the ``k`` largest entries; a fraction counts that much of the next. Convex and rising."""
    v, k = (expression if axis is None else with_axes)(v), _fixed("k", k)
    entries = v.shape[axis] if axis in range(-v.ndim, v.ndim) else v.size
    if not 0 < k <= entries:
        raise ModelError(
            f"k is {k:g}, and there are {entries} entries. Pass a k above 0 and at most {entries}."
        )
    return _plain(applied(_largest(k), v, axis))


def _operands(name: str, operands: tuple[Any, ...]) -> list[Array]:
    """Each in the order of the labels of the first that has variables."""
    arrays = [expression(each, f"an argument of {name}") for each in operands]
    lead = next((v for v in arrays if v.ndim and not v.flat.constant), arrays[0])
    return [aligned(each, lead, f"an argument of {name}") for each in operands]


def maximum(a: Any, b: Any, *others: Any) -> Any:
    """The largest of some expressions and numbers, entry by entry, with broadcasting. Convex and rising."""
    vs = _operands("pm.maximum", (a, b, *others))
    lead = vs[0]
    for v in vs:
        lead = stretched(lead, common_shape(lead, v, "an argument"))
    vs = [stretched(v, lead.shape) for v in vs]
    lead = reduce(lambda left, right: left.like(left.flat, right), vs)
    if numbers := [v.flat.offset for v in vs if not v.flat.parts]:
        vs = [*(v for v in vs if v.flat.parts), lead.like(Flat(lead.size, (), reduce(np.maximum, numbers)))]
    if len(vs) == 1:
        return _plain(vs[0])
    if len(vs) == 2 and numbers and np.all(vs[1].flat.offset > _LOWEST_FLOOR):
        return Vector(vs[1]) + pos(Vector(vs[0]) - vs[1])  # A hinge keeps the data where it is.
    table = Array(Flat.of(Joined(*(v.flat for v in vs))), (len(vs), lead.size))
    return released(lead.like(applied(MAXIMUM, table, 0).flat))


def minimum(a: Any, b: Any, *others: Any) -> Any:
    """The smallest of some expressions and numbers, entry by entry, with broadcasting. Concave and rising."""
    return -maximum(*(-Vector(v) for v in _operands("pm.minimum", (a, b, *others))))


def joined(join: Callable[[list[Any]], Any], arrays: Any) -> Any:
    """Some expressions and arrays, put together as a NumPy function that only moves entries would."""
    vs = [expression(array, "an array") for array in arrays]
    source = Joined(*(v.flat for v in vs))
    places = [start + np.arange(v.size).reshape(v.shape) for v, start in zip(vs, source.starts, strict=False)]
    try:
        layout = join(places)
    except ValueError as error:
        shapes = " and ".join(list(dict.fromkeys(str(v.shape) for v in vs))[:4]) or "of no arrays"
        raise ModelError(f"The shapes {shapes} cannot be joined ({error}). Make them agree.") from None
    flat = Flat.of(source) if source.operands() else Flat(source.size, (), Evaluator().source(source))
    return _plain(Array(flat, (source.size,)).rearranged(lambda _: layout))


def concatenate(arrays: Any, axis: int | None = 0) -> Any:
    """``np.concatenate`` of expressions and arrays. A scalar counts as a vector of one entry."""
    return joined(lambda places: np.concatenate([np.atleast_1d(each) for each in places], axis), arrays)


def diff(v: Any, n: int = 1, axis: int = -1) -> Any:
    """``np.diff``: each entry less the one before it along an axis, ``n`` times over."""
    v = with_axes(v)
    if axis not in range(-v.ndim, v.ndim) or not hasattr(n, "__index__") or n < 0:
        raise ModelError(
            f"pm.diff got n={n!r} and axis={axis!r} for the shape {v.shape}. Pass n ≥ 0 and an axis."
        )
    before = (slice(None),) * (axis % v.ndim)
    for _ in range(n):
        later, earlier = (v.indexed((*before, cut) if before else cut) for cut in (slice(1, None), slice(-1)))
        v = Array(added(later.flat, earlier.flat.scaled(-1.0)), later.shape)
    return _plain(v)
