"""Checks of parameters, data and labels, each of which names what is wrong and how to mend it."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

import pu_models as pm

from ..problem.arrays import Floats
from ..problem.inputs import as_per_row, is_dask
from ..tables.columns.cells import is_numeric
from ..tables.frames import Frame, is_frame, is_pandas
from .rows import Mask, Table

# A float32 table is widened a block at a time, never as a whole.
TABLE: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_choice(name: str, value: Any, *choices: str) -> None:
    if not (isinstance(value, str) and value in choices):
        raise pm.ModelError(f"{name}={value!r} is unknown. Pass one of {', '.join(map(repr, choices))}.")


def check_number(
    name: str, value: Any, *alternatives: str | None, zero: bool = False, below: float = math.inf
) -> None:
    """Require a number above zero (or zero, if allowed) and under `below`, or one of the `alternatives`."""
    if _is_among(value, alternatives):
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < below or (zero and number == 0)):
        wanted = "a finite number " + ("of at least 0" if zero else "above 0")
        _refuse(name, value, wanted + (f" and below {below:g}" if below < math.inf else ""), alternatives)


def check_count(name: str, value: Any, *alternatives: str | None) -> None:
    """Require a whole number of at least 1, or one of the `alternatives`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (_is_among(value, alternatives) or (whole and value >= 1)):
        _refuse(name, value, "a whole number of at least 1", alternatives)


def _is_among(value: Any, alternatives: tuple[str | None, ...]) -> bool:
    return (value is None or isinstance(value, str)) and value in alternatives


def _refuse(name: str, value: Any, wanted: str, alternatives: tuple[str | None, ...]) -> None:
    options = ", or ".join([wanted, *map(repr, alternatives)])
    raise pm.ModelError(f"{name}={value!r} is not allowed. Pass {options}.")


def aligned(X: Any, values: Any) -> Any:
    """pandas's `values` in the order of `X`, if the two have one index in different orders."""
    if not (is_pandas(X) and hasattr(values, "reindex")) or values.index.equals(X.index):
        return values
    if len(values) != len(X) or set(values.index) != set(X.index):
        return values
    if not X.index.is_unique:
        raise pm.ModelError(
            "X and a Series have one index in different orders, and its labels repeat. Put them in the same "
            "order, or pass .to_numpy() to go by position."
        )
    return values.reindex(X.index)


def check_weights(sample_weight: Any, count: int) -> Floats:
    """One weight a row, none negative and not all zero. Equal weights take no memory."""
    weights = (
        1.0 if sample_weight is None else as_per_row("sample_weight", sample_weight, ("rows in X", count))
    )
    if np.min(weights) < 0:
        raise pm.ModelError("sample_weight has a negative entry. Pass weights of at least 0.")
    if not np.any(weights):
        raise pm.ModelError("Every sample_weight is zero. Give at least one row a non-zero weight.")
    return np.broadcast_to(weights, (count,))


def check_table(estimator: Any, X: Any, *, reset: bool, lazy: bool = False, **limits: int) -> Table:
    """Validate `X` and its column names as scikit-learn does. With `lazy`, a Dask array stays one."""
    if lazy and is_dask(X):
        return validate_data(estimator, check_dask(X), reset=reset, skip_check_array=True)
    if type(X).__name__ == "LazyFrame":
        raise pm.ModelError("X is a LazyFrame. Pass X.collect().")
    try:
        return without_repeated_entries(validate_data(estimator, X, reset=reset, **TABLE, **limits))
    except (TypeError, ValueError) as error:
        for field in Frame.of(X).cells.schema if is_frame(X) and len(X) else ():
            if not is_numeric(field.type) and field.type != "bool":
                raise pm.ModelError(
                    f"The column '{field.name}' of X holds no numbers. Encode or drop it; only PUClassifier "
                    "and the commands take text and dates as they are."
                ) from error
        raise


def without_repeated_entries(X: Table) -> Table:
    """A sparse table may store a cell as several entries, which column statistics would count apart."""
    if sp.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_groups(groups: Any, count: int) -> NDArray[Any] | None:
    """An entry or a row of entries for each of `count` rows, or None."""
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape[:1] != (count,):
        raise pm.ModelError(
            f"groups has shape {values.shape}, but X has {count} rows. Pass an entry for each."
        )
    return values


def check_dask(X: Table) -> Table:
    """A Dask table of numbers, in chunks of whole rows whose sizes are known."""
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise pm.ModelError(f"X has {X.ndim} dimensions and type {X.dtype}. Pass a table of real numbers.")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise pm.ModelError(f"X has shape {X.shape}. Pass at least one row and one column.")
    return X.rechunk({1: -1})


def check_target(y: Any, count: int) -> NDArray[Any]:
    """One value for each of `count` rows: all numbers, all booleans or all text, with none missing."""
    if y is None:
        raise pm.ModelError("This estimator requires y to be passed, but the target y is None.")
    labels: NDArray[Any] = column_or_1d(y.compute() if is_dask(y) else y, warn=True)
    if len(labels) != count:
        raise pm.ModelError(f"y has {len(labels)} entries, but X has {count} rows. Make the lengths agree.")
    if labels.dtype.hasobject and not all(isinstance(each, str) for each in labels):
        if not all(isinstance(each, Real | np.bool_) for each in labels):
            kinds = sorted({type(each).__name__ for each in labels})
            raise pm.ModelError(
                f"Unknown label type: y holds values of type {' and '.join(kinds)}. "
                "Pass all numbers or all text, with none missing."
            )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise pm.ModelError(
            f"y contains NaN or infinity, first in row {np.isfinite(labels).argmin()}. "
            "Give every row a value; unlabelled rows need one too, such as 0."
        )
    return labels


def check_labels(y: Any, count: int) -> NDArray[Any]:
    """One class label for each of `count` rows."""
    labels = check_target(y, count)
    check_classification_targets(labels)
    return labels


def pu_labels(y: Any, count: int, pos_label: Any) -> tuple[NDArray[Any], int, Mask]:
    """The two values of `y`, which of them marks a labelled positive, and the rows that it marks."""
    y = check_target(y, count)
    classes = np.unique(y)
    if len(classes) != 2:
        check_classification_targets(y)
        found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise pm.ModelError(
            f"Only binary classification is supported, and y has {found}: {classes[:10].tolist()}. "
            "Pass one value for the labelled positives and one for the unlabelled rows."
        )
    if pos_label is None and classes.dtype.kind not in "biuf":
        raise pm.ModelError(
            f"y has the text labels {classes.tolist()}. Pass pos_label to say which marks the positives."
        )
    if pos_label is not None and pos_label not in classes.tolist():
        raise pm.ModelError(f"pos_label={pos_label!r} is not in y. Pass one of {classes.tolist()}.")
    which = 1 if pos_label is None else classes.tolist().index(pos_label)
    return classes, which, y == classes[which]


def generator(random_state: Any) -> np.random.Generator:
    """A generator seeded by None, a number, a RandomState or a Generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
