"""Atoms of nodes, and the spellings that mean one atom although they are written with several."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import DivisionExpression, PowExpression, ProductExpression, SumExpression

from ...problem import Atom, Floats, ModelError, Ones, PiecewiseQuadratic, atoms
from ...problem.atoms.checks import require_convex
from ...problem.inputs import require_finite
from .arithmetic import (
    SQUARE,
    RealPower,
    add,
    factored,
    has_free_variables,
    like,
    multiply,
    negative,
    require_entries,
    sums,
)
from .conversion import aligned, expression
from .evaluation import Evaluator, current
from .graph import Array
from .nodes import Accumulated, Add, Applied, Constant, Join, Multiply, Product, Scalars, Take, Total
from .shapes import along, axes_of, common_shape, folded, indexed, moved, reduced, stretched

# The compiler knows an atom by its identity, so each is made once.
ABSOLUTE, POSITIVE = PiecewiseQuadratic(-1.0, 1.0, label="abs"), PiecewiseQuadratic(0.0, 1.0, label="pos")
EXP, LOG, SOFTPLUS, LOGSUMEXP = atoms.Exp(), atoms.NegativeLog(), atoms.Softplus(), atoms.LogSumExp()
MAXIMUM, NORM, QUAD_OVER_LIN = atoms.SumLargest(), atoms.Norm(), atoms.QuadOverLin()
_LOWEST_FLOOR = -1e4  # below it, c + pos(v − c) would lose too many digits of v
_ASYMMETRY = 1e-10  # of the largest entry: room for the rounding of a few products
_SPELLING_DEPTH = 12  # levels under a logarithm that are searched for exponentials
_SCALAR_OPERATIONS = SumExpression, ProductExpression, DivisionExpression


@lru_cache(maxsize=1024)
def atom_of(kind: Callable[..., Atom], *arguments: Any) -> Atom:
    """The one instance with these arguments."""
    return kind(*arguments)


def applied(atom: Atom, v: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """An atom of each entry, or along some axes."""
    require_convex(atom)

    def of_groups(runs: Array, width: int) -> Array:
        if not width and atom.nonnegative:  # a norm
            return Constant(0.0, (0,))
        if atom.width not in (None, width):
            raise ModelError(f"{atom.name} takes {atom.width} entries, and got {width}. Make them agree.")
        if isinstance(node := folded(Applied(atom, runs, require_entries(atom.name, width))), Constant):
            require_finite(f"{atom.name} of a constant", np.asarray(node.values))
        return node

    if not atom.entrywise:
        return reduced(v, axis, keepdims, of_groups).spelled(atom.name, v, axis=axis, keepdims=keepdims)
    if axis is not None:
        raise ModelError(f"{atom.name} acts on each entry, and takes no axis. Sum its result along the axis.")
    if (polynomial := atom.polynomial) is not None and not polynomial[0]:
        return add(multiply(v, polynomial[1]), polynomial[2])
    result = of_groups(v, 1).viewed(v.shape, v.labels)
    return result.spelled("**", v, 2) if atom is SQUARE else result.spelled(atom.name, v)


def is_applied(v: Array, atom: Atom) -> bool:
    """Whether the node is this atom of something."""
    return isinstance(v, Applied) and v.atom is atom


def power(v: Array, p: float) -> Array:
    """``v ** p``. Only a fractional or a negative power of variables narrows their domain."""
    if p in (0, 1):
        return v if p else like(Constant(1.0, v.shape), v)
    if isinstance(v, Applied) and v.atom is NORM and p == 2:
        return like(Total(Applied(SQUARE, v.inputs[0]), v.width), v)
    if p == 0.5 and isinstance(v, Total) and (bases := _bases(v.inputs[0])) is not None:
        return like(Applied(NORM, bases, v.width), v)
    if is_applied(v, ABSOLUTE) and p > 1:
        return like(Applied(SQUARE if p == 2 else atom_of(atoms.AbsolutePower, p), v.inputs[0]), v)
    if p == 2 or (p > 0 and p % 2 == 0):
        return applied(SQUARE if p == 2 else atom_of(atoms.AbsolutePower, p), v)
    if v.constant or (p > 0 and p % 2 == 1):
        return like(Applied(atom_of(RealPower, p), v), v)
    result = applied(atom_of(atoms.Power, p), v)
    return negative(result) if 0 < p < 1 else result


def _bases(v: Array) -> Array | None:
    """The ``z`` of ``v = z²``, also if the squares have been moved about."""
    if isinstance(v, Take) and is_applied(v.inputs[0], SQUARE):
        return v.over((v.inputs[0].inputs[0],))
    return v.inputs[0] if is_applied(v, SQUARE) else None


def divide(v: Array, divisor: Array) -> Array:
    """``v / divisor``. One with free variables is kept above zero, and divides constants or squares."""
    if not has_free_variables(divisor):
        if isinstance(divisor, Constant) and not np.all(divisor.values):
            raise ModelError("A vector is divided by zero. Replace the zeros in the divisor.")
        return multiply(v, like(Applied(atom_of(RealPower, -1.0), divisor), divisor))
    if not has_free_variables(v):
        return multiply(power(divisor, -1.0), v)
    if (quotient := squares_over(v, divisor)) is None:
        raise ModelError(
            "A division by an expression with variables is not affine, and is convex only of a constant or "
            "a sum of squares. Multiply both sides by it."
        )
    return quotient


def squares_over(v: Array, s: Array) -> Array | None:
    """``v / s`` as `QuadOverLin`, if ``v`` is a multiple of squares or of their sums."""
    if isinstance(v, Multiply):
        factor = v.inputs[0].viewed(v.shape if v.inputs[0].size == v.size else ())
        inner = squares_over(v.inputs[1].viewed(v.shape, v.labels), s)
        return inner and multiply(inner, factor)
    if isinstance(v, Scalars) and v.size == 1 and isinstance(v.items[0], PowExpression):
        base, p = v.items[0].args
        return squares_over(power(expression(base), 2), s) if type(p) in (int, float) and p == 2 else None
    squares, factors = factored(v.inputs[0] if isinstance(v, Total) else v)
    if not is_applied(squares, SQUARE):
        return None
    roots = squares.inputs[0]
    for factor in factors:
        if isinstance(factor, Constant) and np.any(factor.values < 0):
            return None
        roots = Multiply(power(factor, 0.5), roots)
    shape = common_shape(v, s, "the divisor")
    roots = stretched(roots.viewed((*v.shape, width := roots.size // v.size)), (*shape, width))
    table = moved(lambda *each: np.concatenate(each, -1), roots, stretched(s, shape).viewed((*shape, 1)))
    return like(applied(QUAD_OVER_LIN, table, -1), stretched(v, shape), stretched(s, shape))


def together(name: str, operands: Any, *, allow_infinite: bool = False) -> list[Array]:
    """Some operands in one shape, each in the order of the labels of the first that has variables."""
    name = f"an argument of {name}"
    vs = [expression(each, name, allow_infinite=allow_infinite) for each in operands]
    lead = next((v for v in vs if v.ndim and not v.constant), vs[0])
    vs = [aligned(each, lead, name, allow_infinite=allow_infinite) for each in operands]
    shape = reduce(lambda so_far, v: common_shape(Constant(0.0, so_far), v, name), vs, vs[0].shape)
    return [stretched(v, shape) for v in vs]


def across(atom: Atom, vs: list[Array]) -> Array:
    """An atom on groups, of the entries that arrays of one shape have in each place."""
    return like(applied(atom, folded(Join(*vs)).viewed((len(vs), vs[0].size)), 0), *vs)


def maximum(vs: list[Array]) -> Array:
    """The largest of arrays of one shape, entry by entry. An entry of ``−inf`` takes no part."""
    varying = [v for v in vs if not isinstance(v, Constant)]
    numbers = np.broadcast_arrays(-np.inf, *(v.values for v in vs if isinstance(v, Constant)))
    floor = like(Constant(np.max(numbers, axis=0), vs[0].shape), *vs)
    assert isinstance(floor, Constant)
    if not varying:
        return floor
    if np.any(floor.values == np.inf):
        raise ModelError("An entry of a maximum is inf, or one of a minimum -inf. Pass a finite number.")
    if np.all(np.isinf(floor.values)):
        return like(varying[0], *vs) if len(varying) == 1 else like(across(MAXIMUM, varying), *vs)
    if len(varying) == 1 and np.all(floor.values > _LOWEST_FLOOR):  # A hinge keeps the data where it is.
        return add(applied(POSITIVE, add(varying[0], floor, -1)), floor)
    return across(MAXIMUM, [*varying, floor])


def logaddexp(a: Array, b: Array) -> Array:
    """``log(exp(a) + exp(b))`` of arrays of one shape."""
    a, b = (b, a) if b.constant else (a, b)
    if not a.constant:
        return across(LOGSUMEXP, [a, b])
    if isinstance(a, Constant) and not np.any(a.values):
        return applied(SOFTPLUS, b)
    return add(applied(SOFTPLUS, add(b, a, -1)), a)


def logarithm(v: Array) -> Array:
    """``log(v)``, which is convex if ``v`` is a positive sum of exponentials."""
    return (not v.constant and _exponent(v, _SPELLING_DEPTH)) or negative(applied(LOG, v))


def _exponent(v: Array, levels: int) -> Array | None:
    """The ``z`` of ``v = exp(z)``, if exponentials and positive numbers make up ``v``."""
    if is_applied(v, EXP) or (isinstance(v, Constant) and np.all(v.values > 0)):
        return like(Constant(np.log(v.values), v.shape) if isinstance(v, Constant) else v.inputs[0], v)
    if v.spelling and v.spelling.operator == "cumsum" and v.spelling.operands[0].ndim == 1 and levels:
        exponent = _exponent(v.spelling.operands[0], levels - 1)
        return exponent and like(accumulated(LOGSUMEXP, atoms.RunningLogSumExp, exponent, 0), v)
    below, kind = list(v.varying if isinstance(v, Product) else v.inputs), v
    if isinstance(v, Scalars) and v.size == 1 and isinstance(kind := v.items[0], _SCALAR_OPERATIONS):
        below = [*map(expression, kind.args)]
    elif not (
        isinstance(v, Add | Multiply | Total | Take)
        or (isinstance(v, Product) and isinstance(getattr(v.inputs[0], "data", 0), Ones))
    ):
        return None
    found = []
    for each in below:
        if not levels or (exponent := _exponent(each, levels - 1)) is None:
            return None
        found.append(exponent.viewed((each.size,)))
    if isinstance(v, Take | Product):
        return like(v.over((*v.inputs[:-1], found[0])), v)
    if isinstance(v, Total):
        return like(Applied(LOGSUMEXP, found[0], v.width), v)
    if isinstance(kind, Add | SumExpression):
        return like(across(LOGSUMEXP, found) if len(found) > 2 else reduce(logaddexp, found), v)
    return like(add(found[0], found[1], -1 if isinstance(kind, DivisionExpression) else 1), v)


def accumulated(atom: Atom, kind: Callable[[Floats], Atom], v: Array, axis: int) -> Array:
    """The atom of each prefix along an axis, from twice as many pairs (Brent and Kung, 1982)."""

    def scan(runs: Array) -> Array:
        def cut(of: Array, *ends: int | None) -> Array:
            return indexed(of, (..., slice(*ends)))

        if (n := runs.shape[-1]) < 2:
            return runs
        odd = scan(across(atom, [cut(runs, 0, n - 1, 2), cut(runs, 1, n, 2)]))
        even = across(atom, [cut(odd, (n - 1) // 2), cut(runs, 2, n, 2)])
        order = np.argsort(np.r_[0, 1:n:2, 2:n:2])
        return moved(lambda *each: np.concatenate(each, -1)[..., order], cut(runs, 1), odd, even)  # type: ignore[no-any-return]

    result = along(v, axes_of(v, axis)[0], v.ndim - 1, scan)
    return like(Accumulated(result, v, kind) if v.ndim == 1 and not v.constant else result, v)


def norm(v: Array, p: Any, axis: Any, keepdims: bool) -> Array:
    """``np.linalg.norm``, for the ``p`` that make it convex."""
    axes = axes_of(v, axis)
    if p is None or (len(axes) == 2 and p == "fro") or (len(axes) < 2 and p == 2):
        return applied(NORM, v, axes, keepdims)
    if len(axes) == 2 and p in (1, np.inf):
        columns = sums(applied(ABSOLUTE, v), axes[p != 1], keepdims=True)
        return applied(MAXIMUM, columns, axes, keepdims)
    if len(axes) == 2 and p in (2, "nuc"):
        kind = atoms.SpectralNorm if p == 2 else atoms.NuclearNorm
        return applied(atom_of(kind, (v.shape[axes[0]], v.shape[axes[1]])), v, axes, keepdims)
    if len(axes) > 1 or isinstance(p, str) or not p >= 1:
        raise ModelError(
            f"p is {p!r}, over {len(axes)} axes. Pass p ≥ 1 for a vector, and 'fro', 'nuc', 1, 2 or "
            "np.inf for a matrix. For the p-norm of all entries pass v.ravel()."
        )
    if p == 1:
        return sums(applied(ABSOLUTE, v), axes, keepdims)
    return applied(atom_of(atoms.MaxNorm) if p == np.inf else atom_of(atoms.PNorm, p), v, axes, keepdims)


def least_eigenvalue(v: Array) -> Array:
    """That of a symmetric matrix."""
    return negative(applied(atom_of(atoms.LambdaMax, v.shape), negative(v)))


def symmetric(v: Array, name: str) -> Array:
    """The matrix, if it is symmetric at a random point. Its Params are checked again at each solve."""
    if v.ndim != 2 or v.shape[0] != v.shape[1] or not v.size:
        raise ModelError(f"{name} got the shape {v.shape}. Pass a square matrix.")
    rng, drawn = np.random.default_rng(0), dict[int, Any]()

    def leaf(node: Any) -> Any:
        if getattr(node, "ctype", None) is not pyo.Var:
            return current(node)
        return drawn.setdefault(id(node), rng.uniform(1, 2, len(node) if node.is_indexed() else None))

    require_symmetric(Evaluator(leaf).array(v), name)
    return v


def require_symmetric(values: Floats, name: str) -> None:
    """Raise unless a square array is symmetric but for rounding."""
    values = np.nan_to_num(values)
    if (gaps := np.abs(values - values.T)).max() > _ASYMMETRY * np.abs(values).max():
        i, j = np.unravel_index(np.argmax(gaps), gaps.shape)
        raise ModelError(
            f"{name} needs a symmetric matrix, but its entries [{i}, {j}] and [{j}, {i}] differ. Declare it "
            "with pm.variables((n, n), symmetric=True), or pass (M + M.T) / 2."
        )
