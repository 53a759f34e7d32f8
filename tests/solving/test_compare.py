"""One model on several backends."""

import pyomo.environ as pyo
import pytest

import pu_models as pm


@pytest.fixture
def model():
    return pm.quadratic_program([[2]], [-4], A=[[1]], upper=[1])


def test_each_able_backend_has_a_row_and_the_model_stays_as_it_was(model, plugin):
    plugin(lambda problem, options: 1 / 0, "faulty")
    results = pm.compare(model)
    assert set(results) == set(pm.available_solvers()) - {"lbfgs"}
    assert {name for name in results if results[name].status != "optimal"} == {"faulty"}
    assert results["highs"].value(model.x) == pytest.approx([1])
    assert model.x[0].value is None
    assert "constraints" in results.refused["lbfgs"]
    rows = [line.split()[:3] for line in str(results).splitlines()]
    assert ["numpy", "optimal", "-3"] in rows
    assert ["faulty", "failed", "nan"] in rows


def test_solvers_may_be_named_or_be_objects_and_a_wrong_name_is_an_error(model):
    solvers = ["numpy", pyo.SolverFactory("highs"), pyo.SolverFactory("highs")]
    assert list(pm.compare(model, solvers)) == ["numpy", "pyomo:highs", "pyomo:highs (3)"]
    assert list(pm.compare(model, "highs")) == ["highs"]
    with pytest.raises(pm.BackendError, match="Did you mean 'highs'"):
        pm.compare(model, ["numpy", "higs"])
