"""Whether all that an atom says of itself agrees with its values. The certificate takes it on trust."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from hypothesis import assume
from hypothesis import strategies as st
from scipy.special import expit

from ..modeling import total, variables, vector
from ..modeling.expressions.graph import post_order
from ..modeling.expressions.nodes import Applied
from ..problem import Atom, Floats, ModelError
from .claims.compare import ACCURACY, assert_at_most, assert_equal
from .graph_values import graph_values
from .report import Check, Report
from .search import search
from .strategies import arrays

ROUNDING = 1e-10  # of the terms compared; it leaves room for a formula that cancels a few digits
STEPS = (1.0, 0.1, 1e-3, 1e-5)  # The shortest show a small error in a slope, and the longest a far one.
FAR = (1e12, 1e15)
# By `entrywise`.
SHAPES: dict[bool, list[Any]] = {True: [(1,), (8,), (300,)], False: [(1, 3), (4, 5), (60, 3), (10, 12)]}


def check_atom(
    atom: Any,
    *,
    shape: tuple[int, ...] | None = None,
    examples: int = 20,
    seed: int = 0,
    only: str | None = None,
) -> Report:
    """Test an atom's derivatives, convexity, conjugate, graph form and other statements against its values.

    Parameters
    ----------
    atom : Atom
        An instance of your subclass, a loss, or a function of ours that applies an atom, such as `huber`.
    shape : (entries,) or (groups, width), optional
        For an atom that takes only one shape, as one with a parameter for each row does.
    examples : int
        The number of generated arrays for each check.
    seed : int
        Another seed gives other arrays.
    only : str, optional
        The one check to run, such as ``"graph"``.

    Returns
    -------
    Report
        A check for each member of the atom, under its name. What the atom does not state is ``skipped``.

    Examples
    --------
    >>> import pu_models as pm
    >>> check_atom(pm.losses.logistic).passed
    True
    >>> [check.id for check in check_atom(pm.SmoothLoss(np.cosh, np.sinh, np.sinh)).failures]
    ['curvature']
    """
    if not isinstance(atom, Atom):
        atom = _atom_behind(atom)
    if shape is not None and np.shape(shape) != (1 if atom.entrywise else 2,):
        raise ModelError(f"shape is {shape!r}. Pass {'(entries,)' if atom.entrywise else '(groups, width)'}.")
    if not (rules := [rule for rule in _RULES if only in (None, rule.id)]):
        raise ModelError(f"There is no check {only!r}. Name one of {', '.join(rule.id for rule in _RULES)}.")
    shapes = [(1, atom.width), (4, atom.width)] if atom.width else SHAPES[bool(atom.entrywise)]
    pairs = _pairs(atom, [shape] if shape else shapes)

    def run(rule: _Rule) -> Check:
        if not rule.applies(atom):
            return Check(rule.id, rule.title, "skipped", "it does not apply to this atom")
        with np.errstate(all="ignore"):
            return search(rule.id, rule.title, pairs, partial(rule, atom), examples=examples, seed=seed)

    return Report(atom.name, tuple(map(run, rules)))


def _atom_behind(function: Any) -> Atom:
    if callable(function) and not isinstance(function, type):
        nodes = post_order([total(function(vector(variables(12))))])
        if len(found := [node.atom for node in nodes if isinstance(node, Applied)]) == 1:
            return found[0]
    raise ModelError(
        f"atom is {function!r}. Pass an instance of pm.Atom, or a function that applies just one."
    )


@st.composite
def _pairs(draw: st.DrawFn, atom: Atom, shapes: list[tuple[int, ...]]) -> dict[str, Floats]:
    """Two arrays inside the domain, often with ties and on the usual kinks."""
    shape, (lower, upper) = draw(st.sampled_from(shapes)), atom.domain
    points = np.array([draw(arrays.entries(*shape)) for _ in "zy"]) * draw(
        st.sampled_from([1, 4, 1 / 32, 32])
    )
    if np.isfinite([lower, upper]).all():
        points = lower + (upper - lower) * expit(np.arcsinh(points))
    elif np.isfinite([lower, upper]).any():
        distances = np.abs(points) + 1 / 64
        points = lower + distances if np.isfinite(lower) else upper - distances
    return {"z": atom.into_domain(points[0]), "y": atom.into_domain(points[1])}


@dataclass(frozen=True)
class _Rule:
    id: str
    title: str
    applies: Callable[[Atom], object]
    test: Callable[[Any, Floats, Floats], None]

    def __call__(self, atom: Atom, pair: dict[str, Floats]) -> None:
        z, y = pair["z"].copy(), pair["y"].copy()
        overflows = np.isposinf([atom.value(z), atom.value(y)]).any() and np.abs([z, y]).max() > 8
        assume(not overflows)
        self.test(atom, z, y)
        assert_equal("the arguments after the calls and before", [z, y], list(pair.values()), 0)


_RULES: list[_Rule] = []


def _rule(title: str, applies: Callable[[Atom], object] = lambda atom: True) -> Callable[[Any], None]:
    return lambda test: _RULES.append(_Rule(test.__name__.lstrip("_"), title, applies, test))


def _gives(member: str) -> Callable[[Atom], bool]:
    return lambda atom: getattr(type(atom), member, None) is not getattr(Atom, member)


def _needs(member: str) -> Callable[[Atom], bool]:
    """An atom with kinks must give these members. A smooth one may."""
    return lambda atom: atom.convex and (_gives(member)(atom) or not atom.smooth)


def _dot(s: Floats, z: Floats) -> Floats:
    """``s⊤z`` for each group."""
    return np.asarray((s * z).reshape(len(z), -1).sum(axis=1))


def _rounding(*terms: Any) -> Floats:
    return np.asarray(ROUNDING * (1 + sum(map(np.abs, terms))))


@_rule("it is a finite number for each group, whatever the other groups hold")
def _value(atom: Atom, z: Floats, y: Floats) -> None:
    values = atom.value(z)
    if np.shape(values) != (len(z),) or not np.isfinite(values).all():
        raise AssertionError(f"value gives {values!r}, where {len(z)} finite numbers are due")
    beside_others = atom.value(np.r_[z[:1], y[1:]])
    assert_equal("the first value, beside other groups", beside_others[0], values[0], _rounding(values[0]))


@_rule("it lies below its chords", lambda atom: atom.convex)
def _convex(atom: Atom, z: Floats, y: Floats) -> None:
    ends = atom.value(z), atom.value(y)
    for share in (0.5, 0.01):
        chord = (1 - share) * ends[0] + share * ends[1]
        assert_at_most(
            "f between z and y, and its chord", atom.value(z + share * (y - z)), chord, _rounding(*ends)
        )


@_rule("it is a slope of the value")
def _derivative(atom: Atom, z: Floats, y: Floats) -> None:
    value, slope = atom.value(z), atom.derivative(z)
    if np.shape(slope) != z.shape:
        raise AssertionError(f"derivative gives the shape {np.shape(slope)} for an argument of {z.shape}")
    for length in STEPS if atom.convex else STEPS[-1:]:
        x = z + length * (y - z)
        rise, tangent = atom.value(x) - value, _dot(slope, x - z)
        within = _rounding(value, rise, _dot(np.abs(slope), np.abs(z) + np.abs(x)))
        if atom.convex:
            assert_at_most("the tangent's rise from z towards y, and f's", tangent, rise, within)
        else:
            within = within + np.abs(_dot(atom.derivative(x), x - z) - tangent) + ACCURACY * np.abs(x - z)
            assert_equal("the tangent's rise from z towards y, and f's", tangent, rise, within)


@_rule(
    "with the coupling, it is the slope of the derivative",
    lambda atom: atom.smooth or _gives("curvature")(atom),
)
def _curvature(atom: Atom, z: Floats, y: Floats) -> None:
    step = 1e-5 * (y - z)

    def across(first: int) -> tuple[Floats, Floats, Floats]:
        """The derivative's change over one step, the Hessian's, and by how much they may differ."""
        points = [z + k * step for k in (first, first + 0.5, first + 1)]
        products = np.array([atom.hessian_product(x, step) for x in points])
        slopes = list(map(atom.derivative, points))
        within = np.ptp(products, axis=0) + 1e-3 * np.abs(products[1]) + _rounding(*slopes) / 1000
        return slopes[2] - slopes[0], products[1], within

    # A smooth atom must hold from z itself. Another may have a kink there, or in one of the next two steps.
    change, claimed, within = across(-1 if atom.smooth else 1)
    wrong = ~(np.abs(change - claimed) <= within)
    if not atom.smooth:
        change, claimed, within = across(2)
    assert_equal(
        "the derivative's change and the Hessian's", change, claimed, np.where(wrong, within, np.inf)
    )


@_rule("it is the greatest s⊤z − f(z)", _needs("conjugate"))
def _conjugate(atom: Any, z: Floats, y: Floats) -> None:
    def attained(s: Floats, x: Floats) -> tuple[Floats, Floats]:
        return _dot(s, x) - atom.value(x), _rounding(atom.value(x), _dot(np.abs(s), np.abs(x)))

    ends = atom.derivative(z), atom.derivative(y)
    if atom.conjugate(ends[0]) is None:
        raise AssertionError("an atom with kinks must give its conjugate; one without sets smooth = True")
    assert_equal("f*(s) at s = f′(z), and s⊤z − f(z)", atom.conjugate(ends[0]), *attained(ends[0], z))

    # A slope between two others may be one that only a kink has. Bisection finds where an entry has it.
    s, low, high = 0.3 * ends[0] + 0.7 * ends[1], np.minimum(z, y), np.maximum(z, y)
    if atom.entrywise:
        for _ in range(60):
            rising = atom.derivative(middle := (low + high) / 2) >= s
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        assert_equal("f*(s) between f′(z) and f′(y), and the supremum", atom.conjugate(s), *attained(s, low))
    else:
        chord = 0.3 * atom.conjugate(ends[0]) + 0.7 * atom.conjugate(ends[1])
        within = attained(ends[0], z)[1] + attained(ends[1], y)[1]
        assert_at_most("f* between f′(z) and f′(y), and its chord", atom.conjugate(s), chord, within)
        for x in (z, y, 0 * z if atom.domain == Atom.domain else z):
            assert_at_most(
                "s⊤x − f(x) and f*(s)", attained(s, x)[0], atom.conjugate(s), within + attained(s, x)[1]
            )


@_rule(
    "it gives the nearest slope that f can have",
    lambda atom: _gives("project")(atom) or not (atom.smooth or atom.entrywise),
)
def _project(atom: Any, z: Floats, y: Floats) -> None:
    slope = atom.derivative(z)
    assert_equal("the projection of f′(z), and f′(z)", atom.project(slope), slope, _rounding(slope))
    s = slope + y - z
    nearest = atom.project(s)
    # Slopes fill a convex set. Its farthest in a direction d is that of f at a far point along d.
    away = s - nearest
    far = atom.into_domain(np.clip(FAR[0] * away, *atom.domain))
    for other in (slope, atom.derivative(y), atom.derivative(far)):
        within = ACCURACY * (1 + _dot(np.abs(s), np.abs(s) + np.abs(other)))
        assert_at_most(
            "(s − p)⊤(f′ − p) for the projection p of s, and 0", _dot(away, other - nearest), 0, within
        )
    if atom.conjugate(nearest) is not None and atom.domain == Atom.domain:
        for x in (FAR[0] * nearest, FAR[0] * (z - y), FAR[0] * np.ones_like(z), -FAR[0] * np.ones_like(z)):
            value, pull = atom.value(x), _dot(nearest, x)
            within = _rounding(value, _dot(np.abs(nearest), np.abs(x)))
            assert_at_most("p⊤x − f(x) at a far x, and f*(p)", pull - value, atom.conjugate(nearest), within)


@_rule("it is the proximal map of the conjugate, with its derivative", _gives("proximal"))
def _proximal(atom: Any, z: Floats, y: Floats) -> None:
    slope, steps = atom.derivative(z), np.linspace(0.5, 2, len(z))
    found = atom.proximal(slope + steps[:, None] * z, steps).image
    assert_equal(
        "the image of f′(z) + step·z, and f′(z)", found, slope, 100 * _rounding(np.abs([slope, z]).max())
    )
    s, move = z + np.random.default_rng(0).normal(size=z.shape), 1e-7 * (y - z)  # off the kinks of the map
    change = (atom.proximal(s + move, steps).image - atom.proximal(s - move, steps).image) / 2
    within = 1e-3 * np.abs(move).max() + _rounding(np.abs(s).max()) / 100
    assert_equal(
        "the image's change and its derivative's", change, atom.proximal(s, steps).product(move), within
    )


@_rule("the least value of the graph form is f", _needs("graph"))
def _graph(atom: Atom, z: Floats, y: Floats) -> None:
    values = atom.value(z)
    size = 1 + np.abs(values).max() + np.abs(z).max()
    assume(size < 1e4)
    within = ACCURACY * size * max(1, size / 100)  # The cone of a square loses digits as its value grows.
    assert_equal("the graph's value and f(z)", graph_values(atom, z, summed=False), values, within)
    assert_equal("the graph's sum and f's", graph_values(atom, z, summed=True), values.sum(), len(z) * within)


@_rule("f rises or falls where it says so")
def _monotonicity(atom: Atom, z: Floats, y: Floats) -> None:
    for sign in (0, 1, -1):
        points = np.sort(sign * np.abs([z, y]) if sign else [z, y], axis=0)
        if atom.domain[0] < points.min() and points.max() < atom.domain[1]:
            directions = atom.directions(np.full((len(z), z.size // len(z)), sign)).reshape(z.shape)
            low, high = (
                atom.value(np.where(side * directions > 0, points[1], points[0])) for side in (-1, 1)
            )
            high = np.where(np.isfinite(low), high, np.inf)
            low = np.where(np.isfinite(low), low, 0.0)
            assert_at_most(f"f at a point, and farther along monotonicity({sign})", low, high, _rounding(low))


@_rule("f is never below zero", lambda atom: atom.nonnegative)
def _nonnegative(atom: Atom, z: Floats, y: Floats) -> None:
    assert_at_most("0 and f(z)", 0, atom.value(z), ROUNDING)


@_rule("its ends are the limits of the slope", lambda atom: atom.entrywise and atom.convex)
def _slope_range(atom: Atom, z: Floats, y: Floats) -> None:
    slope = atom.derivative(z)
    assert_equal(
        "f′(z) and the nearest in slope_range", slope, np.clip(slope, *atom.slope_range), _rounding(slope)
    )
    for side, limit, end in zip((-1, 1), atom.slope_range, atom.domain, strict=True):
        near, far = (atom.derivative(np.full_like(z, side * each)) for each in FAR)
        limit = np.broadcast_to(limit, z.shape)
        # A finite limit is reached or approached. Towards an infinite one the slope keeps growing.
        approached = np.abs(far - limit) <= np.maximum(_rounding(limit), 0.9 * np.abs(near - limit))
        right = np.where(np.isfinite(limit), approached, ~(np.abs(far - near) <= _rounding(near)))
        if np.isinf(end) and not (right | np.isnan(far)).all():
            raise AssertionError(f"slope_range has {limit[0]:g}, but f′({side * FAR[1]:g}) is {far[0]:g}")


@_rule("it is the limit of f(tz)/t", _gives("horizon"))
def _horizon(atom: Any, z: Floats, y: Floats) -> None:
    if atom.horizon is not None and atom.domain == Atom.domain:
        limit = atom.value(FAR[1] * z) / FAR[1]
        assert_equal(
            "the horizon and f(tz)/t at a large t",
            atom.horizon.value(z),
            limit,
            ACCURACY * (1 + np.abs(limit)),
        )


@_rule("they add up to f, but for a constant", lambda atom: atom.kinks)
def _kinks(atom: Atom, z: Floats, y: Floats) -> None:
    def total(x: Floats) -> Any:
        parts = []
        for position, low, high, softness in atom.kinks:
            s = np.clip(np.where(x == position, 0.0, np.divide(x - position, softness)), low, high)
            parts.append(s * (x - position) - softness * s**2 / 2)
        return sum(parts)

    ends = atom.value(z), atom.value(y)
    assert_equal(
        "the kinks' rise from z to y, and f's", total(y) - total(z), ends[1] - ends[0], _rounding(*ends, z, y)
    )


@_rule("f is that polynomial", lambda atom: atom.polynomial)
def _polynomial(atom: Any, z: Floats, y: Floats) -> None:
    size = np.polyval(np.abs(atom.polynomial), np.abs(z))
    assert_equal("the polynomial and f(z)", np.polyval(atom.polynomial, z), atom.value(z), _rounding(size))


@_rule("the atom of some rows has their values")
def _take(atom: Atom, z: Floats, y: Floats) -> None:
    values = atom.value(z)
    for rows in (slice(len(z) // 2, None), np.arange(len(z))[::-2]):
        assert_equal(
            "the rows' values", atom.take(rows).value(z[rows]), values[rows], _rounding(values[rows])
        )


@_rule("it has the same value", lambda atom: _gives("formula")(atom) and getattr(atom, "expression", True))
def _formula(atom: Atom, z: Floats, y: Floats) -> None:
    written = [
        pyo.value(atom.take(slice(i, i + 1)).formula(group, pyo)) for i, group in enumerate(z.tolist())
    ]
    assert_equal("the formula and f(z)", written, atom.value(z), _rounding(written))
