from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Hypothesis mixes in the literals of whichever of our modules happen to be imported, so a seed alone
# would give other inputs in each order of the tests.
providers.is_local_module_file = lambda path: False

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")
