"""Each thing that ``pu_models/_pyomo.py`` assumes of Pyomo's internals, tested on Pyomo's own classes."""

import subprocess
import sys

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from pyomo.core.base.constraint import ConstraintData
from pyomo.core.base.param import ParamData
from pyomo.core.base.var import VarData
from pyomo.core.staleflag import StaleFlagManager


@pytest.fixture
def m():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(3), dense=False, bounds=(0, 1))
    return model


def slots(kind):
    return {name for base in kind.__mro__ for name in getattr(base, "__slots__", ())} - {"__weakref__"}


def test_we_fill_every_slot_of_the_entries_that_we_make():
    own = {"_component", "_index"}
    assert slots(VarData) == own | {"_value", "_lb", "_ub", "_domain", "_fixed", "_stale"}
    assert slots(ParamData) == own | {"_value"}
    assert slots(ConstraintData) == own | {"_active", "_expr"}


def test_entries_live_in_a_dict_and_a_missing_one_is_validated_and_then_made(m, monkeypatch):
    monkeypatch.setattr(m.x, "_validate_index", lambda index: 2)
    assert m.x._data == {}
    assert m.x["any"] is m.x._data[2]
    monkeypatch.setattr(m.x, "_getitem_when_not_present", lambda index: "made")
    m.x._data.clear()
    assert m.x[0] == "made"


def test_a_value_is_fresh_if_it_has_the_present_flag(m):
    m.x[0]._value, m.x[0]._stale = 1.0, StaleFlagManager.get_flag(0)
    assert (m.x[0].value, m.x[0].stale, m.x[1].stale) == (1, False, True)


def test_a_named_expression_keeps_its_operand_in_one_of_two_places(m):
    m.e = pyo.Expression(expr=m.x[0])
    assert (m.e._arg if hasattr(m.e, "_arg") else m.e._args_[0]) is m.x[0]


def test_a_node_applies_its_operation_to_numbers(m):
    assert (m.x[0] / m.x[1])._apply_operation([1, 4]) == 0.25


def test_a_clone_makes_its_objects_before_it_copies_their_state(m):
    assert callable(m.x._create_objects_for_deepcopy)
    assert callable(m.x.__deepcopy_state__)


def test_the_patches_leave_what_worked_as_it_was(m):
    m.x.set_values({0: 0.25, 1: 0.5, 2: 1})
    assert [pyo.value(each) for each in np.square(np.eye(3) @ m.x - 1)] == [0.5625, 0.25, 0]
    assert pyo.value(m.x[0] * np.float32(2) - np.int64(1)) == -0.5
    assert (sp.csr_array(np.eye(2)) @ np.ones(2) - sp.eye_array(2) * 2).tolist() == [[-1, 1], [1, -1]]


def test_importing_the_package_loads_neither_scipy_stats_nor_pandas():
    program = "import sys, pu_models; assert not {'scipy.stats', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], timeout=100).returncode == 0
