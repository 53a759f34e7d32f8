"""What someone who knows NumPy or CVXPY writes first means what it says, or is refused with the remedy."""

import pickle

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import pu_models as pm

A = np.array([1.0, 2, 3])


@pytest.fixture
def m():
    model = pyo.ConcreteModel()
    model.x, model.A = pm.variables(3), pm.ArrayParam(A)
    return model


def nearest(model, target=0):
    model.del_component("objective")
    model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x) - target))
    return pm.solve(model)


def test_a_column_beside_a_vector_is_refused_unless_it_is_a_table(m):
    x = pm.vector(m.x)
    with pytest.raises(pm.ModelError, match=r"\.ravel\(\).*all pairs"):
        A[:, None] - x
    assert (A[:, None] - x[None, :]).shape == (3, 3)
    assert (x - pd.DataFrame({"a": A})).shape == (3,)


@pytest.mark.parametrize("six", [lambda a: a.sum(), lambda a: 3 * a.mean(), lambda a: pm.norm(a, 1)])
def test_a_sum_of_params_is_a_side_or_a_bound_and_is_not_written_out(m, six):
    m.row = pyo.Constraint(expr=pm.vector(m.x).sum() >= six(m.A))
    assert nearest(m).dual(m.row) == pytest.approx(4)
    assert not m.A._data
    m = pickle.loads(pickle.dumps(m.clone()))
    m.A.value = 2 * A
    m.x[0].setlb(six(m.A) - 2)
    assert nearest(m).value(m.x[:]) == pytest.approx([10, 1, 1])


def test_the_one_entry_of_a_sparse_param_is_not_broadcast(m):
    m.p = pyo.Param(range(3), initialize={1: 5})
    with pytest.raises(pm.ModelError, match="only in part"):
        pm.vector(m.x) - m.p


def test_an_axis_makes_a_var_with_two_indices_a_matrix(m):
    m.Z = pyo.Var(range(3), range(2))
    along = [pm.norm(m.Z, axis=0), pm.logsumexp(m.Z, axis=1), pm.sum_largest(m.Z, 1, axis=0), pm.diff(m.Z)]
    assert [each.shape for each in along] == [(2,), (3,), (2,), (3, 1)]
    m.W = pm.variables((3, 2))
    assert len(pm.VectorConstraint((0, m.W, np.ones((3, 2))))) == 6


@pytest.mark.parametrize(
    "stray",
    [lambda x: x >= 1, lambda x: x.sum() >= 1, lambda x: [x >= 1], lambda x: [pm.VectorConstraint(x >= 1)]],
)
def test_a_constraint_that_is_a_plain_attribute_is_refused(m, stray):
    m.rows = stray(pm.vector(m.x))
    with pytest.raises(pm.ModelError, match="'rows' is a plain attribute"):
        nearest(m)


def test_a_comparison_may_be_kept_beside_its_constraint(m):
    m.each, m.first = pm.vector(m.x) >= 1, m.x[0] >= 2
    m.rows, m.row = pm.VectorConstraint(m.each), pyo.Constraint(expr=m.first)
    m.both = [m.rows, m.row]
    assert nearest(m).value(m.x) == pytest.approx([2, 1, 1])


def test_a_path_runs_over_a_params_values(m):
    m.target = pyo.Param(mutable=True, initialize=0)
    nearest(m, m.target)
    assert [each.value(m.x[0]) for each in pm.solve_path(m, m.target, m.A)] == pytest.approx(A)


@pytest.mark.parametrize("entrywise", [pm.pos, lambda data: pm.maximum(data, 0)])
@pytest.mark.parametrize("is_param", [False, True])
def test_an_atom_of_data_keeps_its_labels(entrywise, is_param):
    model, values = pyo.ConcreteModel(), {"c": 3, "a": 1, "b": -2}
    model.x, model.p = pyo.Var(list("abc")), pyo.Param(list(values), initialize=values)
    target = entrywise(model.p if is_param else pd.Series(values))
    assert nearest(model, target).value(model.x) == pytest.approx([1, 0, 3], abs=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, x: pm.Objective(x.sum()), r"expr=\.\.\."),
        (lambda m, x: pm.Objective(expr=abs(x)), r"\.sum\(\)"),
        (lambda m, x: m.add_component("row", pyo.Constraint(expr=x >= 1)), "for pm.VectorConstraint"),
        (lambda m, x: pm.VectorConstraint(x[0] >= A), r"pm\.vector\(\[model\.t\]\)"),
        (lambda m, x: pm.variables(3, bounds=(0,)), "one pair of bounds"),
        (lambda m, x: pm.sum_largest(x, m.A[0]), "cannot be a variable or a mutable Param"),
        (lambda m, x: m.x.fix(A) or nearest(m), "fixed at a whole array"),
    ],
)
def test_the_error_names_the_remedy(m, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(m, pm.vector(m.x))


def test_no_variables_make_an_empty_vector(m):
    m.none = pm.variables(0)
    assert pm.vector(m.none).shape == (0,)


@pytest.mark.parametrize("call", [lambda v: v // 2, lambda v: 2 % v, round, lambda v: v.prod()])
def test_arithmetic_that_is_not_convex_is_refused_with_the_remedy(call):
    m = pyo.ConcreteModel()
    m.x = pm.variables(3)
    with pytest.raises(pm.ModelError, match="does not work on expressions"):
        call(pm.array(m.x))
