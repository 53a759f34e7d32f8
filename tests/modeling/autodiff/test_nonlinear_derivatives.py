from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from pyomo.core.expr.calculus.derivatives import differentiate
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression

from pu_models import ModelError, Problem, SmoothLoss
from pu_models.modeling.autodiff import compile_function
from pu_models.problem import Matrix, Term

POINT = np.array([0.3, 0.7, 0.4, 1.1])
FUNCTIONS = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"


def new_model(size=4):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(size), initialize=1.0)
    model.p = pyo.Param(initialize=1.5, mutable=True)
    model.shared = pyo.Expression(expr=model.x[0] * model.x[3] + model.p)
    return model


def column_or_value(var):
    return float(var.value) if var.fixed else var.index()


def pyomo_value(model, expression):
    def evaluate(x):
        model.x.set_values(dict(enumerate(x.tolist())))
        return pyo.value(expression)

    return evaluate


def assert_matches_differences(function, reference, x, step=1e-4):
    moves = step * np.eye(len(x))[function.columns]

    def slopes(at):
        return np.array([reference(at + move) - reference(at - move) for move in moves]) / (2 * step)

    bends = np.array([slopes(x + move) - slopes(x - move) for move in moves]) / (2 * step)
    assert function.value(x) == pytest.approx(reference(x), rel=1e-13)
    assert function.gradient(x) == pytest.approx(slopes(x), rel=1e-5, abs=1e-6)
    assert function.hessian(x).toarray() == pytest.approx(bends, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_each_smooth_function_has_the_derivatives_that_differences_give(name):
    m = new_model()
    expression = m.x[2] * getattr(pyo, name)(m.x[0] * m.x[1] + (1.5 if name == "acosh" else 0.2))
    function = compile_function("c", expression, column_or_value)
    assert function.columns.tolist() == [0, 1, 2]
    assert_matches_differences(function, pyomo_value(m, expression), POINT)


@pytest.mark.parametrize(
    "build",
    [
        lambda m: m.x[3] ** 3 - m.x[1] ** -1.5 + m.x[0] ** m.p,
        lambda m: m.x[0] ** m.x[1] + 2 ** m.x[2] + m.p ** (m.x[3] * m.x[0]),
        lambda m: m.x[0] / m.x[1] + m.p / (m.x[2] + m.x[0]) - m.x[3] / m.p,
        lambda m: m.shared * pyo.sin(m.shared) - m.shared,
        lambda m: m.x[1] * m.x[1] * -m.x[1],
        lambda m: m.x[0] ** (m.p - 0.5) * m.x[1] ** (m.p - 1.5) * abs(-m.p) * m.x[2],
        lambda m: pyo.Expr_if(m.p >= 1, m.x[0] ** 3, m.x[1]),
        lambda m: sum(pyo.cos(k * m.x[k % 4] + m.x[(k + 1) % 3]) / k for k in range(1, 30)),
        lambda m: 2 * m.x[1] + 1,
        lambda m: m.x[2],
    ],
)
def test_powers_quotients_and_named_expressions_have_the_derivatives_that_differences_give(build):
    m = new_model()
    expression = build(m)
    function = compile_function("c", expression, column_or_value)
    assert_matches_differences(function, pyomo_value(m, expression), POINT, step=5e-5)


def test_params_and_fixed_variables_are_read_when_compiling():
    m = new_model()
    m.x[1].fix(-2.0)
    function = compile_function("c", m.p * abs(m.x[1]) * pyo.exp(m.x[0]), column_or_value)
    m.p, m.x[1].value = 100, 100
    assert function.columns.tolist() == [0]
    assert function.value(POINT) == pytest.approx(3 * np.exp(0.3))


def test_an_expression_of_constants_has_no_columns():
    m = new_model()
    m.x[0].fix(0.0)
    function = compile_function("c", pyo.exp(m.x[0]) + m.p, column_or_value)
    assert function.value(POINT) == 2.5
    assert (function.gradient(POINT).shape, function.hessian(POINT).shape) == ((0,), (0, 0))


def term_problem(loss, matrix):
    term = Term(loss, Matrix.from_sparse(matrix), np.full(len(matrix), 0.1), np.full(len(matrix), 0.5))
    quadratic, free = sp.csr_array(np.diag([0, 2.0, 0, 0])), np.full(4, np.inf)
    return Problem(1.0, np.array([0, 0, 3.0, 0]), quadratic, (term,), (), -free, free)


def test_a_term_inside_a_function_follows_the_chain_rule():
    m, matrix = new_model(), np.array([[0, 1.0, 0, -1], [0, 2, 0, 0.5]])
    m.proxy = pyo.Var()
    term = term_problem(SmoothLoss(np.exp, np.exp, np.exp), matrix)
    expression = pyo.log(m.proxy) * m.x[0] + m.proxy * m.x[1]
    function = compile_function("c", expression, lambda var: term if var is m.proxy else var.index())

    def reference(x):
        inner = 1 + 3 * x[2] + x[1] ** 2 + np.exp(matrix @ x[:4] + 0.1).sum() / 2
        return np.log(inner) * x[0] + inner * x[1]

    assert_matches_differences(function, reference, np.append(POINT, 9.0))


@pytest.mark.parametrize(
    ("build", "word"),
    [
        (lambda m: abs(m.x[0]), "abs"),
        (lambda m: pyo.floor(m.x[0]), "floor"),
        (lambda m: pyo.ceil(m.x[0]), "ceil"),
        (lambda m: pyo.Expr_if(m.x[0] >= 0, m.x[1], 0), "Expr_if"),
        (lambda m: MaxExpression((m.x[0], 0)), "max"),
        (lambda m: MinExpression((m.x[0], 0)), "min"),
        (lambda m: m.outside(m.x[0]), "external function 'outside'"),
        (lambda m: m.x[0] / (m.p - 1.5), "finite"),
        (lambda m: (-m.p) ** m.x[0], "positive"),
    ],
)
def test_an_expression_without_derivatives_is_refused_by_name(build, word):
    m = new_model()
    m.outside = pyo.ExternalFunction(lambda a: a)
    with pytest.raises(ModelError, match=f"'cap' has .*{word}"):
        compile_function("cap", pyo.exp(build(m)), column_or_value)


def test_the_value_is_nan_outside_the_domain_and_nothing_warns():
    m = new_model()
    function = compile_function("c", pyo.log(m.x[0]) + pyo.sqrt(m.x[1]), column_or_value)
    assert np.isnan([function.value(-POINT), function.value(0 * POINT)]).all()
    assert not np.isfinite(function.gradient(0 * POINT)).any()


def test_the_hessian_stores_the_same_entries_where_they_vanish():
    m = new_model()
    function = compile_function("c", m.x[0] * m.x[1] ** 3 + m.x[2], column_or_value)
    stored = sp.coo_array(function.hessian(np.zeros(4)))
    assert sorted(zip(stored.row, stored.col, strict=True)) == [(0, 1), (1, 0), (1, 1)]
    assert not stored.data.any()


def test_a_long_sum_of_small_pieces_has_a_diagonal_hessian():
    m, x = new_model(5000), np.linspace(-1, 1, 5000)
    function = compile_function("c", sum((v - 1) ** 4 for v in m.x.values()), column_or_value)
    hessian = function.hessian(x)
    assert hessian.nnz == 5000
    assert hessian.diagonal() == pytest.approx(12 * (x - 1) ** 2)


def test_nesting_deeper_than_the_recursion_limit_is_read():
    m = new_model()
    expression = m.x[0]
    for _ in range(1500):
        expression = pyo.sin(expression)
    function = compile_function("c", expression, column_or_value)
    m.x[0].value = POINT[0]
    assert function.gradient(POINT) == pytest.approx([differentiate(expression, wrt=m.x[0])])


def test_threads_share_one_function():
    m = new_model()
    function = compile_function("c", pyo.exp(m.x[0]) * m.x[1], column_or_value)
    points = np.random.default_rng(0).normal(size=(200, 4))
    with ThreadPoolExecutor(4) as pool:
        slopes = np.array(list(pool.map(function.gradient, points)))
    assert slopes[:, 0] == pytest.approx(np.exp(points[:, 0]) * points[:, 1])
