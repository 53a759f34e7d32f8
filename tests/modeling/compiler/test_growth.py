"""Deep and repetitive models compile to problems of their own size."""

import pickle
import tracemalloc

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.compiled import compiled

STEP = np.eye(5, k=1) - np.eye(5)


def model(size, **options):
    m = pyo.ConcreteModel()
    m.x, m.p = pyo.Var(range(size), initialize=1, **options), pyo.Param(mutable=True, initialize=0.01)
    return m, pm.vector(m.x)


def value_at_ones(problem):
    return problem.objective(problem.with_node_values(np.ones(problem.n_variables)))


def test_a_deep_scalar_recurrence_that_shares_its_steps():
    m, _ = model(3000)
    balance = 0
    for payment in m.x.values():
        balance = 0.5 * balance + 0.502 * balance + payment
    m.objective = pyo.Objective(expr=balance)
    assert compiled(m).linear == pytest.approx(1.002 ** np.arange(3000)[::-1])


RECURRENCES = {
    "matrix": lambda v, p, f: v + 0.01 * (STEP @ v),
    "Param": lambda v, p, f: v + p * (STEP @ v),
    "mean": lambda v, p, f: v - 0.01 * v.mean(),
    "shift": lambda v, p, f: (v + np.roll(v, 1)) / 2,
    "atom": lambda v, p, f: 0.9 * f.maximum(v + np.arange(5), 2),
}


@pytest.mark.parametrize("name", RECURRENCES)
def test_a_vector_recurrence_compiles_evaluates_and_copies(name):
    (m, v), expected = model(5), np.ones(5)
    for _ in range(200):
        v, expected = RECURRENCES[name](v, m.p, pm), RECURRENCES[name](expected, 0.01, np)
    m.objective = pm.Objective(expr=v.sum())
    m = pickle.loads(pickle.dumps(m.clone()))
    assert [value_at_ones(compiled(m)), pyo.value(m.objective)] == pytest.approx([expected.sum()] * 2)
    assert len(pm.describe(m)) < 5000


@pytest.mark.parametrize("atom", [pm.pos, abs])
def test_nesting_past_the_limit_is_refused_by_name(atom):
    def nested(depth):
        m, _ = model(1, bounds=(0, 1))
        stock = m.x[0]
        for _ in range(depth):
            stock = atom(stock + m.x[0])
        m.objective = pm.Objective(expr=stock)
        return compiled(m)

    assert value_at_ones(nested(400)) == 401
    with pytest.raises(pm.ModelError, match="nested more than 2,000"):
        nested(2001)


def test_pyomo_itself_evaluates_deeply_nested_atoms():
    _m, v = model(1)
    for _ in range(100):
        v = pm.pos(v + 1)
    assert pyo.value(v[0] + 1) == 102


def test_totals_of_slices_take_memory_for_their_own_entries():
    m, x = model(10_000)
    m.rows = pyo.Constraint(range(1000), rule=lambda m, i: pm.total(x[10 * i : 10 * i + 10]) == 1)
    m.objective = pyo.Objective(expr=0)
    tracemalloc.start()
    try:
        (rows,) = compiled(m).rows
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows.values(np.ones(10_000)).tolist() == [10] * 1000
    assert peak < 8 * 1000 * 10_000 / 10  # a tenth of a dense gradient for each row


def test_loops_in_a_model_are_stacked():
    rng, (m, x) = np.random.default_rng(0), model(60)
    data, pieces = rng.normal(size=(20, 4, 3)), [x[3 * i : 3 * i + 3] for i in range(20)]
    for i, piece in enumerate(pieces):
        m.add_component(f"row_{i}", pm.VectorConstraint(data[i] @ piece <= pm.norm(abs(piece)) * -1))
    fit = sum(A @ piece for A, piece in zip(data, pieces, strict=True))
    m.objective = pm.Objective(expr=sum(map(pm.norm, pieces)) + pm.sum_squares(fit))
    problem = compiled(m)
    assert [len(parts) for parts in (problem.terms, problem.nodes, problem.rows)] == [2, 2, 1]
    assert [len(term.matrix.blocks) for term in problem.terms] == [1, 1]
    assert value_at_ones(problem) == pytest.approx(20 * 3**0.5 + np.sum(data.sum(axis=(0, 2)) ** 2))
    point = problem.with_node_values(np.ones(problem.n_variables))
    assert problem.rows[0].values(point) == pytest.approx(data.sum(axis=2).ravel() + 3**0.5)
    assert problem.row_name(9) == "row_2[1]"


def entries(problem):
    return sum(part.matrix.to_sparse().nnz for part in problem.parts)


def simulated(x):
    """The states of a system with one input and two states, all of which count."""
    state, states = np.zeros(2), []
    for t in range(len(x)):
        states.append(state := np.array([[0.9, 0.2], [-0.2, 0.9]]) @ state + x[t : t + 1])
    return np.concatenate(states)


def smoothed(x):
    level, levels = 0, []
    for each in x:
        levels.append(level := 0.9 * level + each)
    return np.array(levels) if isinstance(x, np.ndarray) else pm.vector(levels)


FILLING = {
    "broadcast mean": lambda x: x - x.mean(),
    "share of a sum": lambda x: x - 2 / len(x) * x.sum(),
    "column means": lambda x: (x.reshape(-1, 2) - x.reshape(-1, 2).mean(axis=0)).ravel(),
    "running sum": lambda x: np.cumsum(x - 0.1),
    "vector recurrence": simulated,
    "scalar recurrence": smoothed,
}


@pytest.mark.parametrize("name", FILLING)
def test_what_would_fill_the_matrix_stays_linear_and_has_the_same_optimum(name):
    n, (m, x) = 400, model(400)
    target, offset = np.sin(np.arange(n)), FILLING[name](np.zeros(n))
    m.objective = pm.Objective(expr=pm.sum_squares(FILLING[name](x)) + pm.sum_squares(x - target))
    m.far = pyo.Constraint(expr=pm.norm(x, np.inf) <= 100)  # with a node, whose column comes last
    problem = compiled(m)
    assert (entries(problem) < 40 * n, problem.nodes[0].columns[-1]) == (True, problem.n_variables - 1)
    matrix = np.array([FILLING[name](unit) - offset for unit in np.eye(n)]).T
    expected = np.linalg.lstsq(np.vstack([matrix, np.eye(n)]), np.r_[-offset, target])[0]
    assert pm.solve(m).value(x) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "fills",
    [lambda v: np.cumsum(v), lambda v: v + v.mean(), lambda v: -np.cumsum(-v.reshape(2, -1), axis=1).ravel()],
)
def test_sums_of_atoms_stay_linear_too(fills):
    n, (m, x) = 5000, model(5000)
    m.rows, m.objective = pm.VectorConstraint(fills(abs(x - 3) + 1) <= 0), pm.Objective(expr=0)
    problem, point = compiled(m), np.sin(np.arange(n))
    full, (rows,) = problem.with_node_values(np.pad(point, (0, problem.n_variables - n))), problem.rows
    assert rows.values(full) - rows.upper == pytest.approx(fills(abs(point - 3) + 1))
    assert (problem.convex, entries(problem) < 60 * n) == (True, True)  # written out, at least n²/4
