"""What the builders take, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import pu_models as pm
from tests.reference import state

BITS = np.random.default_rng(0).integers(0, 2, size=(20, 3)).astype(float)
Y = np.resize([1.0, -1, -1], 20)
PU = {"phi_p": BITS[:5], "phi_u": BITS, "prior": 0.4, "lam": 0.1}
GOOD = {
    pm.pu_double_hinge: PU,
    pm.pu_logistic: PU,
    pm.pu_squared: PU,
    pm.weighted_ramp: {"phi": BITS, "y": Y, "lam": 0.1},
    pm.ramp_step: {"phi": BITS, "y": Y, "a": 0, "lam": 0.1},
    pm.psvm_dual: {"K": BITS, "y": Y, "C": 1},
    pm.psvm_selection_dual: {"K": BITS, "y": Y, "epsilon": 1},
    pm.psvm_selection_primal: {"X": BITS, "Z": BITS[:3], "y": Y, "epsilon": 1, "C": 1},
    pm.warm_start_svm: {"X": BITS, "y": Y, "w0": np.ones(3), "lam": 1},
    pm.quadratic_program: {"P": np.eye(3), "q": np.ones(3), "A": BITS, "lower": -1},
}
MORE = {
    pm.gaussian_basis: {"X": BITS, "centers": BITS[:2], "gamma": 1},
    pm.psvm_normalize: {"K": BITS, "y": Y},
}
KINDS = {
    "integer": lambda a: a.astype(np.int8),
    "boolean": lambda a: a.astype(bool),
    "float32": lambda a: a.astype(np.float32),
    "list": np.ndarray.tolist,
    "DataFrame": lambda a: pd.DataFrame(a).astype({0: int, 1: bool, 2: "Float64"}),
    "sparse": lambda a: sp.csc_matrix(a.astype(np.int8)),
    "sparse array": sp.csr_array,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
}


def with_entry(array, value):
    array = np.array(array, dtype=float)
    array.flat[-1] = value
    return array


def matrices_as(convert, arguments):
    return {name: convert(value) if np.ndim(value) == 2 else value for name, value in arguments.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_matrix_gives_the_float64_answer(kind):
    for build, arguments in GOOD.items():
        found = pm.solve(build(**matrices_as(KINDS[kind], arguments))).objective
        assert found == pytest.approx(pm.solve(build(**arguments)).objective, abs=1e-7), build
    basis = pm.gaussian_basis(**matrices_as(KINDS[kind], MORE[pm.gaussian_basis]))
    np.testing.assert_allclose(basis, np.exp(-((BITS[:, None] - BITS[:2]) ** 2).sum(axis=2)))
    np.testing.assert_allclose(pm.psvm_normalize(KINDS[kind](BITS), Y).K, (BITS - BITS.mean(0)) / BITS.std(0))


@pytest.mark.parametrize(("build", "name"), [(b, name) for b, good in (GOOD | MORE).items() for name in good])
def test_nan_infinity_emptiness_and_text_are_refused_by_name(build, name):
    good = (GOOD | MORE)[build]
    spoiled = [with_entry(good[name], np.nan), with_entry(good[name], np.inf), "text"]
    if np.ndim(good[name]) == 2:
        spoiled += [sp.csr_array(spoiled[0]), [], np.zeros((3, 0)), good[name] * 1j, [[1, 2], [3]]]
    for value in spoiled:
        with pytest.raises(pm.ModelError, match=rf"\b{name}\b"):
            build(**good | {name: value})


@pytest.mark.parametrize(
    ("build", "change", "message"),
    [
        (pm.pu_squared, {"prior": 0}, "prior is 0"),
        (pm.pu_squared, {"prior": 1}, "prior is 1"),
        (pm.pu_squared, {"lam": -1}, "lam is -1"),
        (pm.pu_squared, {"phi_u": BITS[:, :2]}, "phi_u has 2 columns, but phi_p has 3"),
        (pm.pu_squared, {"weights_u": np.ones(3)}, "weights_u has 3 .* 20 rows in phi_u"),
        (pm.pu_squared, {"weights_p": 0}, "weights_p is zero"),
        (pm.weighted_ramp, {"y": (Y + 1) / 2}, r"y\[1\] is 0"),
        (pm.weighted_ramp, {"y": Y[1:]}, "y has 19 .* 20 rows in phi"),
        (pm.weighted_ramp, {"weights": Y}, "weights .* negative"),
        (pm.ramp_step, {"a": 0.5}, "a has a value outside"),
        (pm.psvm_dual, {"C": 0}, "C is 0"),
        (pm.psvm_selection_dual, {"epsilon": -1}, "epsilon is -1"),
        (pm.psvm_selection_primal, {"Z": BITS}, "Z has 20 rows, but X has 3"),
        (pm.warm_start_svm, {"scale": [1, 0, 1]}, "scale has the value 0"),
        (pm.warm_start_svm, {"w0": [1, 2]}, "w0 has 2 .* 3 columns in X"),
        (pm.warm_start_svm, {"loss": "hinged"}, "loss is 'hinged'"),
        (pm.quadratic_program, {"A": None}, "A is missing"),
        (pm.quadratic_program, {"A": BITS[:, :2]}, "A has 2 columns, but P has 3"),
        (pm.psvm_normalize, {"K": np.ones((20, 2))}, "constant"),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(build, change, message):
    with pytest.raises(pm.ModelError, match=message):
        build(**(GOOD | MORE)[build] | change)


@pytest.mark.parametrize(
    ("build", "name", "value"),
    [
        (pm.pu_logistic, "lam", -1),
        (pm.pu_logistic, "lam", np.nan),
        (pm.pu_logistic, "prior", 1.5),
        (pm.psvm_selection_primal, "C", 0),
        (pm.psvm_selection_primal, "epsilon", -1),
    ],
)
def test_a_param_refuses_a_bad_value_later_too(build, name, value):
    model = build(**GOOD[build]).clone()
    before = state(model)
    with pytest.raises(pm.ModelError, match=name):
        setattr(model, name, value)
    assert state(model) == before


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (pm.losses.hinge, "not linear.*-1.5 at z = 2"),
        (pm.PiecewiseLinear([0, -0.5, -1, -2], [0, 0.5, 0, -1e5]), "not linear.*z = 200000"),
        (
            pm.SmoothLoss(lambda z: np.exp(-z), lambda z: -np.exp(-z), lambda z: np.exp(-z)),
            "not linear.*z = 2",
        ),
        (pm.SmoothLoss(lambda z: 1 - np.tanh(z), lambda z: np.tanh(z) ** 2 - 1, np.abs), "not convex.*z = -"),
        (pm.QuadraticLoss(1, 1, 0), "2 at z = 1"),
    ],
)
def test_a_loss_without_a_convex_pu_model_is_refused_with_a_witness(loss, message):
    with pytest.raises(pm.ModelError, match=message):
        pm.pu_model(loss, **PU)


def test_what_would_not_fit_in_memory_is_refused_with_its_size():
    with pytest.raises(pm.ModelError, match=r"needs 8,000\.0 GB"):
        pm.gaussian_basis(np.zeros((10**6, 1)), np.zeros((10**6, 1)), 1)


def test_frames_with_their_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 1.0]})
    with pytest.raises(pm.ModelError, match="phi_u has the columns of phi_p in another order"):
        pm.pu_squared(frame, frame[["b", "a"]], prior=0.4, lam=1)
