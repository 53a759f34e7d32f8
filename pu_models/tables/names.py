"""Column names: tidied for display, and matched whatever their letter case and spacing."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from .messages import listed, quoted

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u2060\ufeff]")


def tidy(text: str) -> str:
    """Text without stray spaces or invisible characters, its accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def key(name: str) -> str:
    """What two spellings of one name share.

    >>> key(" Customer Id") == key("customer_id")
    True
    """
    return re.sub(r"[ _.-]", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each repeat.

    >>> distinct(["a", "b", "a"])
    ['a', 'b', 'a (2)']
    """
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        unique = name
        if seen[name] > 1:
            while (unique := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            taken.add(unique)
        result.append(unique)
    return result


def beside(ours: Sequence[str], names: Sequence[str]) -> list[str]:
    """The user's names, with a number after each that would pass for one of ours."""
    taken = set(map(key, ours))
    return distinct([f"{name} (2)" if key(name) in taken else name for name in names])


class NameIndex:
    """Finds columns by name."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._by_key = defaultdict[str, list[str]](list)
        for name in names:
            self._by_key[key(name)].append(name)

    def matches(self, wanted: str) -> list[str]:
        """The columns that ``wanted`` may mean; the exact spelling wins."""
        alike = self._by_key.get(key(wanted), [])
        return [name for name in alike if name == tidy(wanted)] or alike

    def advice(self, wanted: str) -> str:
        """A sentence for someone who asked for a column that is not there."""
        close = difflib.get_close_matches(key(wanted), self._by_key, n=1, cutoff=0.7)
        guess = f"Did you mean {quoted(self._by_key[close[0]][0])}? " if close else ""
        return f"{guess}Its columns are {listed(map(quoted, self._names), 20)}."
