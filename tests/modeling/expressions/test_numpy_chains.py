"""Random chains of NumPy's calls give on expressions what they give on numbers, or a `ModelError`."""

from contextlib import suppress

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.compiled import compiled

DTYPES = (np.uint8, np.uint32, np.int8, np.int64, np.float32, np.float64, bool)


class Draws:
    """Arguments for an array of some shape. Now and then they do not fit it."""

    def __init__(self, seed, shape):
        self.rng, self.shape = np.random.default_rng(seed), shape

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def axis(self):
        return int(self.rng.integers(-len(self.shape), len(self.shape) + (self.rng.random() < 0.1) or 1))

    def axes(self):
        some = tuple(self.rng.permutation(len(self.shape))[:2].tolist())
        return self.one(None, self.axis(), some)

    def numbers(self, *shape):
        return self.rng.integers(0, 4, shape).astype(self.one(*DTYPES))[()]

    def like(self):
        return self.numbers(*(self.one(1, n, n) for n in self.shape[self.rng.integers(2) :]))

    def key(self):
        def part(n):
            cut = slice(self.one(None, 1, -2), self.one(None, -1), self.one(None, -1, 2))
            return self.one(
                cut, cut, -1, None, ..., self.rng.integers(0, n or 1, 2), self.rng.random(n) < 0.6
            )

        return tuple(part(n) for n in self.shape[: self.rng.integers(1, 4)])

    def last(self):
        return (1, *self.shape)[-1]


LINEAR = [
    lambda v, d: v[d.key()] if np.ndim(v) else v,
    lambda v, d: v - d.like(),
    lambda v, d: d.like() - v,
    lambda v, d: -(v * d.numbers()) - d.numbers(),
    lambda v, d: d.like() * v / d.one(2, np.uint8(3)),
    lambda v, d: v @ d.numbers(*d.one((), (2,))[:1], d.last(), 3) if np.ndim(v) else v,
    lambda v, d: d.numbers(2, (1, *d.shape)[-min(len(d.shape), 2)]) @ v if np.ndim(v) else v,
    lambda v, d: np.dot(v, d.numbers(*d.one((), (d.last(),), (2, d.last(), 2)))),
    lambda v, d: np.inner(d.numbers(2, d.last()), v),
    lambda v, d: np.tensordot(v, d.numbers(d.last(), 2), d.one(0, 1, ([-1], [0]))),
    lambda v, d: np.vdot(v, d.numbers(*d.shape)),
    lambda v, d: np.outer(d.numbers(2), v),
    lambda v, d: np.kron(*[v, d.numbers(2, 1)][:: d.one(1, -1)]),
    lambda v, d: np.einsum(
        d.one("...i,ij->j...", "...i,ij", "ki,ij->k", "ii,ij", "...b,bA"), v, d.numbers(d.last(), 2)
    ),
    lambda v, d: np.einsum(d.one("ij->ji", "ii", "ii->i", "i...->...", "kji"), v),
    lambda v, d: np.convolve(np.ravel(v), d.numbers(d.one(1, 2, 3, 8)), d.one("full", "same", "valid")),
    lambda v, d: d.one(np.sum, np.mean)(v, d.axes(), keepdims=d.one(True, False)),
    lambda v, d: np.sum(v, where=d.like() > 1),
    lambda v, d: np.average(v, d.one(None, -1), 1.0 + d.numbers(*d.one(d.shape, d.shape[-1:]))),
    lambda v, d: np.cumsum(v, d.one(None, d.axis())),
    lambda v, d: d.one(np.add.reduce, np.add.accumulate)(v, d.axis()),
    lambda v, d: np.subtract.outer(v, d.numbers(2)),
    lambda v, d: np.diff(v, d.one(1, 2), d.axis(), **d.one({}, {"prepend": 1}, {"append": v})),
    lambda v, d: np.trace(v, d.one(0, 1)),
    lambda v, d: d.one(np.diag, np.triu, np.tril, np.diagonal, np.rot90, np.diagflat)(v, d.one(0, 1, -1)),
    lambda v, d: np.reshape(v, d.one(-1, (2, -1), (-1, 1, 3)), order=d.one("C", "F")),
    lambda v, d: np.ravel(v, d.one("C", "F")),
    lambda v, d: d.one(np.swapaxes, np.moveaxis)(v, d.axis(), d.axis()),
    lambda v, d: np.transpose(v, d.one(None, d.rng.permutation(len(d.shape)))),
    lambda v, d: d.one(np.flip, np.squeeze)(v, d.axes()),
    lambda v, d: np.expand_dims(v, d.axis()),
    lambda v, d: d.one(np.roll, np.repeat, np.take, np.delete)(v, 1, d.one(None, d.axis())),
    lambda v, d: np.tile(v, d.one(2, (2, 1))),
    lambda v, d: np.array_split(v, 2, d.axis())[1],
    lambda v, d: np.pad(v, (1, 0), **d.one({}, {"mode": "edge"}, {"constant_values": 2})),
    lambda v, d: d.one(np.concatenate, np.stack)([v, d.numbers(*d.shape), 2 * v], d.axis()),
    lambda v, d: d.one(np.hstack, np.vstack, np.column_stack)([d.numbers(*d.shape), v]),
    lambda v, d: np.block([[v, d.numbers(*d.shape)], [-v, v]]),
    lambda v, d: np.append(v, d.numbers(2)),
    lambda v, d: np.where(d.like(), *[v, d.like()][:: d.one(1, -1)]),
]
CONVEX = [
    lambda v, d: np.linalg.norm(v, d.one(None, 1, 2, 3, np.inf, "fro", "nuc"), d.axes(), d.one(True, False)),
    lambda v, d: d.one(np.max, np.ptp, np.var, np.std)(v, d.axes(), keepdims=d.one(True, False)),
    lambda v, d: -np.min(v, d.axes()),
    lambda v, d: d.one(np.maximum, np.logaddexp, np.hypot)(v, d.like().astype(float)),
    lambda v, d: d.one(np.maximum, np.logaddexp).accumulate(v, d.axis()),
    lambda v, d: np.clip(v, d.one(0, -np.inf), None),
    lambda v, d: np.log1p(np.exp(v / 50)) + np.log(np.mean(np.exp(v / 50))),
    lambda v, d: d.one(np.square, np.abs, np.exp2)(v / 50) + v * v,
    lambda v, d: abs(v) ** d.one(1.5, 3) + v**4,
]


def chain(seed):
    """A model, an expression in it, and its value by NumPy."""
    rng, m = np.random.default_rng(seed), pyo.ConcreteModel()
    expected = rng.normal(size=tuple(rng.integers(2, 4, rng.integers(1, 4))))
    m.x = pm.variables(expected.shape, initialize=expected)
    v, calls = pm.array(m.x), [*rng.choice(LINEAR, 4), *rng.choice(CONVEX, seed % 2)]
    for step, call in enumerate(calls):
        draws = (seed, step), np.shape(expected)
        try:
            with np.errstate(all="raise"):
                following = np.asarray(call(expected, Draws(*draws)), dtype=float)[()]
        except (ValueError, TypeError, IndexError, FloatingPointError, RuntimeWarning, ZeroDivisionError):
            with suppress(
                pm.ModelError, IndexError
            ):  # It may have a meaning here, as a scalar has in a join.
                call(v, Draws(*draws))
            continue
        if 0 < following.size < 200:
            try:
                result = call(v, Draws(*draws))
            except pm.ModelError as error:  # NumPy lets a scalar have the axis 0.
                if "the shape is ()" in str(error):
                    continue
                raise
            if isinstance(result, pm.Vector | type(pm.total(m.x))):
                v, expected = result, following
            elif hasattr(result, "is_expression_type"):  # Pyomo's own arithmetic has taken over.
                v, expected = pm.total(result), following
    return m, v, expected


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_a_chain_means_what_it_does_on_numbers(first):
    for seed in range(first, first + 50):
        m, v, expected = chain(seed)
        assert np.shape(v) == np.shape(expected), seed
        weights = np.random.default_rng(seed).uniform(1, 2, np.shape(expected))
        m.rows, m.objective = pm.VectorConstraint(pm.vector(v) <= 0), pm.Objective(expr=pm.total(v, weights))
        problem = compiled(m, keep_unused=True, auxiliary=False)
        x = np.array([entry.value for entry in m.x.values()])
        x, rows = problem.with_node_values(np.pad(x, (0, problem.n_variables - len(x)))), problem.rows[0]
        close, total = {"rel": 1e-6, "abs": 1e-6}, np.sum(weights * expected)
        assert rows.values(x) - rows.upper == pytest.approx(np.ravel(expected), **close), seed
        assert [problem.objective(x), pyo.value(m.objective)] == pytest.approx([total] * 2, **close), seed
        assert pyo.value(m.rows[0].body) == pytest.approx(np.ravel(expected)[0], **close), seed
        assert "x" in pm.describe(m, "latex")


@pytest.mark.parametrize(
    "call",
    [
        lambda v: np.sum(v, dtype=int),
        lambda v: v.sum(nonsense=1),
        lambda v: np.ravel(v.T, "K"),
        lambda v: np.add(v, 1, where=False),
        lambda v: np.where(v >= 0, v, 0),
        lambda v: v[v >= 0],
        lambda v: np.pad(v, 1, "mean"),
        lambda v: np.sort(v),
        lambda v: np.tanh(v[0, 0] + 1),
        lambda v: np.median(v.sum()),
        lambda v: v ** np.array([1, 2]),
    ],
)
def test_what_has_no_meaning_here_is_refused(call):
    with pytest.raises(pm.ModelError):
        call(pm.array(pm.variables((2, 2))))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64, np.int8])
def test_integers_beside_scalars_and_params_do_not_wrap_around(dtype):
    m, big = pyo.ConcreteModel(), dtype(100)
    m.x, m.p = pm.variables(3), pyo.Param(mutable=True, initialize=big)
    x, shifted = pm.vector(m.x), pm.vector(m.x).sum()
    shifted -= big
    residuals = [x[0] - m.p, m.x[1] * big * big - m.x[0] * big - (m.p - big), shifted]
    m.objective = pm.Objective(expr=pm.sum_squares(residuals))
    assert pm.solve(m).value(m.x) == pytest.approx([100, 1, -1], abs=1e-5)
