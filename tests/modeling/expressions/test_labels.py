"""Labels pair entries through NumPy's functions too, as if all operands had been given in one order."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import pu_models as pm

KEYS, X, Y = ["a", "b", "c"], np.array([1.0, 10, 100]), np.array([2.0, 30, 50])
SERIES = pd.Series([3.0, 2, 5], index=["c", "a", "b"])
CASES = {
    "inner": lambda x, y, s: np.inner(s, x) + np.vdot(x, s) + np.tensordot(s, y, 1),
    "einsum": lambda x, y, s: np.einsum("i,i->i", s, x),
    "where": lambda x, y, s: np.where(s > 2.5, x, y) * s,
    "sum where": lambda x, y, s: np.sum(x, where=s > 2.5),
    "mask": lambda x, y, s: x[s > 2.5],
    "weights": lambda x, y, s: pm.geo_mean(x, s),
    "views": lambda x, y, s: np.copy(x).ravel().reshape(-1) * s,
    "new axes": lambda x, y, s: x[None, ...] * s + x[:, None].T * s + np.tile(x, (2, 1)) * s,
    "stacks": lambda x, y, s: np.stack([x, y]).sum(axis=0) + np.column_stack([s, x]).max(axis=1),
    "lists": lambda x, y, s: pm.norm([x, y], axis=0),
    "a shift goes by position": lambda x, y, s: np.roll(x, 1) - x,
}


@pytest.mark.parametrize("name", CASES)
def test_entries_are_paired_by_label(name):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(KEYS, initialize=dict(zip(KEYS, X, strict=True)))
    m.y = pyo.Var(KEYS[::-1], initialize=dict(zip(KEYS, Y, strict=True)))
    ours = pm.vector(CASES[name](pm.vector(m.x), pm.vector(m.y), SERIES))
    expected = CASES[name](X, Y, SERIES[KEYS].to_numpy())
    assert [*map(pyo.value, ours)] == pytest.approx(np.ravel(expected))
