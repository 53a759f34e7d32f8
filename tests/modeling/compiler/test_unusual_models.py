"""Models that use Pyomo's less common means, or that come close to a rule."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.visitor import identify_variables
from pyomo.gdp import Disjunct, Disjunction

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
