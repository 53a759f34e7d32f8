"""All that this package assumes of Pyomo beyond its public interface, and all its patches of other packages.

The classes are the bases of our components. Each makes Pyomo's objects only when someone asks for them.
``tests/test_pyomo_assumptions.py`` names each assumption, so that a new Pyomo fails there first.
"""

from __future__ import annotations

import gc
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, wraps
from importlib import import_module
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from pyomo.common.dependencies import DeferredImportCallbackFinder
from pyomo.core.base.component import Component
from pyomo.core.base.constraint import ConstraintData, IndexedConstraint
from pyomo.core.base.expression import ExpressionData, NamedExpressionData
from pyomo.core.base.param import IndexedParam, ParamData
from pyomo.core.base.var import IndexedVar, VarData
from pyomo.core.expr.ndarray import NumericNDArray
from pyomo.core.expr.numeric_expr import ExternalFunctionExpression
from pyomo.core.expr.numvalue import NumericValue
from pyomo.core.staleflag import StaleFlagManager


def _import_scipy() -> None:
    """Import SciPy unseen by Pyomo, which would load ``scipy.stats`` too and double our time of import."""
    finders = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in finders if not isinstance(finder, DeferredImportCallbackFinder)]
    try:
        import_module("scipy")
    finally:
        sys.meta_path[:] = finders


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many small objects are made. Pyomo's PauseGC raises when two threads leave it out of order."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def made(component: Any) -> dict[Any, Any]:
    """The entries of a component that exist as objects, by index."""
    return component._data  # type: ignore[no-any-return]


def operation(node: Any, values: Sequence[Any]) -> Any:
    """The value of a node of Pyomo's, given those of its operands."""
    return node._apply_operation(values)


def is_complementarity(constraint: Any) -> bool:
    """Whether the transformation ``mpec.nl`` has marked a constraint."""
    return getattr(constraint, "_complementarity", None) is not None


def own_bounds(variable: VarData) -> tuple[Any, Any]:
    """The bounds as they were given, without those of the domain."""
    return variable._lb, variable._ub


def starts_of_runs(variables: Iterable[VarData]) -> list[int]:
    """Where a variable is fixed, or has other bounds or another domain than the one before it."""
    starts = []
    lb = ub = domain = None
    for place, entry in enumerate(variables):
        if entry._lb is not lb or entry._ub is not ub or entry._domain is not domain or entry._fixed:
            lb, ub, domain = entry._lb, entry._ub, None if entry._fixed else entry._domain
            starts.append(place)
    return starts


def load_values(variables: Iterable[VarData], values: Iterable[float]) -> None:
    """Set the free variables as a solver does: unchecked and fresh. NaN is no value."""
    fresh = StaleFlagManager.get_flag(0)
    for variable, value in zip(variables, values, strict=True):
        if not variable._fixed:
            variable._value, variable._stale = (value, fresh) if value == value else (None, 0)


class LazyExpression(NamedExpressionData):
    """A named expression that calls `expansion` when someone first looks inside."""

    __slots__ = ("__dict__", "__weakref__")

    overwritten = False  # by a Pyomo transformation; it is then an ordinary named expression

    def expansion(self) -> Any:
        """The expression in Pyomo's own nodes."""
        raise NotImplementedError

    @property
    def args(self) -> tuple[Any]:
        if "_expansion" not in vars(self):
            self._expansion = self.expansion()
        return (self._expansion,)

    _args_ = args  # where Pyomo looks up to 6.10

    @property
    def _arg(self) -> Any:
        return self.args[0]

    def set_value(self, expr: Any) -> None:
        self._expansion, self.overwritten = expr, True

    def create_node_with_local_data(self, values: tuple[Any], classtype: Any = None) -> Any:
        return ExpressionData(values[0])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_expansion" or self.overwritten}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copy = memo[id(self)] = object.__new__(type(self))
        copy.__setstate__({name: deepcopy(value, memo) for name, value in self.__getstate__().items()})
        return copy

    # Pyomo's in-place operators would overwrite it.
    __iadd__ = NumericValue.__add__
    __itruediv__ = NumericValue.__truediv__
    __ipow__ = NumericValue.__pow__

    def __isub__(self, other: Any) -> Any:
        return self - other

    def __imul__(self, other: Any) -> Any:
        return self * other


class Call(ExternalFunctionExpression):
    """``function(*args)``. Pyomo can print, walk and evaluate it, and a writer gets ``function.refuse()``."""

    __slots__ = ()

    class _Opaque:
        def __init__(self, function: Any) -> None:
            self.function = function

        def getname(self, *args: Any, **kwargs: Any) -> Any:
            return self.function.refuse()

        _function = property(getname)

    def __init__(self, args: Sequence[Any], function: Any) -> None:
        super().__init__(tuple(args), self._Opaque(function))

    @property
    def function(self) -> Any:
        """What is called. It has a ``name``."""
        return self._fcn.function

    def create_node_with_local_data(self, args: Sequence[Any], classtype: Any = None) -> Self:
        return type(self)(args, self.function)

    def _apply_operation(self, result: Sequence[float]) -> Any:
        return self.function(*result)

    def _to_string(self, values: list[str], verbose: bool, smap: Any) -> str:
        return f"{self.function.name}({', '.join(values)})"


class LazyVar(IndexedVar):
    """A dense Var whose entries are made on demand, from `initial`. Once made, an entry holds its state."""

    __autoslot_mappers__: ClassVar[dict[str, Any]] = {"_stale": StaleFlagManager.stale_mapper}

    def __init__(self, *sets: Any, size: int, domain: Any) -> None:
        super().__init__(*sets, domain=domain, dense=False)
        self.size, self.shared_domain, self._stale = size, domain, 0
        self.construct()

    def initial(self, index: Any) -> tuple[float | None, Any, Any]:
        """The value and the bounds of an entry that has not been made."""
        raise NotImplementedError

    def indices(self) -> Iterable[Any]:
        """The index set's members, faster than it gives them."""
        raise NotImplementedError

    def own_index(self, index: Any) -> Any:
        """The index under which an entry is kept."""
        return index

    def entry(self, index: Any) -> VarData:
        """``self[index]`` for an index that is known to be its own, without the slow check."""
        found = self._data.get(index)
        return self._getitem_when_not_present(index) if found is None else found

    def mark_fresh(self) -> None:
        """Say that a solver has given the values of the entries that have not been made."""
        self._stale = StaleFlagManager.get_flag(0)

    def _validate_index(self, index: Any) -> Any:
        return super()._validate_index(self.own_index(index))

    def _getitem_when_not_present(self, index: Any) -> VarData:
        entry = self._data[index] = VarData(self)
        entry._index, entry._domain = index, self.shared_domain
        entry._value, entry._lb, entry._ub = self.initial(index)
        entry._stale = 0 if entry._value is None else self._stale
        return entry

    def to_dense_data(self) -> None:
        with collector_paused():
            for index in self.indices() if len(self._data) < self.size else ():
                self.entry(index)

    def __len__(self) -> int:
        return self.size

    def __contains__(self, index: Any) -> bool:
        return self.own_index(index) in self._index_set

    def __delitem__(self, index: Any) -> NoReturn:
        raise TypeError(f"'{self.name}' is an array, and cannot lose an entry. Fix the entry instead.")

    def values(self, *args: Any, **kwargs: Any) -> Any:
        self.to_dense_data()
        return super().values(*args, **kwargs)

    def items(self, *args: Any, **kwargs: Any) -> Any:
        self.to_dense_data()
        return super().items(*args, **kwargs)

    def get_values(self, include_fixed_values: bool = True) -> dict[Any, Any]:
        return {i: entry.value for i, entry in self.items() if include_fixed_values or not entry.fixed}

    extract_values = get_values

    def flag_as_stale(self) -> None:
        self._stale = 0
        super().flag_as_stale()

    def _pprint(self) -> Any:
        self.to_dense_data()
        return super()._pprint()


class LazyParam(IndexedParam):
    """A mutable Param whose entries are made on demand, from `initial`."""

    def __init__(self, *sets: Any, **keywords: Any) -> None:
        # The default makes Pyomo count every index as present. No entry is ever given it.
        super().__init__(*sets, mutable=True, default=0.0, **keywords)
        self.construct()

    def initial(self, index: Any) -> float:
        """The value of an entry that has not been made."""
        raise NotImplementedError

    def reset(self) -> None:
        """Give the entries that have been made their `initial` values."""
        for index, entry in self._data.items():
            entry._value = self.initial(index)

    def _getitem_when_not_present(self, index: Any) -> ParamData:
        entry = self._data[index] = ParamData(self)
        entry._index, entry._value = index, self.initial(index)
        return entry

    def _pprint(self) -> Any:
        headers, _, columns, row = super()._pprint()
        return [pair for pair in headers if pair[0] != "Default"], self.items(), columns, row


class LazyRow(ConstraintData):
    """A row of a `LazyConstraint`. It is an ordinary constraint once it has been ``replaced``."""

    __slots__ = ()

    @property
    def replaced(self) -> bool:
        """Whether it has been given an expression of its own."""
        return self._expr is not None

    @property
    def position(self) -> int:
        """The row's place among those of its constraint."""
        index = self._index
        return int(
            np.ravel_multi_index(index, self.parent_component().shape) if type(index) is tuple else index
        )


class LazyConstraint(IndexedConstraint):
    """An indexed constraint of a ``shape``, whose rows are made all at once when someone asks for one.

    ``written`` keeps what its rows have worked out, and is not copied.
    """

    shape: tuple[int, ...]

    def __init__(self, *sets: Any, row: type[LazyRow], **keywords: Any) -> None:
        super().__init__(*sets, **keywords)
        self._row, self.written = row, dict[Any, Any]()
        del self._data

    @property
    def has_rows(self) -> bool:
        """Whether the rows have been made."""
        return "_data" in vars(self)

    def __getattr__(self, name: str) -> Any:
        if name != "_data" or "_row" not in vars(self):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        rows, owner = {}, weakref.ref(self)
        with collector_paused():
            for index in range(*self.shape) if len(self.shape) == 1 else np.ndindex(self.shape):
                row = rows[index] = self._row.__new__(self._row)
                row._component, row._index, row._active, row._expr = owner, index, True, None
        self._data = rows
        return rows

    def is_reference(self) -> bool:
        return False  # Pyomo would look at _data, and so make the rows.

    def __len__(self) -> int:
        return len(self._data) if self.has_rows else int(np.prod(self.shape))

    def __getstate__(self) -> Any:
        self.written = {}
        return super().__getstate__()

    def __deepcopy_state__(self, memo: dict[int, Any], new_object: Any) -> Any:
        self.written = {}
        return super().__deepcopy_state__(memo, new_object)

    def _create_objects_for_deepcopy(self, memo: dict[int, Any], component_list: list[Any]) -> Any:
        base = IndexedConstraint if self.has_rows else Component
        return base._create_objects_for_deepcopy(self, memo, component_list)


# The patches. Each changes only a case that would otherwise raise, or give a wrong expression.


class TakesPrecedence:
    """An operand whose reflected operators come before those of arrays, tables and sparse matrices."""

    __pandas_priority__ = 10_000


@cache
def _give_way(owner: type, name: str, reflected: str) -> None:
    """Let an operator, which would convert its operand without asking, call that of ours instead."""
    method = getattr(owner, name)

    @wraps(method)
    def wrapped(self: Any, other: Any) -> Any:
        return getattr(other, reflected)(self) if isinstance(other, TakesPrecedence) else method(self, other)

    setattr(owner, name, wrapped)


def take_precedence() -> bool:
    """Patch the products of pandas, if it has been imported. Returns whether that has happened only now."""
    before = _give_way.cache_info().currsize
    if (pandas := sys.modules.get("pandas")) is not None:
        _give_way(pandas.DataFrame, "dot", "__rmatmul__")
        _give_way(pandas.Series, "dot", "__rmatmul__")
    return _give_way.cache_info().currsize > before


def _patch_scipy() -> None:
    sparse = import_module("scipy.sparse")
    names = {
        "matmul": "rmatmul",
        "mul": "rmul",
        "add": "radd",
        "sub": "rsub",
        "le": "ge",
        "ge": "le",
        "eq": "eq",
    }
    for layout in ("csr", "csc", "coo", "bsr", "dia", "lil", "dok"):
        for kind in (getattr(sparse, f"{layout}_array"), getattr(sparse, f"{layout}_matrix")):
            for name, reflected in names.items():
                owner = next(base for base in kind.__mro__ if f"__{name}__" in vars(base))
                _give_way(owner, f"__{name}__", f"__{reflected}__")


_NARROW = (np.integer, np.bool_, np.float16, np.float32, np.ndarray)


def _widen_numbers(owner: type, name: str) -> None:
    """Pyomo negates and multiplies an operand in its own type, in which it may wrap around or lose digits."""
    method = getattr(owner, name)

    @wraps(method)
    def wrapped(self: Any, other: Any) -> Any:
        narrow = isinstance(other, _NARROW) and not other.ndim and other.dtype.kind in "biuf"
        return method(self, 1 * other.item() if narrow else other)

    setattr(owner, name, wrapped)


def route_ufuncs(ours: Callable[..., Any], claims: Callable[..., bool]) -> None:
    """Let ``ours`` have the ufuncs on Pyomo's scalars and arrays that Python's operators do not cover.

    It also gets the calls that it ``claims``.
    """
    theirs = NumericNDArray.__array_ufunc__
    arithmetic = {np.add, np.subtract, np.multiply, np.divide, np.power, np.matmul, np.negative, np.positive}
    comparisons = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
    covered = arithmetic | comparisons | {np.square, np.absolute}

    @wraps(theirs)
    def wrapped(self: Any, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(isinstance(operand, TakesPrecedence) for operand in inputs):
            return NotImplemented
        if ufunc in covered and method == "__call__" and not claims(ufunc, *inputs):
            numbers = (1 * each if getattr(each, "dtype", None) == np.bool_ else each for each in inputs)
            return theirs(self, ufunc, method, *numbers, **keywords)
        return ours(ufunc, method, *inputs, **keywords)

    NumericNDArray.__array_ufunc__ = wrapped


_import_scipy()
_patch_scipy()
_OPERATORS = {
    NumericValue: "sub mul truediv isub imul itruediv",
    NamedExpressionData: "isub imul",
    LazyExpression: "add iadd",
}
for _owner, _names in _OPERATORS.items():
    for _name in _names.split():
        _widen_numbers(_owner, f"__{_name}__")
