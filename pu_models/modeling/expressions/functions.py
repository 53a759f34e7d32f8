"""The functions of the modelling language. On plain numbers they return numbers."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.expr.numvalue import NumericValue

from ...problem import Atom, ModelError, PiecewiseQuadratic
from ...problem import atoms as kinds
from ...problem.atoms.atom import apply_atom
from ...problem.atoms.checks import require_convex
from ...problem.inputs import as_floats, require_finite
from . import atoms
from .arithmetic import SQUARE, add, in_order_of, multiply, negative, weighted_sum
from .atoms import applied, atom_of
from .conversion import aligned, component_array, expression, holds_pyomo, with_axes
from .evaluation import Evaluator
from .graph import Array, ArrayLike, Scalar
from .labels import Owner, as_frame, frame_labels, order_of
from .nodes import Constant, Join, QuadraticForm
from .referenced import Referenced
from .shapes import axes_of, folded, indexed, moved, taken
from .vector import Vector, fixed_number, released

_WEIGHTED = WeakValueDictionary[Any, Atom]()


def _apply(v: Any, atom: Atom, axis: int | None) -> Any:
    if not holds_pyomo(v):
        return apply_atom.dispatch(object)(v, atom, axis)
    return released(applied(atom, _argument(v, axis), axis))


for _kind in (ArrayLike, NumericValue, IndexedComponent, list, tuple, np.ndarray):
    apply_atom.register(_kind, _apply)


def _argument(v: Any, axis: Any) -> Array:
    return (expression if axis is None else with_axes)(v)


def returned(result: Array, name: str, *operands: Any, **keywords: Any) -> Any:
    """What users get from a call: numbers in place of an array that has nothing else."""
    if isinstance(result, Constant):
        owners = {each.owner for each in result.labels if each}
        if owners <= {Owner.TABLE}:  # With other labels, bare numbers would be matched by position.
            values = Evaluator().array(result)[()]
            return as_frame(values, result.labels) if owners else values
    return released(result.spelled(name, *operands, **keywords))


def array(variables: Any) -> Any:
    """A Pyomo variable in its own shape, as an expression that behaves as a NumPy array.

    A Var over several index sets has an axis for each, and one without an index stays a scalar.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.T = pyo.Var(range(2), range(3), range(4))
    >>> np.swapaxes(array(model.T), 0, 2).sum(axis=1)
    <matrix of 4×2 expressions>
    """
    return released(with_axes(variables))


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
    if isinstance(variables, str):
        raise ModelError("A str is not a vector. Pass a Var, or a sequence of variables or expressions.")
    plain = isinstance(variables, IndexedComponent) and not isinstance(variables, ArrayLike)
    v = component_array(variables, 1) if plain and variables.is_indexed() else expression(variables)
    return Vector(v if v.ndim == 1 else v.viewed((v.size,)).spelled("ravel" if v.ndim else "", v))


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
    if (v := with_axes(variables)).ndim != 2:
        raise ModelError(f"pm.matrix got the shape {v.shape}. Pass a Var with two indices, or use pm.array.")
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
    return released(weighted_sum(expression(v), weights))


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
    return sum_loss(SQUARE, v, weights)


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
    return released(weighted_sum(applied(loss, expression(v)), weights))


def quad_form(P: Any, v: Any) -> Scalar:
    """``v⊤Pv`` for a square matrix ``P``: dense, sparse, or made of Params.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(quad_form([[2, 1], [1, 2]], vector(model.x)))
    14.0
    """
    given, (rows, columns, *_) = expression(vector(v)), (*frame_labels(P), None, None)
    if rows and columns and (order := order_of("the rows of P", rows, columns)) is not None:
        P = P.iloc[order]
    if not (matrix := with_axes(P) if holds_pyomo(P) else Referenced("P", P)).constant:
        raise ModelError("P has variables. Pass a matrix of numbers or Params, and then the vector.")
    if matrix.shape != (given.size, given.size):
        shape, n = "×".join(map(str, matrix.shape)), given.size
        raise ModelError(f"P is {shape}, but the vector has {n} entries. Pass a {n}×{n} P.")
    v = in_order_of(columns or matrix.labels[1], given, "P")
    return released(folded(QuadraticForm(matrix, v)).spelled("quad_form", matrix, given))


def pos(v: Any) -> Any:
    """``max(v, 0)``, entry by entry. Convex and rising."""
    return atoms.POSITIVE(v)


def huber(v: Any, delta: Any = 1) -> Any:
    """``v²/2`` within ``delta`` of zero and ``delta·(|v| − delta/2)`` beyond, entry by entry. Convex.

    ``delta`` may be a mutable Param.
    """
    width = expression(delta, "delta")
    if width.size != 1 or not width.constant or (isinstance(width, Constant) and not width.values > 0):
        raise ModelError(f"delta is {delta}. Pass one number or Param above 0.")
    limit = float(width.values) if isinstance(width, Constant) else 1.0
    atom = atom_of(PiecewiseQuadratic, -limit, limit, 1.0, "huber")
    if isinstance(width, Constant):
        return returned(applied(atom, v := expression(v)), "huber", v, width) if holds_pyomo(v) else atom(v)
    unit = applied(atom, atoms.divide(v := expression(v), width))
    square = atoms.power(atoms.power(width, 0.5), 4)  # By way of its root, a delta below zero has no value.
    return returned(multiply(unit, square), "huber", v, width)


def softplus(v: Any) -> Any:
    """``log(1 + exp(v))``, entry by entry. Convex and rising."""
    return atoms.SOFTPLUS(v)


def exp(v: Any) -> Any:
    """The exponential of each entry. Convex and rising."""
    return atoms.EXP(v)


def log(v: Any) -> Any:
    """The logarithm of each entry, which a model keeps above zero. Concave and rising.

    That of a sum of exponentials is `softplus` or `logsumexp`, and convex.
    """
    return returned(atoms.logarithm(v := expression(v)), "log", v) if holds_pyomo(v) else -atoms.LOG(v)


def entropy(v: Any) -> Any:
    """``−v·log(v)`` of each entry, which a model keeps ≥ 0. Concave."""
    atom = atom_of(kinds.NegativeEntropy)
    return returned(negative(applied(atom, v := expression(v))), "entropy", v) if holds_pyomo(v) else -atom(v)


def rel_entr(x: Any, y: Any) -> Any:
    """``x·log(x/y)``, entry by entry, for ``x, y ≥ 0``. Jointly convex, and falling in ``y``."""
    x, y = atoms.together("pm.rel_entr", (x, y))
    return returned(_relative_entropy(x, y), "rel_entr", x, y)


def kl_div(x: Any, y: Any) -> Any:
    """``x·log(x/y) − x + y``, entry by entry, for ``x, y ≥ 0``. Jointly convex."""
    x, y = atoms.together("pm.kl_div", (x, y))
    return returned(add(_relative_entropy(x, y), add(y, x, -1)), "kl_div", x, y)


def _relative_entropy(x: Array, y: Array) -> Array:
    if x.constant == y.constant or (isinstance(y, Constant) and not np.all(y.values > 0)):
        return atoms.across(atom_of(kinds.RelativeEntropy), [x, y])
    return add(applied(atom_of(kinds.NegativeEntropy), x), multiply(applied(atoms.LOG, y), x))


def quad_over_lin(v: Any, s: Any) -> Scalar:
    """``Σ v² / s`` for a scalar ``s``, which a model keeps above zero. Jointly convex, falling in ``s``."""
    v, s = expression(v), expression(s)
    if s.size != 1 or (isinstance(s, Constant) and not s.values > 0):
        raise ModelError("s is not one positive number or scalar expression. For arrays write v ** 2 / s.")
    if s.constant:  # By way of its root, an s below zero has no value.
        inverse = atoms.power(atoms.power(s.viewed(()), 0.5), -2)
        result = multiply(weighted_sum(applied(SQUARE, v), 1), inverse)
    else:
        result = applied(atoms.QUAD_OVER_LIN, Join(v, s))
    return returned(result, "quad_over_lin", v, s)


def geo_mean(v: Any, weights: Any = None) -> Scalar:
    """``Π vᵢ^(wᵢ/Σw)`` over all entries, which a model keeps ≥ 0. Concave and rising."""
    v = expression(v)
    given = Evaluator().array(aligned(weights, v, "weights")) if frame_labels(weights) else weights
    shares = np.ones(v.size) if given is None else _numbers("weights", given)
    if len(shares) != v.size or (shares < 0).any() or not shares.any():
        raise ModelError(f"pm.geo_mean has {v.size} entries. Pass as many weights ≥ 0, not all of them 0.")
    atom = _weighted(kinds.NegativeGeometricMean, shares[shares > 0])
    mean = applied(atom, taken(v, np.flatnonzero(shares)))
    return returned(negative(mean), "geo_mean", v, weights=None if weights is None else shares)


def dotsort(v: Any, weights: Any) -> Scalar:
    """The largest entry times the largest weight, and so on. Missing weights are 0. Convex.

    Examples
    --------
    >>> float(dotsort([1, 5, 3], [2, 10]))
    56.0
    """
    v, given = expression(v), _numbers("weights", weights)
    if len(given) > v.size:
        raise ModelError(f"pm.dotsort got {len(given)} weights for {v.size} entries. Pass no more than that.")
    absolute = atoms.is_applied(v, atoms.ABSOLUTE) and bool((given >= 0).all())
    atom = _weighted(kinds.DotSort, np.pad(given, (0, v.size - len(given))), absolute)
    return returned(applied(atom, v.inputs[0] if absolute else v), "dotsort", v, given)


def _weighted(kind: Any, weights: Any, *others: Any) -> Atom:
    """An atom that is the same object for the same weights, as long as a model has it."""
    key = kind, weights.tobytes(), *others
    return _WEIGHTED.setdefault(key, kind(weights, *others))


def _numbers(name: str, values: Any) -> Any:
    if holds_pyomo(values):
        raise ModelError(f"{name} is part of the atom, and cannot hold variables or Params. Pass numbers.")
    require_finite(name, numbers := as_floats(name, values).flatten())
    return numbers


def logsumexp(v: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """``log Σ exp(v)``, over all entries or along an axis. Convex and rising."""
    v = _argument(v, axis)
    return returned(applied(atoms.LOGSUMEXP, v, axis, keepdims), "logsumexp", v, axis=axis, keepdims=keepdims)


def norm(v: Any, p: Any = None, axis: Any = None, *, keepdims: bool = False) -> Any:
    """``np.linalg.norm``: for any ``p ≥ 1`` of a vector or along an axis, and without ``p`` of all entries.

    Of a matrix, or over two axes, ``p`` is ``"fro"``, ``"nuc"``, or 1, 2 or ``np.inf`` for an operator norm.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 3, 1: -4})
    >>> [pyo.value(norm(model.x, p)) for p in (1, 2, np.inf)]
    [7.0, 5.0, 4.0]
    """
    v = with_axes(v) if isinstance(p, str) else _argument(v, axis)
    if not (p is None or isinstance(p, str) or (isinstance(p, float) and p == np.inf)):
        p = fixed_number("p", p)
    given = [] if p is None else [p]
    return returned(atoms.norm(v, p, axis, keepdims), "norm", v, *given, axis=axis, keepdims=keepdims)


def sum_largest(v: Any, k: float, axis: Any = None) -> Any:
    """The sum of the ``k`` largest entries; a fraction counts that much of the next. Convex and rising."""
    v, k = _argument(v, axis), fixed_number("k", k)
    if not 0 < k <= (entries := int(np.prod([v.shape[each] for each in axes_of(v, axis)]))):
        raise ModelError(
            f"k is {k:g}, and there are {entries} entries. Pass a k above 0 and at most {entries}."
        )
    return returned(applied(atom_of(kinds.SumLargest, k), v, axis), "sum_largest", v, k, axis=axis)


def maximum(a: Any, b: Any, *others: Any) -> Any:
    """The largest of some expressions and numbers, entry by entry, with broadcasting. Convex and rising."""
    vs = atoms.together("pm.maximum", (a, b, *others), allow_infinite=True)
    return returned(atoms.maximum(vs), "maximum", *vs)


def minimum(a: Any, b: Any, *others: Any) -> Any:
    """The smallest of some expressions and numbers, entry by entry, with broadcasting. Concave and rising."""
    vs = atoms.together("pm.minimum", (a, b, *others), allow_infinite=True)
    return returned(negative(atoms.maximum([*map(negative, vs)])), "minimum", *vs)


def log_det(M: Any) -> Scalar:
    """The logarithm of the determinant of a symmetric matrix, which a model keeps definite. Concave."""
    M = atoms.symmetric(with_axes(M), "pm.log_det")
    return returned(negative(applied(atom_of(kinds.NegativeLogDet, M.shape), M)), "log_det", M)


def lambda_max(M: Any) -> Scalar:
    """The largest eigenvalue of a symmetric matrix. Convex."""
    M = atoms.symmetric(with_axes(M), "pm.lambda_max")
    return returned(applied(atom_of(kinds.LambdaMax, M.shape), M), "lambda_max", M)


def lambda_min(M: Any) -> Scalar:
    """The smallest eigenvalue of a symmetric matrix. Concave."""
    M = atoms.symmetric(with_axes(M), "pm.lambda_min")
    return returned(atoms.least_eigenvalue(M), "lambda_min", M)


def concatenate(arrays: Any, axis: int | None = 0) -> Any:
    """``np.concatenate`` of expressions and arrays. A scalar counts as a vector of one entry."""
    vs = [expression(each, "an array", allow_infinite=True) for each in arrays]
    try:
        result = moved(lambda *places: np.concatenate([*map(np.atleast_1d, places)], axis), *vs)
    except ValueError as error:
        shapes = " and ".join(list(dict.fromkeys(str(v.shape) for v in vs))[:4]) or "of no arrays"
        raise ModelError(f"The shapes {shapes} cannot be joined ({error}). Make them agree.") from None
    return returned(result, "concatenate", vs, axis=axis or None)


def diff(v: Any, n: int = 1, axis: int = -1) -> Any:
    """``np.diff``: each entry less the one before it along an axis, ``n`` times over."""
    v = given = with_axes(v)
    if axis not in range(-v.ndim, v.ndim) or not hasattr(n, "__index__") or n < 0:
        raise ModelError(
            f"pm.diff got n={n!r} and axis={axis!r} for the shape {v.shape}. Pass n ≥ 0 and an axis."
        )
    before = (slice(None),) * (axis % v.ndim)
    for _ in range(n):
        cuts = [(*before, cut) if before else cut for cut in (slice(1, None), slice(-1))]
        later, earlier = (indexed(v, cut) for cut in cuts)
        v = add(later.viewed(later.shape), earlier.viewed(earlier.shape), -1)
    return returned(v, "diff", given, *[n] * (n != 1), axis=None if axis == -1 else axis)
