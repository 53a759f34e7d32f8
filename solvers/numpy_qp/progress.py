"""The clock and the progress lines of one solve."""

from dataclasses import replace
from time import perf_counter

from pu_models import Options

OUT_OF_TIME = "The time limit was reached."


class Progress:
    """Started with a solve: knows how much of its time limit is left, and prints if asked to."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._started = perf_counter()

    @property
    def seconds(self) -> float:
        """The time since the start."""
        return perf_counter() - self._started

    @property
    def expired(self) -> bool:
        """Whether the time limit has passed."""
        limit = self._options.time_limit
        return limit is not None and self.seconds >= limit

    def remaining(self) -> Options:
        """The options, with the time that is left as their limit."""
        limit = self._options.time_limit
        if limit is None:
            return self._options
        return replace(self._options, time_limit=max(limit - self.seconds, 0.0))

    def report(self, route: str, step: int, **figures: float) -> None:
        """Print one line, if the solve is verbose."""
        if self._options.verbose:
            columns = "".join(f"  {name} {_figure(value)}" for name, value in figures.items())
            print(f"{route} {step:3d}{columns}  {self.seconds:.2f} s", flush=True)


def _figure(value: float) -> str:
    return f"{value:7d}" if isinstance(value, int) else f"{value:13.6e}"
