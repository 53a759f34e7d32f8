"""Models that use Pyomo's less common means, or that come close to a rule."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.visitor import identify_variables
from pyomo.dae import ContinuousSet, DerivativeVar
from pyomo.gdp import Disjunct, Disjunction
from pyomo.mpec import Complementarity, complements
from pyomo.util.subsystems import create_subsystem_block

import pu_models as pm

approx = pytest.approx


@pytest.fixture
def m():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(3), bounds=(-5, 5))
    model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x) - 1))
    return model


@pytest.mark.parametrize("P", [[[1e10, 1], [1, -1e-4]], [[1e6, 0.1], [0.1, 0]]])
def test_a_slightly_indefinite_quadratic_is_refused(P):
    with pytest.raises(pm.ModelError, match="non-convex"):
        pm.solve(pm.quadratic_program(P, [0, 0], lb=-1000, ub=1000))


def test_rounding_does_not_make_a_singular_quadratic_indefinite():
    assert pm.solve(pm.quadratic_program([[1, 1e-17], [1e-17, -1e-17]], [-1, 0])).objective == approx(-0.5)


def test_a_reference_repeats_neither_a_row_nor_the_objective(m):
    m.block = pyo.Block(range(3))
    for i, block in m.block.items():
        block.row = pyo.Constraint(expr=m.x[i] >= 2)
    m.cap = pm.VectorConstraint(pm.vector(m.x) <= 4)
    m.rows, m.caps, m.again = map(pyo.Reference, (m.block[:].row, m.cap[:], m.objective))
    assert pm.solve(m).dual(m.rows) == approx([2, 2, 2])
    assert len(pm.standard_form(m).k) == 3 + 3 + 3


def test_a_transformed_disjunction_solves_once_its_choice_is_fixed(m):
    m.low, m.high = Disjunct(), Disjunct()
    m.low.rows = pm.VectorConstraint(pm.vector(m.x) <= 0)
    m.high.rows = pm.VectorConstraint(pm.vector(m.x) >= 3)
    m.either = Disjunction(expr=[m.low, m.high])
    pyo.TransformationFactory("gdp.bigm").apply_to(m)
    m.low.indicator_var.fix(False)
    m.high.indicator_var.fix(True)
    assert pm.solve(m).objective == approx(12)


def test_the_standard_form_keeps_a_column_that_nothing_uses(m):
    m.objective.expr = m.x[0] ** 2 + 2 * m.x[2] ** 2
    assert pm.standard_form(m).H.diagonal().tolist() == [2, 0, 4]


def test_a_stock_solver_meets_the_check_for_a_changed_matrix(m):
    A = np.ones((2, 3))
    m.rows = pm.VectorConstraint(A @ pm.vector(m.x) <= 1)
    A *= 2
    with pytest.raises(pm.ModelError, match="was changed"):
        pyo.SolverFactory("highs").solve(m)


def test_keys_are_never_taken_for_entries(m):
    m.rows, m.sparse = pm.VectorConstraint(pm.vector(m.x) >= 0), pyo.Var(range(3), dense=False)
    for keyed in (dict(m.x.items()), m.rows, m.sparse):
        with pytest.raises(pm.ModelError, match=r"not a vector|no entries"):
            pm.vector(keyed)


def test_none_in_a_side_and_an_immutable_param_as_a_factor(m):
    m.scale = pyo.Param(range(3), initialize={0: 1, 1: 2, 2: 4})
    m.rows = pm.VectorConstraint(([2, None, 12], pm.vector(m.x) * m.scale, None))
    assert pm.solve(m).value(m.x) == approx([2, 1, 3])


def test_a_suffix_for_export_is_left_alone(m):
    m.row, m.dual = pyo.Constraint(expr=m.x[0] >= 2), pyo.Suffix(direction=pyo.Suffix.EXPORT)
    m.dual[m.row] = 7
    pm.solve(m)
    assert m.dual[m.row] == 7


def test_a_linear_program_needs_no_hessian():
    assert pm.solve(pm.quadratic_program(None, [1, -1], lb=0, ub=2)).objective == approx(-2)


def test_a_solve_makes_no_object_for_a_row(m):
    m.rows = pm.VectorConstraint(pm.vector(m.x) >= 2)
    assert pm.solve(m.clone()).objective == approx(3)
    assert pm.solve(m).dual(m.rows) == approx([2, 2, 2])
    assert "_data" not in vars(m.rows)


def test_a_loss_without_an_expression_prints_and_only_a_writer_refuses_it(m, tmp_path, capsys):
    m.objective.expr = 1 + pm.sum_loss(pm.SmoothLoss(np.cosh, np.sinh, np.cosh), pm.vector(m.x) - 1)
    m.pprint()
    assert "loss(x[2] - 1.0)" in capsys.readouterr().out
    assert len(list(identify_variables(m.objective.expr))) == 3
    with pytest.raises(pm.ModelError, match="expression="):
        m.write(str(tmp_path / "model.nl"))
    assert pm.solve(m).objective == approx(4)


@pytest.mark.parametrize("large", [1e6, 1e9, 1e12])
def test_a_large_penalty_hides_no_concave_term(m, large):
    for hidden in (large * (m.x[0] - m.x[1]) ** 2, 1e6 * large * m.x[0] ** 2 + m.x[0] * m.x[1]):
        m.objective.expr = hidden - m.x[1] ** 2
        with pytest.raises(pm.ModelError, match="non-convex"):
            pm.solve(m)


def test_a_refusal_names_rounding_only_where_that_can_be_the_cause():
    factor = np.random.default_rng(5).normal(size=(19, 26))
    P = factor.T @ factor
    assert pm.solve(pm.quadratic_program(P, np.zeros(26), lb=0, ub=1)).objective == approx(0, abs=1e-6)
    with pytest.raises(pm.ModelError, match="was rounded"):
        pm.solve(pm.quadratic_program(P.astype("float32"), np.zeros(26)))
    with pytest.raises(pm.ModelError, match="Check the signs"):
        pm.solve(pm.quadratic_program(P - np.eye(26), np.zeros(26)))


def test_a_param_of_zero_removes_what_it_multiplies(m):
    m.p, m.y = pyo.Param(mutable=True, initialize=0), pyo.Var()
    m.y.fix(3)
    x = pm.vector(m.x)
    m.objective.expr += (m.p * m.x[0]) ** 3 + (m.p * m.y + 1) ** 2 - m.p * pm.norm(x) + pm.norm(m.p * x)
    m.objective.expr += m.x[0] ** m.p + pyo.Expr_if(m.p >= 1, m.x[0] / m.p, 0)
    result = pm.solve(m)
    assert (result.status, result.objective) == ("optimal", approx(2))


def test_a_selection_of_nothing_constrains_nothing(m):
    m.none = pm.VectorConstraint(np.eye(3)[[False] * 3] @ pm.vector(m.x) <= 0)
    result = pm.solve(m)
    assert (result.objective, result.dual(m.none).shape) == (approx(0, abs=1e-9), (0,))


def test_a_block_of_references_to_another_model(m):
    m.floor = pyo.Constraint(expr=m.x[0] >= 2)
    block = create_subsystem_block([m.floor], [m.x[0]])
    block.objective = pyo.Objective(expr=m.x[0])
    result = pm.solve(block)
    assert (m.x[0].value, result.dual(m.floor)) == approx((2, 1))


def complementarity(m):
    m.either = Complementarity(expr=complements(m.x[0] >= 0, m.x[1] >= 0))
    pyo.TransformationFactory("mpec.nl").apply_to(m)


def derivative(m):
    m.time = ContinuousSet(bounds=(0, 1))
    m.level = pyo.Var(m.time)
    m.rate = DerivativeVar(m.level)


@pytest.mark.parametrize(
    ("add", "message"), [(complementarity, "complementarity"), (derivative, "Discretise")]
)
def test_a_condition_that_is_no_row_is_not_dropped(m, add, message):
    add(m)
    with pytest.raises(pm.ModelError, match=message):
        pm.solve(m)


def test_a_discretised_model_is_solved(m):
    derivative(m)
    m.growth = pyo.Constraint(m.time, rule=lambda m, t: m.rate[t] == 2)
    m.level[0].fix(0)
    pyo.TransformationFactory("dae.finite_difference").apply_to(m, nfe=4)
    assert pm.solve(m).value(m.level[1]) == approx(2)
