"""The smooth functions of one argument, each with its first two derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...problem import Atom, Floats


class Rule(NamedTuple):
    """``f``, ``f′`` and ``f″``, on arrays."""

    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]


_LN_10 = float(np.log(10))

RULES = {
    "exp": Rule(np.exp, np.exp, np.exp),
    "log": Rule(np.log, lambda a: 1 / a, lambda a: -1 / a**2),
    "log10": Rule(np.log10, lambda a: 1 / (_LN_10 * a), lambda a: -1 / (_LN_10 * a**2)),
    "sqrt": Rule(np.sqrt, lambda a: a**-0.5 / 2, lambda a: -(a**-1.5) / 4),
    "sin": Rule(np.sin, np.cos, lambda a: -np.sin(a)),
    "cos": Rule(np.cos, lambda a: -np.sin(a), lambda a: -np.cos(a)),
    "tan": Rule(np.tan, lambda a: np.cos(a) ** -2, lambda a: 2 * np.tan(a) / np.cos(a) ** 2),
    "asin": Rule(np.arcsin, lambda a: (1 - a**2) ** -0.5, lambda a: a * (1 - a**2) ** -1.5),
    "acos": Rule(np.arccos, lambda a: -((1 - a**2) ** -0.5), lambda a: -a * (1 - a**2) ** -1.5),
    "atan": Rule(np.arctan, lambda a: 1 / (1 + a**2), lambda a: -2 * a / (1 + a**2) ** 2),
    "sinh": Rule(np.sinh, np.cosh, np.sinh),
    "cosh": Rule(np.cosh, np.sinh, np.cosh),
    "tanh": Rule(np.tanh, lambda a: np.cosh(a) ** -2, lambda a: -2 * np.tanh(a) / np.cosh(a) ** 2),
    "asinh": Rule(np.arcsinh, lambda a: (a**2 + 1) ** -0.5, lambda a: -a * (a**2 + 1) ** -1.5),
    "acosh": Rule(np.arccosh, lambda a: (a**2 - 1) ** -0.5, lambda a: -a * (a**2 - 1) ** -1.5),
    "atanh": Rule(np.arctanh, lambda a: 1 / (1 - a**2), lambda a: 2 * a / (1 - a**2) ** 2),
}


def power_rule(exponents: Floats) -> Rule:
    """``aᵢ ** exponents[i]``, for exponents other than 0 and 1."""
    return Rule(
        lambda a: a**exponents,
        lambda a: exponents * a ** (exponents - 1),
        lambda a: exponents * (exponents - 1) * a ** (exponents - 2),
    )


def atom_rule(atom: Atom) -> Rule:
    """An entrywise atom, whose value is NaN outside its domain."""
    lower, upper = atom.domain
    return Rule(
        lambda a: np.where((lower <= a) & (a <= upper), atom.value(a), np.nan),
        atom.derivative,
        atom.curvature,
    )
