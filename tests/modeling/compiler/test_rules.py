"""What the rules of convex programming make of a model: terms, nodes, a smooth function, or an error."""

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, logsumexp

import pu_models as pm
from tests.compiled import compiled

A = np.random.default_rng(0).normal(size=(6, 3))
SIGMOID = pm.SmoothLoss(
    expit,
    lambda z: expit(z) * expit(-z),
    lambda z: expit(z) * expit(-z) * (1 - 2 * expit(z)),
    convex=False,
)


def model(objective=pm.total, row=None, **options):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3), initialize=0.5, **options)
    x = pm.vector(m.x)
    m.objective = pm.Objective(expr=objective(x))
    if row is not None:
        made = row(x)
        m.c = pyo.Constraint(expr=made) if hasattr(made, "args") else pm.VectorConstraint(made)
    return m


@pytest.mark.parametrize(
    "objective",
    [
        lambda x: pm.norm(A @ x, 1),
        lambda x: (2 * abs(A @ x) + 1).mean(),
        lambda x: pm.concatenate([x, abs(A @ x)]).sum(),
        lambda x: sum(abs((A @ x)[i]) for i in range(6)),
        lambda x: sum(abs(A @ x)),
        lambda x: pm.maximum(A @ x, 1) @ np.arange(6),
    ],
)
def test_a_sum_of_an_atom_over_an_affine_expression_is_one_term(objective):
    problem = compiled(model(objective))
    assert ([term.matrix.shape for term in problem.terms], problem.nodes) == ([(6, 3)], ())


def test_a_sum_of_squares_in_a_row_is_one_node_that_rows_share():
    m = model(pm.sum_squares)
    squares = pm.sum_squares(A @ pm.vector(m.x))
    m.rows = pyo.Constraint(range(2), rule=lambda m, i: squares <= m.x[i])
    problem = compiled(m)
    assert [(node.loss.name, node.columns.tolist()) for node in problem.nodes] == [("sum_squares", [3])]
    assert problem.quadratic.diagonal().tolist() == [2, 2, 2, 0]
    assert problem.variable_name(3) == "sum_squares in rows[0]"


def test_a_subtracted_expression_has_nodes_of_its_own():
    m = model()
    magnitudes = abs(pm.vector(m.x))
    m.objective.expr, m.cap = -magnitudes.max(), pm.VectorConstraint(magnitudes <= 1)
    problem = compiled(m)
    assert sorted(node.weights[0] for node in problem.nodes) == [-1, 1]
    (subtracted,) = (node for node in problem.nodes if node.concave)
    assert problem.terms[0].matrix.columns.tolist() == subtracted.columns.tolist()
    assert not problem.convex


def test_a_domain_becomes_rows_after_the_declared_ones():
    problem = compiled(model(lambda x: -pm.log(x - 2).sum(), lambda x: x <= 5))
    assert problem.lower.tolist() == [-np.inf] * 3 + [2] * 3
    assert problem.row_name(4) == "the domain of log in objective[1]"


@pytest.mark.parametrize("size", [4, 600])
def test_a_singular_quadratic_form_in_a_row_keeps_its_value(size):
    steps = sp.diags_array([1.0, -1], offsets=[0, 1], shape=(size - 1, size))
    m = pyo.ConcreteModel()
    m.x, m.objective = pm.variables(size), pyo.Objective(expr=0)
    m.c = pyo.Constraint(expr=pm.quad_form(-steps.T @ steps, m.x) >= -1)
    problem, x = compiled(m), np.random.default_rng(0).normal(size=size + 1)
    assert problem.convex
    assert problem.rows[0].values(problem.with_node_values(x)) == pytest.approx(-np.sum(np.diff(x[:-1]) ** 2))


@pytest.mark.parametrize(
    ("objective", "row", "message"),
    [
        (
            pm.total,
            lambda x: pm.norm(x) >= 1,
            r"'c' is not a convex.*norm\(x\), which is convex as it enters, on the wrong",
        ),
        (
            pm.total,
            lambda x: abs(x) == 1,
            r"'c\[0\]'.*abs\(x\), which is convex as it enters, in an equation.*t >= f",
        ),
        (pm.total, lambda x: x.min() <= 1, r"has min\(x\), which is concave"),
        (lambda x: pm.norm(pm.minimum(x[1:], 1)), None, r"holds minimum\(x\[1:\], 1\), which is concave"),
        (lambda x: abs(pm.norm(x) - 1), None, r"abs\(norm\(x\) - 1\), whose curvature is unknown.*pm.pos"),
        (lambda x: pm.sum_squares(abs(x) - 1), None, r"\(abs\(x\) - 1\)\*\*2.*abs\(x\), which is convex"),
        (lambda x: pm.log(pm.norm(x)), None, r"has log\(norm\(x\)\).*log is concave and rising"),
        (lambda x: pm.norm(abs(x) + x), None, "neither rising nor falling"),
        (lambda x: pm.norm(x) * x[0], None, r"norm\(x\), which is not smooth"),
        (lambda x: pyo.sqrt(pm.sum_loss(pm.losses.hinge, x)), None, "'objective' has sum.*not smooth"),
        (pm.norm, lambda x: pyo.exp(x[0]) <= 2, r"norm\(x\).*'c'.*pm.exp"),
        (lambda x: SIGMOID(abs(x)).sum(), None, "convex=False"),
        (pm.total, lambda x: pm.quad_form(np.diag([1, -1, 1]), abs(x)) <= 1, "indefinite"),
    ],
)
def test_a_broken_rule_is_named(objective, row, message):
    with pytest.raises(pm.ModelError, match=message):
        compiled(model(objective, row))


def test_the_rules_read_the_present_signs_of_params_and_bounds():
    m = model(lambda x: pm.norm(abs(x) + x), bounds=(0, None))
    m.p = pm.ArrayParam([1, 0, 2])
    m.c = pyo.Constraint(expr=m.p @ abs(pm.vector(m.x)) <= 1)
    assert compiled(m).convex
    m.p[1] = -1
    with pytest.raises(pm.ModelError, match="which is concave"):
        compiled(m)


@pytest.mark.parametrize(
    ("ours", "formula"),
    [
        (lambda x: pm.log(pm.softplus(A @ x).sum()), lambda x: np.log(np.logaddexp(0, A @ x).sum())),
        (lambda x: pm.sum_squares(SIGMOID(A @ x) - 0.3), lambda x: np.sum((expit(A @ x) - 0.3) ** 2)),
        (lambda x: (pm.logsumexp(A @ x) - 3) ** 2, lambda x: (logsumexp(A @ x) - 3) ** 2),
        (lambda x: pm.softplus(x[0] * x[1]), lambda x: np.logaddexp(0, x[0] * x[1])),
        (lambda x: pm.entropy(pm.softplus(x))[1], lambda x: -(s := np.logaddexp(0, x[1])) * np.log(s)),
    ],
)
def test_a_smooth_expression_outside_the_rules_is_a_function(ours, formula):
    problem, x = compiled(model(ours), keep_unused=True), np.array([0.3, -0.2, 0.9])
    program = problem.smooth()
    assert (problem.convex, problem.objective(x)) == (False, pytest.approx(formula(x)))
    assert program.gradient(x) == pytest.approx(approx_fprime(x, formula), abs=1e-5)
    hessian = program.hessian(x, np.zeros(problem.n_rows)).toarray()
    assert hessian == pytest.approx(approx_fprime(x, program.gradient), abs=1e-5)


def test_smooth_vector_rows_outside_the_rules_go_to_ipopt():
    m = model(lambda x: pm.sum_squares(x - 0.5), lambda x: x**2 >= [1, 4, 9])
    m.c[1].deactivate()
    result = pm.solve(m)
    assert (result.status, result.value(m.x)) == ("locally_optimal", pytest.approx([1, 0.5, 3], abs=1e-6))
    assert result.dual(m.c) == pytest.approx([1 / 2, 0, 5 / 6], abs=1e-5)


def test_a_loss_that_is_not_convex_ends_locally_optimal():
    result = pm.solve(model(lambda x: SIGMOID(A @ x).sum() + pm.sum_squares(x)))
    best = minimize(lambda x: expit(A @ x).sum() + x @ x, np.zeros(3))
    assert (result.status, result.objective) == ("locally_optimal", pytest.approx(best.fun))


def test_a_saddle_over_a_ball_is_a_smooth_model():
    result = pm.solve(model(lambda x: x[0] ** 2 - x[1] ** 2, lambda x: pm.sum_squares(x) <= 4))
    assert (result.status, result.objective) == ("locally_optimal", pytest.approx(-4))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (pm.SmoothLoss(np.sqrt, np.sqrt, np.sqrt, domain=(0, None)), "not convex"),
        (pm.SmoothLoss(np.reciprocal, np.reciprocal, np.reciprocal, domain=(0, 1)), "derivative"),
        (pm.SmoothLoss(np.sin, np.sin, np.sin, convex=False), "derivative"),
    ],
)
def test_a_loss_is_checked_on_its_domain(loss, message):
    with pytest.raises(pm.ModelError, match=message):
        model(lambda x: loss(x).sum())
