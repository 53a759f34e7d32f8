"""What is kept between two solves of a model is reused, and is never stale."""

import gc
import weakref

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp

import pu_models as pm
from tests.compiled import compiled

A = np.random.default_rng(0).normal(size=(6, 4))


def build():
    m = pyo.ConcreteModel()
    m.x, m.y, m.t = pm.variables(4, bounds=(-3, 3)), pyo.Var(range(2), bounds=(-2, 2)), pyo.Var(bounds=(0, 5))
    m.p, m.q, m.M = pyo.Param(mutable=True, initialize=1), pm.ArrayParam(np.ones(6)), pm.ArrayParam(A)
    x, y = pm.vector(m.x), pm.vector(m.y)
    m.named, m.part = pyo.Expression(expr=m.y[0] - m.t), pyo.Block()
    m.part.row = pyo.Constraint(expr=pm.norm(x[:2] + m.named) <= 4 + m.p)
    m.rows = pm.VectorConstraint(A @ x + m.p * m.t <= m.q + 2)
    m.listed = pyo.Constraint(range(2), rule=lambda m, i: m.p * m.y[i] + m.x[i] >= -3)
    fit = pm.sum_squares(m.M @ x - m.q, m.q**2) + m.p * pm.norm(x, 1) + pm.quad_form(np.eye(2) + 1, y - m.p)
    m.objective = pm.Objective(expr=fit + (m.named - 1) ** 2)
    return m


def switch(component):
    component.deactivate() if component.active else component.activate()


def replace_rows(m, rng):
    m.del_component(m.rows)
    m.rows = pm.VectorConstraint(rng.normal(size=(6, 4)) @ pm.vector(m.x) <= m.q)


def add_variable(m, rng):
    m.add_component(f"z{rng.integers(10**9)}", z := pm.variables(2, bounds=(0, m.p)))
    m.objective.expr += pm.sum_squares(pm.vector(z)[:1] - m.t)


def declare_again(m, rng):
    m.del_component(t := m.t)
    m.t = t


EDITS = [
    lambda m, rng: m.p.set_value(rng.choice([0, 0.5, 1, 2])),
    lambda m, rng: m.q.set_value(rng.integers(0, 3, 6)),
    lambda m, rng: m.q[int(rng.integers(6))].set_value(rng.random()),
    lambda m, rng: m.M.set_value(rng.normal(size=(6, 4))),
    lambda m, rng: m.x[int(rng.integers(4))].fix(rng.random() / 4),
    lambda m, rng: m.t.fix(rng.random()),
    lambda m, rng: (m.x.unfix(), m.t.unfix()),
    lambda m, rng: m.x[int(rng.integers(4))].setub(m.p + rng.random()),
    lambda m, rng: m.y.setlb(-rng.random()),
    lambda m, rng: setattr(
        m.y[0], "domain", [pyo.Reals, pyo.Integers, pyo.NonNegativeReals][rng.integers(3)]
    ),
    lambda m, rng: switch(m.rows[int(rng.integers(6))]),
    lambda m, rng: switch([m.rows, m.part, m.listed[1]][rng.integers(3)]),
    lambda m, rng: m.rows[int(rng.integers(6))].set_value(m.x[0] + rng.random() * m.t <= 2),
    lambda m, rng: m.listed[0].set_value(m.y[0] >= rng.random() * m.x[3] - 1),
    lambda m, rng: m.named.set_value(rng.random() * m.y[1] + m.p),
    lambda m, rng: m.objective.set_value(m.objective.expr + rng.random() * abs(m.y[1] - m.t)),
    lambda m, rng: (m.objective.set_value(-m.objective.expr), m.objective.set_sense(-m.objective.sense)),
    replace_rows,
    declare_again,
    lambda m, rng: add_variable(m, rng) if m.objective.is_minimizing() else None,
]


def numbers(problem):
    x = problem.with_node_values(np.random.default_rng(0).normal(size=problem.n_variables))
    sides = problem.lb, problem.ub, problem.lower, problem.upper, problem.integers
    return np.concatenate([[problem.objective(x)], *(rows.values(x) for rows in problem.rows), *sides])


def outcome(model):
    try:
        return numbers(compiled(model)).tolist()
    except pm.ModelError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(6))
def test_after_any_edits_a_model_compiles_as_its_clone_does(seed):
    m, rng, compared = build(), np.random.default_rng(seed), 0
    for edit in rng.permutation(2 * EDITS):
        edit(m, rng)
        found = outcome(m)
        assert found == outcome(m.clone())
        compared += isinstance(found, list)
    assert compared >= 10


def test_a_change_of_a_param_keeps_all_that_it_does_not_enter():
    m = build()
    first, same = compiled(m), compiled(m)
    assert same.parts == first.parts
    m.q[0] = 0.5
    second = compiled(m)
    assert [part.matrix for part in second.parts] == [part.matrix for part in first.parts]
    assert (second.quadratic is first.quadratic, second.nodes == first.nodes) == (True, True)
    assert sum(new is not old for new, old in zip(second.parts, first.parts, strict=True)) == 2


def test_what_is_kept_dies_with_the_model():
    m = build()
    pm.solve(m)
    alive = weakref.ref(m), weakref.ref(compiled(m).rows[0].matrix)
    del m
    gc.collect()
    assert [each() for each in alive] == [None, None]


LAYOUTS = {
    "float32": lambda a: a.astype("float32"),
    "integers": lambda a: a.astype(int),
    "strided": lambda a: np.repeat(a, 2, axis=1)[::-1, ::2][::-1],
    "frame": pd.DataFrame,
    **{
        kind.__name__: kind
        for kind in (np.asfortranarray, sp.csr_array, sp.csc_matrix, sp.lil_array, sp.dok_array)
    },
}
USES = {
    "left": lambda K, x: pm.sum_squares(pm.matmul(K, x) - 1),
    "right": lambda K, x: pm.sum_squares(x @ K - 1),
    "form": lambda K, x: pm.quad_form(K, x),
}


@pytest.mark.parametrize("use", [*USES, "builder"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_that_is_edited_in_place_is_noticed(layout, use):
    K, m = LAYOUTS[layout](np.array([[2.0, 1], [1, 3]])), pyo.ConcreteModel()
    m.x = pm.variables(2)
    if use == "builder":
        m = pm.psvm_dual(K, [1, -1], C=1)
    else:
        m.objective = pm.Objective(expr=USES[use](K, pm.vector(m.x)))
    compiled(m)
    getattr(K, "iloc", K)[0, 0] = 5
    with pytest.raises(pm.ModelError, match="was changed"):
        compiled(m)


@pytest.mark.parametrize("unit", [10**3, 10**9])
def test_a_small_edit_is_seen_beside_a_column_of_unix_times(unit):
    frame = pd.DataFrame(
        {"time": (1_700_000_000 + np.arange(30)) * unit, "rate": np.cos(np.arange(30)) / 100}
    )
    m = pyo.ConcreteModel()
    m.w = pm.variables(2)
    m.objective = pm.Objective(expr=pm.sum_squares(frame @ pm.array(m.w) - 1))
    frame.iloc[3, 1] += 1e-4
    with pytest.raises(pm.ModelError, match="was changed"):
        pm.solve(m)
