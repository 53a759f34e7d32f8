import numpy as np

from pu_models.problem.operators.data import DenseData


def test_a_gram_matrix_is_computed_again_only_for_other_weights(monkeypatch):
    random, calls, compute = np.random.default_rng(0), [], DenseData._gram
    A, d = random.normal(size=(30, 4)), random.random(30)
    monkeypatch.setattr(DenseData, "_gram", lambda self, d: calls.append(d) or compute(self, d))
    data = DenseData(A)
    for change in (0, 0, 1):
        d[0] += change
        gram = data.gram(d)
        np.testing.assert_allclose(gram, (A.T * d) @ A)
        gram[:] = 0  # The caller owns it.
    assert len(calls) == 2
