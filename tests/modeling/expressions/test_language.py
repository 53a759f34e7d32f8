"""Each function of the language against NumPy and SciPy: on the arrays, written out, copied and compiled."""

import io
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from scipy import special

import pu_models as pm
from tests.compiled import compiled

RNG = np.random.default_rng(0)
X, B, C = RNG.normal(size=(14, 4)), RNG.normal(size=(3, 2)), RNG.normal(size=(14, 3))
CLASSES, ROWS = RNG.integers(0, 3, 14), np.arange(14)
POINT = SimpleNamespace(
    W=RNG.normal(size=(4, 3)), u=RNG.normal(size=4), b=RNG.normal(size=3), t=0.7, p=2.5, Y=C**2, q=X[0] ** 2
)
NUMPY = SimpleNamespace(
    pos=lambda v: np.maximum(v, 0),
    huber=lambda v, delta=1: special.huber(delta, v),
    softplus=lambda v: np.logaddexp(0, v),
    exp=np.exp,
    log=np.log,
    entropy=special.entr,
    logsumexp=special.logsumexp,
    norm=lambda v, p=None, axis=None: np.linalg.norm(v, p, axis),
    sum_largest=lambda v, k: np.sort(np.ravel(v))[-k:].sum(),
    maximum=lambda *vs: np.max(np.broadcast_arrays(*vs), axis=0),
    minimum=lambda *vs: np.min(np.broadcast_arrays(*vs), axis=0),
    concatenate=np.concatenate,
    diff=np.diff,
    sum_squares=lambda v, weights=1: np.sum(weights * v**2),
    sum_loss=lambda loss, v, weights=1: np.sum(weights * loss.value(v)),
    total=lambda v, weights=1: np.sum(weights * v),
    quad_form=lambda P, v: v @ P @ v,
)

# All are convex. ``f`` is pu_models or its twin above, and ``a`` holds the expressions or their values.
EXPRESSIONS = {
    "scores": lambda f, a: X @ a.W + a.b,
    "short scores": lambda f, a: X[:2] @ a.W - a.t,
    "sparse scores": lambda f, a: sp.csr_array(X) @ (a.W - 1),
    "right product": lambda f, a: (X @ a.W + a.b) @ B,
    "sparse right product": lambda f, a: a.W @ sp.csr_array(B),
    "product of products": lambda f, a: C.T @ (X @ a.W),
    "matrix by vector": lambda f, a: a.W @ B[:, 0] + B[:, 1] @ a.W.T,
    "transpose": lambda f, a: (X @ a.W).T * C.T,
    "column and row": lambda f, a: a.u[:, None] - 2 * a.b,
    "slices": lambda f, a: (X @ a.W)[::-3, 1:] + a.W[2, :2] + a.W[-1, 0],
    "own class": lambda f, a: X @ a.W - (X @ a.W)[ROWS, CLASSES][:, None],
    "mask": lambda f, a: (X @ a.W)[C > 0],
    "sums": lambda f, a: (C * (X @ a.W)).sum(axis=1) + (X @ a.W + 1).mean(),
    "centred": lambda f, a: a.W - a.W.mean(axis=0) - a.W.sum(axis=-1, keepdims=True),
    "reshaped": lambda f, a: a.W.reshape(2, 6)[1] + a.W.ravel()[:6],
    "joined": lambda f, a: X.T[:2] @ f.concatenate([a.u, [1.0, 2, 3], a.b, a.p * a.u]),
    "joined sideways": lambda f, a: f.concatenate([X @ a.W, C], axis=1),
    "differences": lambda f, a: f.diff(a.W, 2, axis=0) + f.diff(a.u)[None],
    "NumPy's": lambda f, a: np.dot(X, np.flip(a.u))[:3] + np.diff(a.u) + np.mean(a.W, 0) + np.sum(a.b),
    "NumPy's stacks": lambda f, a: np.vstack([a.b, np.roll(a.b, 1)]) + np.hstack([a.t, a.u[:2]]),
    "NumPy's atoms": lambda f, a: np.maximum(np.abs(a.u), np.square(a.u)) + np.linalg.norm(a.W) + np.max(a.b),
    "array Params": lambda f, a: a.Y * (X @ a.W) - 2 * a.Y + (X @ a.q)[:, None],
    "Params in a product": lambda f, a: a.q @ a.u + a.u / a.q + a.t * a.q + a.W.T @ a.q @ np.ones(3),
    "Param weights": lambda f, a: f.sum_loss(pm.losses.hinge, X @ a.W, a.Y) + f.total(a.u, a.q),
    "Params under atoms": lambda f, a: f.norm(a.q) * abs(a.u) + f.exp(a.p) * a.t,
    "abs": lambda f, a: a.p * abs(X @ a.W - C),
    "square": lambda f, a: (X @ a.u - 1) ** 2,
    "scalars": lambda f, a: abs(a.t - 2) + (a.u[0] - a.t) ** 2 + f.pos(a.t) + f.huber(a.u.sum()),
    "huber": lambda f, a: f.huber(X @ a.u, 0.5) + f.pos(X @ a.u),
    "smooth": lambda f, a: f.softplus(a.W) + f.exp(a.b) - f.log(a.W + 9) - f.entropy(a.b + 9),
    "losses": lambda f, a: pm.losses.logistic(X @ a.u) + pm.losses.double_hinge(a.t),
    "maximum": lambda f, a: f.maximum(X @ a.W, a.b, 0.1) - f.minimum(a.t, C) + f.maximum(a.Y, a.b),
    "far floor": lambda f, a: f.maximum(a.u, -1e20) - f.minimum(a.t, 1e20),
    "max and min": lambda f, a: (X @ a.W).max(axis=0) - a.W.min(axis=0) + a.W.max(),
    "norms": lambda f, a: f.norm(a.W, axis=1) + f.norm(a.W, 1, axis=1) + f.norm(a.u, np.inf) + f.norm(a.W),
    "softmax": lambda f, a: f.logsumexp(X @ a.W + a.b, axis=1) - (a.Y * (X @ a.W)).sum(axis=1),
    "largest": lambda f, a: f.sum_largest(abs(X @ a.u), 3),
    "square of a norm": lambda f, a: f.norm(a.u) ** 2 + f.norm(f.pos(a.b) + 1),
    "square of a maximum": lambda f, a: f.maximum(a.u, a.t, 0) ** 2,
    "deep": lambda f, a: f.exp(f.logsumexp(f.maximum(abs(a.u), a.q * a.u)) - f.log(f.minimum(a.b + 9, 8))),
    "sums inside": lambda f, a: f.maximum(
        f.sum_squares(X @ a.u - 1, C[:, 0] ** 2), f.quad_form(X.T @ X, a.u)
    ),
    "quadratic loss inside": lambda f, a: f.pos(f.sum_loss(pm.losses.squared, X @ a.u, 3)),
    "quadratic form outside": lambda f, a: f.quad_form(np.diag([1.0, 0, 3]), abs(a.b)),
    "entries": lambda f, a: abs(a.u)[1] + 2 * f.exp(X @ a.u)[3:5].sum() + (a.p * a.u)[0],
    "nothing": lambda f, a: (X[:0] @ a.u).sum() + f.norm(a.u[[]]) + X[:, :0] @ a.u[:0] + f.pos(a.W[:0]).sum(),
}


def declared():
    """A model at the point, and its expressions. The Params get their values only afterwards."""
    m = pyo.ConcreteModel()
    m.W, m.u, m.b, m.t = pm.variables((4, 3)), pm.variables(4), pyo.Var(range(3)), pyo.Var()
    m.p, m.Y, m.q = pyo.Param(mutable=True, initialize=-1), pm.ArrayParam(C), pm.ArrayParam(X[1])
    for name in "Wub":
        m.component(name).set_values({i: getattr(POINT, name)[i] for i in m.component(name)})
    m.t = POINT.t
    a = SimpleNamespace(W=pm.matrix(m.W), u=pm.vector(m.u), b=pm.vector(m.b), t=m.t, p=m.p, Y=m.Y, q=m.q)
    return m, a


def at_the_point(problem):
    x = np.r_[POINT.W.ravel(), POINT.u, POINT.b, POINT.t]
    return problem.with_node_values(np.pad(x, (0, problem.n_variables - len(x))))


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_means_what_it_does_in_numpy(name):
    m, a = declared()
    v, expected = EXPRESSIONS[name](pm, a), EXPRESSIONS[name](NUMPY, POINT)
    assert getattr(v, "shape", ()) == np.shape(expected)
    weights = np.arange(1.0, np.size(expected) + 1).reshape(np.shape(expected))
    m.rows = pm.VectorConstraint(v <= 1) if np.ndim(expected) else pyo.Constraint(expr=v <= 1)
    m.objective = pm.Objective(expr=pm.total(v, weights))
    m.p, m.Y, m.q = POINT.p, POINT.Y, POINT.q

    for model in (m, m.clone(), pickle.loads(pickle.dumps(m))):
        problem = compiled(model, keep_unused=True)
        x, rows = at_the_point(problem), problem.rows[0]
        assert problem.convex
        np.testing.assert_allclose(rows.values(x) - rows.upper + 1, np.ravel(expected), atol=1e-10)
        assert [problem.objective(x), pyo.value(model.objective)] == pytest.approx(
            [np.sum(weights * expected)] * 2
        )
    written_out = [pyo.value(1 + row.body) - row.ub for row in m.rows.values()]
    np.testing.assert_allclose(written_out, np.ravel(expected), atol=1e-10)
    assert pyo.value(1 + m.objective.expr) == pytest.approx(1 + np.sum(weights * expected))
    m.pprint(io.StringIO())
    assert len(pm.describe(m)) < 1000

    dense, d = rows.matrix.to_sparse().toarray(), weights.ravel()
    np.testing.assert_allclose(rows.matrix.rmatvec(d), d @ dense, atol=1e-9)
    np.testing.assert_allclose(rows.matrix.gram(d).toarray(), (dense.T * d) @ dense, atol=1e-8)
    np.testing.assert_allclose(rows.matrix.gram().toarray(), dense.T @ dense, atol=1e-9)
    np.testing.assert_allclose(rows.matrix.gram_diagonal(d), d @ dense**2, atol=1e-8)
    np.testing.assert_allclose(rows.matrix.abs_matvec(x), np.abs(dense) @ x, atol=1e-9)


def test_on_numbers_the_functions_give_numbers():
    for name in ("pos", "huber", "softplus", "exp", "log", "entropy", "logsumexp", "norm", "diff"):
        np.testing.assert_allclose(getattr(pm, name)(POINT.Y), getattr(NUMPY, name)(POINT.Y))
    assert pm.maximum([1, 5], 2).tolist() == [2, 5]
    assert (pm.minimum(1, 2), pm.norm([3, -4], 1), pm.sum_largest([1, 5, 3], 1.5)) == (1, 7, 6.5)


def test_a_product_with_a_matrix_of_variables_keeps_the_users_array():
    m, a = declared()
    m.objective = pm.Objective(expr=pm.logsumexp(X @ a.W + a.b, axis=1).sum())
    problem = compiled(m)
    (term,) = problem.terms
    assert (term.width, problem.nodes) == (3, ())
    assert np.shares_memory(term.matrix.blocks[0].data.factor.array, X)


def test_values_and_multipliers_have_the_declared_shape():
    m, a = declared()
    m.plain = pyo.Var(range(2), range(2), bounds=(1, 1))
    m.cap = pm.VectorConstraint(a.W <= 0)
    m.objective = pm.Objective(expr=pm.sum_squares(a.W - X[:3].T) + pm.matrix(m.plain).sum())
    m.cap[1, 2].deactivate()
    result, expected = pm.solve(m), np.minimum(X[:3].T, 0)
    expected[1, 2] = X[2, 1]
    m.Y.set_value(2 * C)
    assert result.value(m.W) == pytest.approx(expected, abs=1e-6)
    assert result.dual(m.cap) == pytest.approx(2 * (expected - X[:3].T), abs=1e-6)
    assert (result.value(m.plain).shape, result.value(pm.matrix(m.plain)).shape) == ((4,), (2, 2))
    assert (result.value(m.Y) == C).all()
    assert result.value(m.Y[1, 1]) == C[1, 1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a.W + a.u, r"\(4, 3\) and \(4,\)"),
        (lambda a: a.W * C, r"\(4, 3\) and \(14, 3\)"),
        (lambda a: C @ a.W, r"\(14, 3\) and \(4, 3\)"),
        (lambda a: a.W @ X, r"\(4, 3\) and \(14, 4\)"),
        (lambda a: a.u @ B[:, 0], r"\(4,\) and \(3,\)"),
        (lambda a: pm.maximum(a.u, a.b), r"\(4,\) and \(3,\)"),
        (lambda a: pm.concatenate([a.W, X]), r"\(4, 3\) and \(14, 4\)"),
        (lambda a: a.W.sum(axis=2), r"axis is 2.*\(4, 3\)"),
        (lambda a: a.W @ a.b, "not affine"),
        (lambda a: sp.csr_matrix(X) * a.u, "ambiguous"),
        (lambda a: a.b / a.u[:3], "division"),
        (lambda a: a.Y.set_value(X), r"\(14, 3\).*\(14, 4\)"),
        (lambda a: a.q.set_value([1, 2, np.nan, 4]), r"\[2\] is NaN"),
        (lambda a: pm.norm(a.W, 3), r"v\.ravel"),
        (lambda a: pm.norm(a.u, 0.5), "p ≥ 1"),
        (lambda a: pm.huber(a.u, 0), "delta"),
        (lambda a: pm.sum_largest(a.u, 5), "at most 4"),
        (lambda a: a.u[:0].mean(), "empty"),
        (lambda a: a.u[:0].max(), "empty"),
        (lambda a: pm.matrix(a.u), r"\(4,\)"),
        (lambda a: np.median(a.u), "np.median"),
        (lambda a: np.sin(a.u[0]), "np.sin"),
        (lambda a: np.multiply.reduce(a.u), "np.multiply.reduce"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    _, a = declared()
    with pytest.raises(pm.ModelError, match=message):
        mistake(a)


def test_numpy_does_not_take_a_vector_in_a_list_for_a_number():
    _m, a = declared()
    assert pyo.value(np.sum([a.u, a.u])) == pytest.approx(2 * POINT.u.sum())


NEED = {"oat": 2.0, "rye": 7.0, "corn": 30.0}
SORTED = pd.Series(NEED).sort_index()


@pytest.mark.parametrize(
    "use",
    [
        lambda m, x: x - SORTED,
        lambda m, x: -(SORTED - x),
        lambda m, x: x - m.need,
        lambda m, x: -(pm.vector(m.need) - x),
        lambda m, x: x - m.constant,
        lambda m, x: x - (m.zero + pm.vector(m.need)),
        lambda m, x: x - (m.zero + 1) * pm.vector(m.constant),
        lambda m, x: x - (pm.vector(m.need) + m.same) / 2,
        lambda m, x: 2 * x - pm.maximum(m.need, m.same) - pm.vector(SORTED),
        lambda m, x: x - m.array,
        lambda m, x: x - SORTED.to_frame(),
        lambda m, x: x / SORTED - 1,
        lambda m, x: x / m.need - 1,
        lambda m, x: x[::-1] - SORTED,
        lambda m, x: x - pd.Series(list(NEED.values())),
        lambda m, x: pd.DataFrame(np.eye(3), columns=SORTED.index) @ x - SORTED.to_numpy(),
        lambda m, x: pm.vector([x[0] - 2, x[1] - 7, SORTED @ x - 953]),
    ],
)
def test_labelled_data_is_matched_by_label(use):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(NEED))
    m.need = pyo.Param(sorted(NEED), initialize=NEED, mutable=True)
    m.constant = pyo.Param(sorted(NEED), initialize=NEED)
    m.same, m.zero = pyo.Param(list(NEED), initialize=NEED), pyo.Var(bounds=(0, 0))
    m.array = pm.ArrayParam(0 * SORTED)
    m.array.set_value(SORTED[::-1])
    m.objective = pm.Objective(expr=pm.sum_squares(use(m, pm.vector(m.x))))
    pm.solve(m)
    assert m.x.extract_values() == pytest.approx(NEED, abs=1e-5)


def test_a_variable_over_a_range_takes_a_series_by_position_and_a_param_by_index():
    m = pyo.ConcreteModel()
    m.x, m.p = pyo.Var(range(3), initialize=0), pyo.Param([2, 0, 1], initialize={0: 5, 1: 6, 2: 7})
    x = pm.vector(m.x)
    assert [pyo.value(entry) for entry in x + pd.Series([5, 6, 7], index=[2, 0, 1])] == [5, 6, 7]
    assert [pyo.value(entry) for entry in x + m.p] == [5, 6, 7]


def test_labels_of_a_matrix_and_labels_that_overlap_in_part():
    m = pyo.ConcreteModel()
    m.W = pyo.Var(
        ["a", "b"], ["y", "z"], initialize={("a", "y"): 1, ("a", "z"): 2, ("b", "y"): 3, ("b", "z"): 4}
    )
    W, frame = pm.matrix(m.W), pd.DataFrame({"b": [1, 0], "a": [0, 10]})
    assert [pyo.value(entry) for entry in (frame @ W).ravel()] == [3, 4, 10, 20]
    assert pyo.value(pm.total(W, pd.DataFrame({"z": [0, 1], "y": [0, 0]}, index=["b", "a"]))) == 2
    assert pyo.value(pm.quad_form(pd.DataFrame({"b": [0, 1], "a": [0, 0]}, index=["a", "b"]), W[:, 0])) == 9
    with pytest.raises(pm.ModelError, match="only in part: it has no 'a'"):
        frame.rename(columns={"a": "c"}) @ W
