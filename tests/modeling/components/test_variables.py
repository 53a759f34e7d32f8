"""A Var that keeps arrays is still a Var to Pyomo."""

import pickle
import tracemalloc

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm

TARGET = np.arange(12.0).reshape(2, 3, 2)


def nearest(target, **keywords):
    m = pyo.ConcreteModel()
    m.x = pm.variables(target.shape, **keywords)
    m.objective = pm.Objective(expr=pm.sum_squares(pm.array(m.x) - target))
    return m


def test_a_million_are_declared_and_summed_without_an_object_each():
    tracemalloc.start()
    try:
        m = pyo.ConcreteModel()
        m.x = pm.variables((1000, 1000), bounds=(0, 3), initialize=2)
        m.x[5, 7].fix(3)
        total, peak = pyo.value(pm.array(m.x).sum()), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (total, len(m.x), peak < 20e6) == (2_000_001, 10**6, True)


@pytest.mark.parametrize("copy", [lambda m: m, lambda m: m.clone(), lambda m: pickle.loads(pickle.dumps(m))])
def test_bounds_may_be_arrays_of_params_and_an_entry_may_have_its_own(copy):
    cap = pm.ArrayParam([1, 1])
    m = nearest(TARGET, bounds=(np.array([[2], [-np.inf], [0]]), 4 * cap))
    m.cap = cap
    m.x[0, 1, 0].setlb(3)
    m.x[1, 2, 1].fix(1)
    m = copy(m)
    m.cap.set_value([2, 1])
    expected = np.clip(TARGET, [[2], [-np.inf], [0]], [8, 4])
    expected[0, 1, 0], expected[1, 2, 1] = 3, 1
    assert pm.solve(m).value(m.x) == pytest.approx(expected, abs=1e-6)
    assert [entry.value for entry in m.x.values()] == pytest.approx(expected.ravel(), abs=1e-6)
    assert (m.x[0, 0, 1].bounds, m.x[1, 1, 0].bounds, m.x[0, 0, 0].stale) == ((2, 4), (None, 8), False)


def test_a_stock_solver_reads_and_writes_the_entries():
    m = nearest(TARGET, bounds=(1, TARGET[0] + 2))
    pyo.SolverFactory("highs").solve(m)
    expected = np.clip(TARGET, 1, TARGET[0] + 2)
    assert list(m.x.extract_values().values()) == pytest.approx(expected.ravel(), abs=1e-5)
    assert pyo.value(m.objective) == pytest.approx(np.sum((expected - TARGET) ** 2))


def test_a_symmetric_matrix_has_one_variable_for_each_pair():
    table = np.arange(16.0).reshape(4, 4)
    m = nearest(table, symmetric=True, bounds=(1, None))
    m.x[3, 1].fix(2)
    expected = np.maximum((table + table.T) / 2, 1)
    expected[1, 3] = expected[3, 1] = 2
    assert pm.solve(m).value(m.x) == pytest.approx(expected, abs=1e-6)
    assert (len(m.x), m.x[2, 0] is m.x[0, 2], (2, 0) in m.x) == (10, True, True)
    assert np.vectorize(pyo.value)(np.asarray(pm.array(m.x))) == pytest.approx(expected, abs=1e-6)


def test_a_variable_that_is_fixed_outside_its_bounds_is_infeasible_but_for_rounding():
    m = nearest(np.ones(2), bounds=(0, 5))
    m.x[0].fix(-1e-9, skip_validation=True)
    assert pm.solve(m).objective == pytest.approx(1)
    m.x[0].fix(-1, skip_validation=True)
    assert pm.solve(m, strict=False).status == "infeasible"


def test_two_vars_with_the_same_labels_are_paired_by_label_unless_one_was_rearranged():
    m = pyo.ConcreteModel()
    m.a, m.b = (
        pyo.Var(["p", "q"], initialize={"p": 1, "q": 2}),
        pyo.Var(["q", "p"], initialize={"p": 10, "q": 20}),
    )
    a, b = pm.vector(m.a), pm.vector(m.b)
    assert [[pyo.value(each) for each in v] for v in (a + 2 * b, a + a[::-1])] == [[21, 42], [3, 3]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: pm.variables((2, 3), symmetric=True), r"Pass \(n, n\)"),
        (lambda: pm.variables((2, 2), bounds=([0, 1], None), symmetric=True), "not symmetric"),
        (lambda: pm.variables(3, bounds=([0, 1], None)), r"broadcast to \(3,\)"),
        (lambda: pm.variables(2, initialize=[0, np.nan]), "NaN"),
        (lambda: pm.log_det(pm.variables((2, 2))), r"\[0, 1\] and \[1, 0\] differ.*symmetric=True"),
        (lambda: pm.array(pm.variables((2, 2), symmetric=True)) >> 1, "np.eye"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(pm.ModelError, match=message):
        mistake()


@pytest.mark.parametrize("name", ["lb", "bounds", "value", "fixed"])
def test_what_only_an_entry_has_is_not_set_in_silence(name):
    with pytest.raises(pm.ModelError, match=f"has .{name}. For all, use"):
        setattr(pm.variables(3), name, 0)
