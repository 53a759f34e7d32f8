import pytest

import pu_models as pm
from pu_models.solving import registry


@pytest.fixture
def plugin(monkeypatch):
    """Registers, for one test, a backend with the given ``solve`` and members, and returns its name."""
    monkeypatch.setattr(registry, "_registered", {})

    def register(solve, name="mock", **members):
        pm.register_solver(name, type("Mock", (pm.Backend,), {"solve": staticmethod(solve), **members}))
        return name

    return register
