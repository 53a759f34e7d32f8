"""The strategies reach the hard cases, judged here from the arrays and not from their own events."""

import numpy as np
import pytest
from hypothesis import given

from pu_models.verification import strategies
from pu_models.verification.search import event, search
from pu_models.verification.strategies import arrays


def hard_matrix_cases(matrix):
    rows, columns = matrix.shape
    lengths = np.linalg.norm(matrix, axis=0)
    return {
        "one row": rows == 1,
        "more columns than rows": columns > rows,
        "duplicate columns": rows > 1 and np.unique(matrix, axis=1).shape[1] < columns,
        "constant column": rows > 1 and (matrix == matrix[0]).all(axis=0).any(),
        "rank deficient": rows > 1 and np.linalg.matrix_rank(matrix) < min(rows, columns),
        "scale near 1e3": lengths.max() > 500,
        "scale near 1e-3": ((lengths > 0) & (lengths < 0.01)).any(),
    }


def fitted(data):
    return data.X @ np.linalg.lstsq(data.X, data.y)[0]


FAMILIES = {
    "pu": (
        strategies.pu_data(),
        lambda data: {
            **hard_matrix_cases(data.phi_u),
            "zero weight": 0 in data.weights_u,
            "prior near 0": data.prior < 0.02,
            "prior near 1": data.prior > 0.98,
        },
    ),
    "hinge": (
        strategies.hinge_data(),
        lambda data: {
            **hard_matrix_cases(data.phi),
            "zero weight": 0 in data.weights,
            "one class": len(set(data.y)) == 1,
        },
    ),
    "regression": (
        strategies.regression_data(),
        lambda data: {
            **hard_matrix_cases(data.X),
            "zero weight": 0 in data.weights,
            "constant target": len(data.y) > 1 and len(set(data.y)) == 1,
            "outlier": len(data.y) > 2 and abs(data.y[-1]) > 10 * np.abs(data.y[:-1]).max(),
            "exact fit": len(data.y) > 8 and data.y.any() and np.allclose(fitted(data), data.y, 1e-9, 0),
        },
    ),
    "multiclass": (
        strategies.multiclass_data(),
        lambda data: {
            **{case: met for case, met in hard_matrix_cases(data.X).items() if case != "one row"},
            "zero weight": 0 in data.weights,
            "class of one row": 1 in np.bincount(data.y),
        },
    ),
    "psvm": (strategies.psvm_data(), lambda data: hard_matrix_cases(data.K)),
    "warm start": (
        strategies.warm_start_data(),
        lambda data: {
            **hard_matrix_cases(data.X),
            "zero weight": 0 in data.weights,
            "point on a kink": np.isclose(data.y * (data.X @ data.w0), 1).any(),
        },
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_hard_case_is_reached_and_recorded(family):
    strategy, cases = FAMILIES[family]
    seen, events = [], set()
    for seed in range(8):
        check = search(family, "", strategy, lambda data: seen.append(cases(data)), examples=50, seed=seed)
        assert check.outcome == "passed", check.message
        events.update(check.events)
        lacking = [case for case in seen[0] if case not in events or not any(each[case] for each in seen)]
        if not lacking:
            break
    assert not lacking


def test_points_put_scores_on_the_kinks():
    phi = np.array([[0.3, 700.0], [-0.1, 20.0]])

    def record(point):
        event("seen on a kink", np.isclose(np.abs(phi @ point[0] + point[1]), 1).any())

    events = search("points", "", arrays.points(phi), record, examples=100).events
    assert events["seen on a kink"] >= events["point on a kink"] > 10


@given(strategies.pu_data(max_rows=3, max_columns=2))
def test_the_limits_on_size_hold(data):
    assert max(len(data.phi_p), len(data.phi_u)) <= 3
    assert data.phi_u.shape[1] <= 2


@given(strategies.warm_start_data())
def test_printed_data_can_be_pasted_back_without_loss(data):
    pasted = eval(repr(data), {"WarmStartData": strategies.WarmStartData, "array": np.array})
    for name, value in vars(data).items():
        np.testing.assert_array_equal(getattr(pasted, name), value)
