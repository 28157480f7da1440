"""The clock by which a run's speed is measured. It stops while the run validates or saves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class SpeedMeter:
    def __init__(self, first_step: int) -> None:
        self._origin = time.monotonic()
        self._laps = [(first_step, 0.0)]  # Each lap has a step, and the seconds that had passed by then.

    @property
    def seconds(self) -> float:
        """The time that has been spent on updates."""
        return time.monotonic() - self._origin

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._origin += time.monotonic() - began

    def lap(self, step: int) -> float:
        """Note that update `step` is done, and return the seconds since the previous lap."""
        _, previous = self._laps[-1]
        now = self.seconds
        self._laps.append((step, now))
        return now - previous

    def seconds_per_update(self) -> float:
        """The mean over the later half of the laps, since the first updates of a run are slow."""
        middle_step, middle_seconds = self._laps[(len(self._laps) - 1) // 2]
        last_step, last_seconds = self._laps[-1]
        return (last_seconds - middle_seconds) / (last_step - middle_step)
