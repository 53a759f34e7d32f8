"""The NumPy functions that work on expressions, with NumPy's meaning. Any other raises `ModelError`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._pyomo import route_ufuncs
from ...problem import ModelError, atoms, require_memory
from . import functions
from .arithmetic import SQUARE, add, matrix_product, means, multiply, negative, running_sums, sums
from .atoms import LOGSUMEXP, MAXIMUM, NORM, accumulated, across, applied, divide, logaddexp, together
from .conversion import aligned, expression, holds_pyomo
from .dispatch import NUMPY_FUNCTIONS, dispatch_ufunc
from .evaluation import Evaluator
from .functions import returned
from .graph import Array, ArrayLike
from .labels import frame_labels
from .nodes import Constant
from .shapes import axes_of, indexed, matched, moved, stretched, transposed
from .vector import Comparison, Vector, matmul

Function = Callable[..., Any]


def _on_nodes(name: str, function: Function, operands: int = 1) -> Function:
    """A function whose first arguments are nodes, as one that takes and gives what users hold."""

    def call(*args: Any, **kwargs: Any) -> Any:
        args = (*(_node(each) for each in args[:operands]), *args[operands:])
        result = function(*args, **kwargs)
        if isinstance(result, Array):
            return returned(result, name, *args, **kwargs)
        return type(result)(returned(each, name, *args, **kwargs, piece=k) for k, each in enumerate(result))

    return call


def _node(values: Any) -> Array:
    return expression(values, allow_infinite=True)


def _operator(name: str, reflected: str) -> Function:
    def call(left: Any, right: Any) -> Any:
        if isinstance(left, ArrayLike) or not holds_pyomo(right):
            return getattr(Vector(expression(left)), f"__{name}__")(right)
        return getattr(Vector(expression(right)), f"__{reflected}__")(left)

    return call


def _unary(function: Function) -> Function:
    return lambda v: function(Vector(expression(v)))


def _moved(move: Function, v: Array, /, *args: Any, **kwargs: Any) -> Any:
    if any(each in ("A", "K") for each in (*args, *kwargs.values()) if isinstance(each, str)):
        raise ValueError("an expression has no layout in memory, so the order must be C or F")
    if any(map(holds_pyomo, (*args, *kwargs.values()))):
        raise ValueError("only its first argument may be an expression")
    return moved(lambda places: move(places, *args, **kwargs), v)


def _joined(join: Function, arrays: Any, /, *args: Any, **kwargs: Any) -> Any:
    vs: list[Array] = []

    def nodes(item: Any, nested: bool) -> Any:
        if nested:  # Only np.block takes lists of lists for its layout.
            return [nodes(each, join is np.block and isinstance(each, list)) for each in item]
        vs.append(_node(item))
        return vs[-1]

    def filled(layout: Any, places: Any) -> Any:
        return [filled(each, places) for each in layout] if isinstance(layout, list) else next(places)

    layout = nodes(arrays, join is not np.block or isinstance(arrays, list))
    result = moved(lambda *places: join(filled(layout, iter(places)), *args, **kwargs), *vs)
    return returned(result, join.__name__, layout, *args, **kwargs)


def _transpose(v: Any, axes: Any = None) -> Any:
    v = _node(v)
    if axes is not None and len(axes := axes_of(v, axes)) != v.ndim:
        raise ValueError("the axes do not match the array")
    return returned(transposed(v, axes), *(("T", v) if axes is None else ("transpose", v, axes)))


def _pad(v: Array, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise ValueError(f"the mode {mode!r} does more than move entries")
    if mode != "constant":
        return _moved(np.pad, v, pad_width, mode)
    border = np.pad(np.zeros(v.shape), pad_width, constant_values=constant_values)
    return add(_moved(np.pad, v, pad_width), border)


def _where(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, Comparison) or holds_pyomo(condition):
        raise ModelError(
            "The condition of np.where must be numbers. Use pm.maximum or pm.minimum for a kink."
        )
    mask = condition.astype(bool) if frame_labels(condition) else np.array(condition, dtype=bool)
    *vs, chosen = together("np.where", (a, b, mask), allow_infinite=True)
    return returned(moved(partial(np.where, Evaluator().array(chosen)), *vs), "where", np.asarray(mask), *vs)


def _reduction(function: Function) -> Function:
    """With the order of arguments that NumPy's sums have."""

    def call(v: Array, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
        if where is not True and function is not sums:
            raise ValueError("only a sum takes where=")
        if where is not True and (v.shape != (v := multiply(v, where)).shape):
            raise ValueError("where= has more entries than the array")
        return function(v, axis, keepdims)

    return call


def _from_the_first_axis(function: Function, v: Array, axis: Any = 0, **keywords: Any) -> Any:
    return function(v, axis, **keywords)


def _smallest(v: Array, axis: Any, keepdims: bool = False) -> Array:
    return negative(applied(MAXIMUM, negative(v), axis, keepdims))


def _average(v: Array, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Array:
    if weights is None:
        return means(v, axis, keepdims)
    axes, weights = axes_of(v, axis), _node(weights)
    if weights.shape != v.shape:
        if axis is None or weights.shape != tuple(v.shape[each] for each in axes):
            raise ValueError("the weights must have the shape of the array, or of its axes that are averaged")
        weights = transposed(weights, np.argsort(axes).tolist())
        weights = weights.viewed(tuple(n if each in axes else 1 for each, n in enumerate(v.shape)))
    weights = aligned(weights, v, "weights")
    return divide(sums(multiply(v, weights), axes, keepdims), sums(weights, axes, keepdims))


def _spread(root: bool, v: Array, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    centred = add(v, means(v, axis, True), -1)
    if (count := prod(v.shape[each] for each in axes_of(v, axis)) - ddof) <= 0:
        raise ValueError("there are no degrees of freedom")
    if root:
        return multiply(applied(NORM, centred, axis, keepdims), count**-0.5)
    return multiply(sums(applied(SQUARE, centred), axis, keepdims), 1 / count)


def _diff(v: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    v = _node(v)
    one = tuple(1 if each in axes_of(v, axis) else size for each, size in enumerate(v.shape))
    parts = [_node(each) for each in (prepend, v, append) if each is not None]
    if len(parts) > 1 and n:
        v = functions.concatenate([each if each.ndim else stretched(each, one) for each in parts], axis)
    return functions.diff(v, n, axis)


def _kron(a: Array, b: Array) -> Array:
    require_memory(40.0 * a.size * b.size, "This Kronecker product")
    left = moved(lambda places: np.kron(places, np.ones(b.shape, int)), a)
    return multiply(left, moved(lambda places: np.kron(np.ones(a.shape, int), places), b))


def _outer(combine: Function, a: Array, b: Array) -> Any:
    return combine(a.viewed(a.shape + (1,) * b.ndim), b.viewed(b.shape))


def _append(a: Array, b: Array, axis: Any = None) -> Any:
    return moved(lambda *places: np.append(places[0], places[1], axis), a, b)


def _insert(v: Array, obj: Any, values: Any, axis: Any = None) -> Any:
    return moved(lambda *places: np.insert(places[0], obj, places[1], axis), v, _node(values))


def _flat(v: Array) -> Array:
    return v.viewed((v.size,))


def _tensordot(a: Array, b: Array, axes: Any = 2) -> Array:
    inner = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int | np.integer) else axes
    first, second = axes_of(a, inner[0]), axes_of(b, inner[1])
    if [a.shape[each] for each in first] != [b.shape[each] for each in second]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit")
    b = matched(b, [(k, a.labels[j]) for j, k in zip(first, second, strict=True)], "the second array")
    a = matched(a, [(j, b.labels[k]) for j, k in zip(first, second, strict=True)], "the first array")
    a = transposed(a, [*(each for each in range(a.ndim) if each not in first), *first])
    b = transposed(b, [*second, *(each for each in range(b.ndim) if each not in second)])
    rows, columns, size = a.shape[: a.ndim - len(first)], b.shape[len(first) :], prod(b.shape[: len(first)])
    left = a.viewed((prod(rows), size) if rows else (size,))
    right = b.viewed((size, prod(columns)) if columns else (size,))
    return matrix_product(left, right).viewed(rows + columns)


def _dot(a: Any, b: Any) -> Any:
    ndims = [side.ndim if hasattr(side, "ndim") else _node(side).ndim for side in (a, b)]
    if min(ndims) and max(ndims) <= 2:
        return matmul(a, b)
    a, b = _node(a), _node(b)
    return returned(_tensordot(a, b, (-1, -min(b.ndim, 2)) if min(ndims) else 0), "dot", a, b)


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    """The operands are multiplied in turn, with an axis for each letter. A used-up letter is summed."""
    vs = [*map(_node, operands)]
    if not isinstance(subscripts, str):
        raise ValueError("the subscripts must be a string")
    np.einsum_path(subscripts, *(np.broadcast_to(0.0, v.shape) for v in vs), optimize=False)  # for its errors
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    extra = [v.ndim - len(term) + 3 if "..." in term else 0 for term, v in zip(terms, vs, strict=True)]
    dots = "".join(letter for letter in ascii_letters if letter not in given)[: max(extra)]
    terms = [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, extra, strict=True)]
    once = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
    result = result.replace("...", dots) if arrow else dots + "".join(once)
    letters = list(dict.fromkeys(result + "".join(terms)))
    pending = sorted(zip(terms, vs, strict=True), key=lambda pair: pair[1].constant)
    total = None
    while pending:
        term, v = pending.pop(0)
        own = "".join(letter for letter in letters if letter in term)
        factor = moved(partial(np.einsum, f"{term}->{own}"), v)
        factor = indexed(factor, tuple(slice(None) if letter in own else None for letter in letters))
        if total is not None:
            require_memory(40.0 * prod(np.broadcast_shapes(total.shape, factor.shape)), "This np.einsum")
        total = factor if total is None else multiply(total, factor)
        needed = result + "".join(term for term, _ in pending)
        if spent := [k for k, letter in enumerate(letters) if letter not in needed and total.shape[k] != 1]:
            total = sums(total, tuple(spent), keepdims=True)
    assert total is not None
    return returned(total.viewed(total.shape[: len(result)]), "einsum", subscripts, *vs)


def _convolve(a: Array, b: Array, mode: str = "full") -> Array:
    """Windows of the longer vector, times the shorter."""
    if max(a.ndim, b.ndim) > 1 or not (a.size and b.size) or mode not in ("full", "same", "valid"):
        raise ValueError("it takes two vectors that are not empty, and the mode full, same or valid")
    kernel, v = sorted(map(_flat, (a, b)), key=lambda each: each.size)
    short, long = kernel.size, v.size
    first = {"full": 0, "same": (short - 1) // 2, "valid": short - 1}[mode]
    size = long if mode == "same" else long + short - 1 - 2 * first
    require_memory(40.0 * size * short, "This convolution")
    windows = moved(lambda at: sliding_window_view(np.pad(at, short - 1), short)[first:][:size, ::-1], v)
    return sums(multiply(windows, kernel), 1)


def _trace(v: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return sums(_moved(np.diagonal, v, offset, axis1, axis2), -1)


def _clip(v: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit in (a_min, min):
        v = v if limit is None else functions.maximum(v, limit)
    for limit in (a_max, max):
        v = v if limit is None else functions.minimum(v, limit)
    return v


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return functions.norm(x, ord, axis, keepdims=keepdims)


def _spreads_an_atom(ufunc: Any, *operands: Any) -> bool:
    """Whether an array meets a scalar with an atom, which Pyomo would repeat for each entry."""
    arrays = [each for each in operands if isinstance(each, np.ndarray) and each.ndim]
    scalars = (each for each in operands if hasattr(each, "args") and not isinstance(each, np.ndarray))
    linear = ufunc in (np.add, np.subtract) or (ufunc is np.multiply and not holds_pyomo(arrays))
    return linear and bool(arrays) and any(expression(each).height for each in scalars)


_MOVES = """
    flip fliplr flipud roll rot90 reshape ravel squeeze expand_dims tile repeat swapaxes moveaxis rollaxis
    take take_along_axis delete diagonal diag diagflat triu tril broadcast_to resize copy atleast_1d
    atleast_2d atleast_3d split array_split hsplit vsplit dsplit matrix_transpose real
"""
_JOINS = (np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block)
_OPERATORS = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv", np.power: "pow"}
_OPERATORS |= {np.float_power: "pow", np.left_shift: "lshift", np.right_shift: "rshift"}
_COMPARISONS = {np.less_equal: ("le", "ge"), np.greater_equal: ("ge", "le"), np.equal: ("eq", "eq")}
_COMPARISONS |= dict.fromkeys((np.less, np.greater, np.not_equal), ("lt", "lt"))
_REDUCTIONS: dict[Any, Function] = {np.sum: sums, np.mean: means, np.min: _smallest, np.amin: _smallest}
_REDUCTIONS |= dict.fromkeys((np.max, np.amax), partial(applied, MAXIMUM))
_REDUCTIONS[np.ptp] = lambda *arguments: add(applied(MAXIMUM, *arguments), _smallest(*arguments), -1)
_OF_ONE: dict[Any, Function] = {
    **{getattr(np, name): partial(_moved, getattr(np, name)) for name in _MOVES.split()},
    **{function: _reduction(ours) for function, ours in _REDUCTIONS.items()},
    sliding_window_view: partial(_moved, sliding_window_view),
    np.pad: _pad,
    np.insert: _insert,
    np.cumsum: running_sums,
    np.trace: _trace,
    np.average: _average,
    np.var: partial(_spread, False),
    np.std: partial(_spread, True),
    np.zeros_like: lambda v: Constant(0.0, v.shape),
    np.ones_like: lambda v: Constant(1.0, v.shape),
}
_OF_TWO: dict[Any, Function] = {
    np.outer: lambda a, b: _outer(multiply, _flat(a), _flat(b)),
    np.kron: _kron,
    np.tensordot: _tensordot,
    np.inner: lambda a, b: _tensordot(a, b, (-1, -1) if a.ndim and b.ndim else 0),
    np.vdot: lambda a, b: _tensordot(*((a, b, a.ndim) if a.shape == b.shape else (_flat(a), _flat(b), 1))),
    np.convolve: _convolve,
    np.append: _append,
    np.logaddexp: lambda a, b: logaddexp(*together("np.logaddexp", (a, b))),
    np.hypot: lambda a, b: across(NORM, together("np.hypot", (a, b))),
}
_FOLDS: dict[Any, Function] = {
    np.add: sums,
    np.maximum: partial(applied, MAXIMUM),
    np.minimum: _smallest,
    np.logaddexp: partial(applied, LOGSUMEXP),
}
_SCANS: dict[Any, Function] = {
    np.add: running_sums,
    np.logaddexp: partial(accumulated, LOGSUMEXP, atoms.RunningLogSumExp),
    np.maximum: partial(accumulated, MAXIMUM, atoms.RunningMax),
    np.minimum: lambda v, axis: negative(accumulated(MAXIMUM, atoms.RunningMax, negative(v), axis)),
}
_OUTERS: dict[Any, Function] = {np.add: add, np.subtract: partial(add, sign=-1), np.multiply: multiply}

NUMPY_FUNCTIONS.update(
    {function: _on_nodes(function.__name__, ours) for function, ours in _OF_ONE.items()}
    | {function: _on_nodes(function.__name__, ours, 2) for function, ours in _OF_TWO.items()}
    | {join: partial(_joined, join) for join in _JOINS}
    | {ufunc: _operator(name, f"r{name}") for ufunc, name in _OPERATORS.items()}
    | {ufunc: _operator(*names) for ufunc, names in _COMPARISONS.items()}
    | {
        (ufunc, method): _on_nodes(f"{ufunc.__name__}.{method}", partial(_from_the_first_axis, function))
        for method, table in (("reduce", _FOLDS), ("accumulate", _SCANS))
        for ufunc, function in table.items()
    }
    | {
        (ufunc, "outer"): _on_nodes(f"{ufunc.__name__}.outer", partial(_outer, f), 2)
        for ufunc, f in _OUTERS.items()
    }
    | {
        np.negative: _unary(lambda v: -v),
        np.positive: _unary(lambda v: +v),
        np.conjugate: _unary(lambda v: +v),
        np.absolute: _unary(abs),
        np.fabs: _unary(abs),
        np.square: _unary(lambda v: v**2),
        np.sqrt: _unary(lambda v: v**0.5),
        np.reciprocal: _unary(lambda v: 1 / v),
        np.exp: functions.exp,
        np.exp2: _unary(lambda v: 2**v),
        np.expm1: lambda v: functions.exp(v) - 1,
        np.log: functions.log,
        np.log1p: _unary(lambda v: functions.log(1 + v)),
        np.log2: lambda v: functions.log(v) / np.log(2),
        np.log10: lambda v: functions.log(v) / np.log(10),
        np.maximum: functions.maximum,
        np.minimum: functions.minimum,
        np.clip: _clip,
        np.where: _where,
        np.concatenate: functions.concatenate,
        np.transpose: _transpose,
        np.matmul: matmul,
        np.dot: _dot,
        np.einsum: _einsum,
        np.diff: _diff,
        np.linalg.norm: _norm,
        np.linalg.multi_dot: partial(reduce, _dot),
        np.shape: lambda v: getattr(v, "shape", ()),
        np.ndim: lambda v: getattr(v, "ndim", 0),
        np.size: lambda v, axis=None: getattr(v, "size", 1) if axis is None else v.shape[axis],
    }
)
route_ufuncs(dispatch_ufunc, _spreads_an_atom)
