"""Our components under Pyomo's own tools."""

import copy
import io
import pickle

import highspy
import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.visitor import identify_variables, replace_expressions

import pu_models as pm
from tests.compiled import compiled
from tests.reference import PU_BUILDERS, labelled_data, pu_data, pu_objective

PHI_P, PHI_U = pu_data(n_u=12, m=3)


def build(loss="double_hinge", lam=0.1):
    return PU_BUILDERS[loss](PHI_P, PHI_U, prior=0.4, lam=lam)


@pytest.mark.parametrize("loss", PU_BUILDERS)
@pytest.mark.parametrize("printed", [False, True])
@pytest.mark.parametrize(
    "duplicate", [lambda m: m.clone(), copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_is_a_model_of_its_own(loss, printed, duplicate):
    model = build(loss)
    if printed:
        model.pprint(io.StringIO())
    twin = duplicate(model)
    twin.lam = 1
    twin.floor = pm.VectorConstraint(twin.scores(PHI_P) >= -100)
    assert pm.solve(twin).objective == pytest.approx(pm.solve(build(loss, lam=1)).objective, abs=1e-7)
    assert model.b.value is None
    assert all(v.model() is twin for v in identify_variables(twin.objective.expr))
    assert pm.solve(model).objective == pytest.approx(pm.solve(build(loss)).objective, abs=1e-7)


def test_a_clone_keeps_its_switched_off_rows_and_shares_the_arrays():
    model = build()
    model.half[2].deactivate()
    twin = model.clone()
    assert [row.active for row in twin.half.values()] == [i != 2 for i in range(12)]
    assert twin.half[3].parent_component() is twin.half
    blocks = [block for rows in compiled(twin).rows for block in rows.matrix.blocks]
    assert any(np.shares_memory(block.data.array, PHI_U) for block in blocks if len(block.columns) == 3)


def test_rows_read_as_ordinary_constraints():
    model = build()
    result = pm.solve(model)
    g = PHI_U @ result.value(model.alpha) + result.value(model.b)
    row = model.half[5]
    assert (len(model.half), row.name, row.lb, row.ub, row.equality) == (12, "half[5]", 0, None, False)
    assert pyo.value(row.body) == pytest.approx(model.xi[5].value - (1 + g[5]) / 2, abs=1e-12)
    assert row.expr is row.expr
    assert len(list(model.component_data_objects(pyo.Constraint))) == 24
    text = io.StringIO()
    model.pprint(text)
    model.display(ostream=text)
    assert "xi[11] - " in text.getvalue()


def test_ranges_and_equalities_read_as_such():
    model = pyo.ConcreteModel()
    model.x, model.p = pyo.Var(range(4)), pyo.Param(mutable=True, initialize=3)
    model.rows = pm.VectorConstraint(([0, -np.inf, 1, -np.inf], model.x, [2, 5, 1, np.inf]))
    model.capped = pm.VectorConstraint(pm.vector(model.x) == model.p)
    model.p = 4
    seen = [(row.lb, row.ub, row.equality) for row in (*model.rows.values(), model.capped[0])]
    assert seen == [(0, 2, False), (None, 5, False), (1, 1, True), (None, None, False), (4, 4, True)]


@pytest.mark.parametrize("loss", ["squared", "double_hinge"])
@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_a_written_file_states_the_same_problem(loss, suffix, tmp_path):
    model, path = build(loss, lam=1), str(tmp_path / f"model.{suffix}")
    model.lam = 0.1
    model.write(path, io_options={"symbolic_solver_labels": True})
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(path)
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(pm.solve(build(loss)).objective, abs=1e-5)


@pytest.mark.parametrize("suffix", ["nl", "gms", "bar"])
@pytest.mark.parametrize("labels", [False, True])
def test_nonlinear_writers_take_every_kind_of_term(suffix, labels, tmp_path):
    X, y, _ = labelled_data(n=6)
    for model in (build("logistic"), build("squared"), pm.weighted_ramp(X, y, lam=1)):
        path = tmp_path / f"model.{suffix}"
        model.write(str(path), io_options={"symbolic_solver_labels": labels})
        assert path.stat().st_size > 300


@pytest.mark.parametrize("loss", ["squared", "double_hinge"])
def test_a_stock_solver_solves_it_and_its_answer_is_certified(loss):
    model, solver = build(loss), pyo.SolverFactory("highs")
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    for lam in (0.1, 1.0):
        model.lam = lam
        solver.solve(model)
        alpha = np.array([entry.value for entry in model.alpha.values()])
        found = pu_objective(loss, PHI_P, PHI_U, alpha, model.b.value, 0.4, lam)
        assert found == pytest.approx(pm.solve(build(loss, lam)).objective, abs=1e-6)
        assert pm.certify(model, tol=1e-4).ok
    model.b.value += 0.1
    assert not pm.certify(model, tol=1e-4).ok


def test_a_substitution_by_pyomo_is_honoured():
    model = build("squared")
    model.objective.expr = replace_expressions(
        model.objective.expr, {id(model.b): 0.25}, remove_named_expressions=False
    )
    fixed = build("squared")
    fixed.b.fix(0.25)
    assert pm.solve(model).objective == pytest.approx(pm.solve(fixed).objective, abs=1e-7)


def test_pyomos_scaling_transformation_keeps_the_optimum():
    model = build()
    model.scaling_factor = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    model.scaling_factor[model.b] = 10
    model.scaling_factor[model.half[0]] = 3
    scaled = pyo.TransformationFactory("core.scale_model").create_using(model)
    assert pm.solve(scaled).objective == pytest.approx(pm.solve(model).objective, abs=1e-7)


def test_an_array_changed_by_its_owner_is_refused():
    phi_u = PHI_U.copy()
    model = pm.pu_squared(PHI_P, phi_u, prior=0.4, lam=1)
    phi_u[[3, 4]] = phi_u[[4, 3]]
    with pytest.raises(pm.ModelError, match=r"phi_u.*changed"):
        pm.solve(model.clone())
    assert pm.solve(pm.pu_squared(PHI_P, phi_u, prior=0.4, lam=1)).status == "optimal"


@pytest.mark.parametrize("size", [0, 1, 100])
def test_variables_makes_what_pyomo_would(size):
    def printed(declare):
        model, stream = pyo.ConcreteModel(), io.StringIO()
        model.cap = pyo.Param(mutable=True, initialize=3)
        model.x = declare(domain=pyo.NonNegativeReals, bounds=(-1, model.cap))
        model = pickle.loads(pickle.dumps(model.clone()))
        model.cap = 5
        model.pprint(stream)
        return (
            stream.getvalue(),
            isinstance(model.x, pyo.Var),
            [(v.name, v.model() is model) for v in model.x.values()],
        )

    ours = printed(lambda **keywords: pm.variables(size, **keywords))
    assert ours == printed(lambda **keywords: pyo.Var(pyo.RangeSet(0, size - 1), **keywords))


def test_variables_refuses_a_rule_and_a_bad_size():
    with pytest.raises(pm.ModelError, match=r"pyo\.Var"):
        pm.variables(3, bounds=lambda model, i: (0, i))
    with pytest.raises(pm.ModelError, match=r"size is 2\.5"):
        pm.variables(2.5)


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_an_array_is_not_taken_for_one_bound(kind):
    model = pyo.ConcreteModel()
    model.y = pm.variables(2, bounds=(kind([1, 2]), None))
    assert [entry.lb for entry in model.y.values()] == [1, 2]
    model.x = pyo.Var(range(2), bounds=(np.array([1, 2]), None))
    model.objective = pyo.Objective(expr=model.x[0] + model.x[1])
    with pytest.raises(pm.ModelError, match="is a whole array"):
        pm.solve(model)
