from collections import Counter

import pytest

from pu_models.certificate import optimality
from pu_models.problem import DenseData


@pytest.fixture
def rows_read(monkeypatch):
    """How many rows of dense data the backend has read: a measure of work that no clock disturbs."""
    counts = Counter()

    def count(method, kind):
        original = getattr(DenseData, method)

        def counted(self, *arguments):
            counts[kind] += self.shape[0]
            return original(self, *arguments)

        monkeypatch.setattr(DenseData, method, counted)

    def uncounted(function):
        def call(*arguments):
            before, found = counts.copy(), function(*arguments)
            counts.clear()
            counts.update(before)
            return found

        return call

    for name in ("Verdict", "best_bound", "gain_from_violations"):
        monkeypatch.setattr(optimality, name, uncounted(getattr(optimality, name)))
    count("matvec", "vector")
    count("_rmatvec", "vector")
    count("_gram", "gram")
    return counts
