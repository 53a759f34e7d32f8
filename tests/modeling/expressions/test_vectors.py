"""Vector arithmetic, against the same arithmetic on NumPy arrays."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp

import pu_models as pm
from tests.compiled import compiled

RNG = np.random.default_rng(0)
A, B, c = RNG.normal(size=(5, 4)), RNG.normal(size=(3, 5)), RNG.normal(size=4)
U, V, T, P = RNG.normal(size=4), RNG.normal(size=4), 0.7, 2.5

# Each is applied both to Pyomo objects and to their values: vectors u and v, a variable t, a Param p.
EXPRESSIONS = {
    "sum": lambda u, v, t, p: 2 * u - v / 4 + c - 1,
    "array factor": lambda u, v, t, p: c * (1 - u) / (2 + c**2),
    "scalar variable": lambda u, v, t, p: t - u + (3 * t + 1),
    "Param": lambda u, v, t, p: p * (u + c) / (1 + p**2) - p,
    "Param times array": lambda u, v, t, p: u + p * c,
    "variable times array": lambda u, v, t, p: c * t + u,
    "dense product": lambda u, v, t, p: A @ u + t,
    "sparse product": lambda u, v, t, p: sp.csr_array(A) @ (u - c),
    "classic sparse product": lambda u, v, t, p: sp.coo_matrix(A) @ u,
    "list product": lambda u, v, t, p: A.tolist() @ u,
    "right product": lambda u, v, t, p: u @ A.T,
    "factored difference": lambda u, v, t, p: A[:, 0] * (A @ (u - v)),
    "product of a scaled vector": lambda u, v, t, p: A @ (c * u + p * v + t),
    "nested products": lambda u, v, t, p: B @ (A[:, 1] * (A @ u) - 1),
    "dense after sparse": lambda u, v, t, p: B @ (sp.csr_array(A) @ u),
    "sparse after dense": lambda u, v, t, p: sp.csr_array(B) @ (A @ u),
    "overlapping slices": lambda u, v, t, p: u[1:] - u[:-1],
    "reversed": lambda u, v, t, p: (A @ u + t)[::-2],
    "repeated rows": lambda u, v, t, p: (c * u)[[0, 0, 3]],
    "mask": lambda u, v, t, p: (u + v)[c > 0],
    "entry": lambda u, v, t, p: A @ u - u[-1],
    "inner product": lambda u, v, t, p: u - c @ v,
    "cancelling": lambda u, v, t, p: A @ u - A @ u + A @ v,
}


@pytest.fixture
def model():
    model = pyo.ConcreteModel()
    model.u = pyo.Var(range(4), initialize=dict(enumerate(U)))
    model.v = pyo.Var(list("abcd"), initialize=dict(zip("abcd", V, strict=True)))
    model.t, model.p = pyo.Var(initialize=T), pyo.Param(mutable=True, initialize=-1)
    return model


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_entries_and_compiled_matrix_agree_with_numpy(name, model):
    v = EXPRESSIONS[name](pm.vector(model.u), pm.vector(model.v), model.t, model.p)
    model.rows = pm.VectorConstraint(v <= 0)
    model.objective = pm.Objective(expr=pm.sum_squares(v) + model.t + pm.total(model.u) + pm.total(model.v))
    model.p = P
    expected, x = EXPRESSIONS[name](U, V, T, P), np.r_[U, V, T]

    np.testing.assert_allclose([pyo.value(entry) for entry in v], expected)
    problem = compiled(model)
    (rows,) = problem.rows
    np.testing.assert_allclose(rows.values(x) - rows.upper, expected)
    qp = problem.sparse()
    values = (
        pyo.value(model.objective),
        pyo.value(model.objective.expr),
        x @ (qp.P @ x / 2 + qp.q) + qp.constant,
    )
    np.testing.assert_allclose(values, expected @ expected + x.sum())

    matrix, dense, y = rows.matrix, qp.A.toarray(), np.arange(1.0, len(v) + 1)
    np.testing.assert_allclose(matrix.rmatvec(y), y @ dense, atol=1e-12)
    np.testing.assert_allclose(matrix.gram(y).toarray(), (dense.T * y) @ dense, atol=1e-12)
    np.testing.assert_allclose(matrix.gram_diagonal(y), y @ dense**2, atol=1e-12)
    np.testing.assert_allclose(matrix.abs_matvec(x), np.abs(dense) @ x, atol=1e-12)
    np.testing.assert_allclose(matrix.to_dense(), dense[:, matrix.columns], atol=1e-12)


def test_pandas_objects_are_constants(model):
    v = pd.Series(A[:, 0]) * pm.matmul(pd.DataFrame(A), model.u)
    np.testing.assert_allclose([pyo.value(entry) for entry in v], A[:, 0] * (A @ U))


def test_a_difference_keeps_one_block_and_the_users_array(model):
    model.objective = pm.Objective(expr=pm.sum_squares(A @ (pm.vector(model.u) - pm.vector(model.v))))
    (block,) = compiled(model).terms[0].matrix.blocks
    assert np.shares_memory(block.data.array, A)
    assert A.flags.writeable


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (lambda v: pm.total(v, c), c @ U),
        (lambda v: pm.sum_squares(v, 3), 3 * U @ U),
        (lambda v: pm.quad_form(A.T @ A, v + 1), np.sum((A @ (U + 1)) ** 2)),
        (lambda v: pm.sum_squares(np.vstack([A, A]) @ v - 1), 2 * np.sum((A @ U - 1) ** 2)),
        (lambda v: pm.sum_loss(pm.losses.logistic, 900 * v), np.logaddexp(0, -900 * U).sum()),
        (lambda v: pm.sum_loss(pm.losses.squared, v, c**2), c**2 @ (U - 1) ** 2 / 4),
        (
            lambda v: pm.sum_loss(pm.PiecewiseLinear([2, 0, -1, 0], [0, 0.3, 0, -1]), v),
            np.max([2 * U, -U, 0 * U + 0.3], 0).sum(),
        ),
    ],
)
def test_a_term_equals_its_expansion(term, expected, model):
    expression = term(pm.vector(model.u))
    assert pyo.value(expression) == pytest.approx(expected)
    assert pyo.value(expression.expr) == pytest.approx(expected)


def test_in_place_operators_and_values_do_not_expand_a_term(model):
    opaque = pm.SmoothLoss(np.exp, np.exp, np.exp, expression=lambda z: 1 / 0)  # An expansion would raise.
    term = pm.sum_loss(opaque, model.u)
    term *= 2
    model.objective = pm.Objective(expr=pm.sum_loss(opaque, model.u))
    model.objective.expr += term
    assert pyo.value(model.objective) == pytest.approx(3 * np.exp(U).sum())
    with pytest.raises(ZeroDivisionError):
        str(model.objective.expr)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, u: u * u[::-1], "not affine"),
        (lambda m, u: m.t * u, "not affine"),
        (lambda m, u: u**m.p, "exponent.*Pass a number"),
        (lambda m, u: u + u[1:], "length 4.*length 3"),
        (lambda m, u: u + np.ones(3), "3 entries.*4 entries"),
        (lambda m, u: u / np.arange(4), "zero"),
        (lambda m, u: u * np.nan, "NaN"),
        (lambda m, u: B @ u, "5 columns.*length 4"),
        (lambda m, u: np.where(A > 1, np.inf, A) @ u, r"\[\d, \d\] is infinite"),
        (lambda m, u: 0 <= u <= 1, "lower, v, upper"),
        (lambda m, u: u < 1, "strict"),
        (lambda m, u: pm.VectorConstraint(m.t <= 1), "pyo.Constraint"),
        (lambda m, u: pm.VectorConstraint((m.t, u, 1)), "lower side"),
        (lambda m, u: pm.total(u, m.t * c), "not affine"),
        (lambda m, u: pm.quad_form(A, u), "4×4"),
        (lambda m, u: pm.vector("text"), "not a vector"),
        (lambda m, u: pm.sum_loss(np.exp, u), "pm.losses"),
        (lambda m, u: pm.sum_loss(pm.SmoothLoss(np.sin, np.cos, np.sin), u), "not convex.*z = "),
        (lambda m, u: pm.sum_loss(pm.SmoothLoss(np.square, np.positive, np.ones_like), u), "derivative"),
    ],
)
def test_a_mistake_is_named(mistake, message, model):
    with pytest.raises(pm.ModelError, match=message):
        mistake(model, pm.vector(model.u))


@pytest.mark.parametrize("number", [np.array(200, np.uint8), np.float16(300), np.float32(1e30)])
def test_a_narrow_number_beside_a_scalar_keeps_its_value(number):
    m = pyo.ConcreteModel()
    m.x = pm.variables(1, initialize=1)
    for scalar in (m.x[0], pm.array(m.x)[0]):
        assert pyo.value(scalar - number) == 1 - float(number)
        assert pyo.value(scalar * number * number) == float(number) ** 2


def test_a_scalar_has_the_methods_of_numpy():
    m = pyo.ConcreteModel()
    m.x = pm.variables(2, initialize=[1, 2])
    x = pm.array(m.x)
    assert pyo.value(x.sum().T.mean().reshape(1)[0]) == 3
    assert pyo.value(np.exp(np.array([x[0], x[1]])).sum()) == pytest.approx(np.e + np.e**2)
