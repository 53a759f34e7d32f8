"""What one compilation of a model keeps for the next.

Nothing here can be stale. Each compilation reads all that can change: the components, Params, bounds and
matrices. All else is a function of immutable objects, whose result is found again by their identity.
"""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

_BY_VALUE = frozenset({float, int, bool, str, bytes, range})
_SHORT = 512  # entries, up to which an array is its own key
_ATTRIBUTE = "_pu_models_memo"


class Memo:
    """Results of this compilation, and of the last, which are dropped unless they are asked for again."""

    def __init__(self, model: Any) -> None:
        earlier = vars(model).get(_ATTRIBUTE)
        self._earlier: dict[Any, Any] = earlier._kept if earlier else {}
        self._kept: dict[Any, Any] = {}

    def leave_with(self, model: Any) -> None:
        """Keep the results for the model's next compilation."""
        self._earlier = {}
        vars(model)[_ATTRIBUTE] = self

    def __reduce__(self) -> Any:
        return bool, ()  # A clone or a pickle of the model has none.

    def __call__(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """``function(*arguments)``, for a function of its arguments alone."""
        return self.keyed((function, *arguments), lambda: function(*arguments))

    def keyed(self, parts: tuple[Any, ...], make: Callable[[], Result]) -> Result:
        """``make()``, which depends only on ``parts``: numbers and text by value, others by identity."""
        key = tuple([part if type(part) in _BY_VALUE else id(part) for part in parts])
        if (found := self._kept.get(key)) is None:  # The parts are held, so that their ids are not reused.
            found = self._kept[key] = self._earlier.get(key) or (parts, make())
        result: Result = found[1]
        return result

    def same(self, values: Any) -> Any:
        """The one read-only array that has these entries; or the float, for a number."""
        if not isinstance(values, np.ndarray):
            return float(values)
        values.flags.writeable = False
        content = values.tobytes() if values.size <= _SHORT else self(_digest, values)
        return self.keyed((values.dtype.char, values.size, content), lambda: values)


def _digest(values: Any) -> bytes:
    return sha256(np.ascontiguousarray(values).data).digest()
