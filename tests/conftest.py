import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import pu_models as pm
from pu_models.backend import registry

# Hypothesis mixes in the literals of whichever of our modules happen to be imported, so a seed alone
# would give other inputs in each order of the tests.
providers.is_local_module_file = lambda path: False

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


@pytest.fixture
def plugin(monkeypatch):
    """Registers, for one test, a backend with the given ``solve`` and members, and returns its name."""
    monkeypatch.setattr(registry, "_registered", {})

    def register(solve, name="mock", **members):
        pm.register_solver(name, type("Mock", (pm.Backend,), {"solve": staticmethod(solve), **members}))
        return name

    return register
