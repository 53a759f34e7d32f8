"""What an adapter checks before it starts: its library, its options, and the room for its copies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from numbers import Integral
from typing import Any

import numpy as np

from ..problem import (
    BackendError,
    DataBlock,
    Matrix,
    PerRow,
    Problem,
    SparseData,
    Term,
    require_memory,
    spread,
)
from .interface import Options


def installed(module: str) -> bool:
    """Whether ``module`` could be imported, without the cost of importing it."""
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def count_option(
    options: Options, backend: str, name: str, default: int, *, least: int = 0, most: int = 2**31 - 1
) -> int:
    """An option that is a whole number."""
    value = options.extra.get(name, default)
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise _bad_option(backend, name, value, f"a whole number from {least} to {most:,}")
    return int(value)


def choice_option(options: Options, backend: str, name: str, choices: tuple[str, ...]) -> str:
    """An option that is one of ``choices``, of which the first is the default."""
    value = options.extra.get(name, choices[0])
    if not isinstance(value, str) or value not in choices:
        raise _bad_option(backend, name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def _bad_option(backend: str, name: str, value: object, expected: str) -> BackendError:
    return BackendError(f"The option '{name}' of '{backend}' cannot be {value!r}. Pass {expected}.")


def rejected_option(backend: str, name: str, value: Any, cause: object = "") -> BackendError:
    """The error for a native option that the solver will not have."""
    said = f" ({' '.join(str(cause).split())[:300]})" if str(cause) else ""
    return BackendError(
        f"The solver '{backend}' rejects the option {name}={value!r}{said}. "
        f"Its own manual has the names and values that it takes; correct or drop {name!r}."
    )


def require_accepted(
    backend: str, native: Mapping[str, Any], attempt: Callable[[dict[str, Any]], object]
) -> None:
    """Raise for the first native option with which ``attempt``, such as a tiny solve, starts to fail."""
    for name, value in native.items():
        try:
            attempt({name: value})
        except Exception as error:
            attempt({})  # If this fails too, the option is not to blame.
            raise rejected_option(backend, name, value, error) from error


@contextmanager
def licence_errors(backend: str) -> Iterator[None]:
    """Make a refusal of any error that speaks of a licence, since no second try will mend it."""
    try:
        yield
    except Exception as error:
        if isinstance(error, BackendError) or "licen" not in str(error).lower():
            raise
        raise BackendError(
            f"The solver '{backend}' has no licence for this solve ({' '.join(str(error).split())}). "
            "Set one up, or choose another solver."
        ) from error


def require_room(problem: Problem, backend: str, bytes_per_entry: float) -> None:
    """Raise, before anything is copied, unless the problem's explicit matrices can be held here."""
    if not problem.in_memory:
        raise BackendError(
            f"'{backend}' would have to gather the whole matrix in this process's memory. "
            "Use solver='numpy', which works on the chunks where they are."
        )
    entries = explicit_entries(problem)
    purpose = f"'{backend}', with matrices of {entries:,.0f} entries,"
    require_memory(bytes_per_entry * entries, purpose, "Use solver='numpy', which does not copy the arrays")


def explicit_entries(problem: Problem) -> float:
    """At most how many entries the problem's Jacobian and Hessian have, once they are written out."""
    entries = float(problem.quadratic.nnz)
    for part in problem.parts:
        squared = isinstance(part, Term) and part.feature in ("quadratic", "smooth_loss")
        entries += (hessian_entries if squared else stored_entries)(part.matrix)
    return entries


def hessian_entries(matrix: Matrix) -> float:
    """At most how many entries its Gram matrix has."""
    lengths = spread(_row_lengths(matrix), matrix.shape[0])
    return min(float(lengths @ lengths), len(matrix.columns) ** 2)


def stored_entries(matrix: Matrix) -> float:
    """At most how many entries a matrix has, once it is written out."""
    return float(spread(_row_lengths(matrix), matrix.shape[0]).sum())


def _row_lengths(matrix: Matrix) -> PerRow:
    lengths: PerRow = 0.0
    for block in matrix.blocks:
        if not isinstance(block, DataBlock):
            lengths = lengths + 1
        elif isinstance(block.data, SparseData):
            spread_over = 1 if block.mixing is None else block.mixing.nnz / max(block.data.shape[1], 1)
            lengths = lengths + np.diff(block.data.array.indptr) * spread_over
        else:
            lengths = lengths + len(block.columns)
    return lengths
