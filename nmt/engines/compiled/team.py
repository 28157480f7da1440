"""The threads that help one batch with its matmuls, while there are more threads than batches."""

import ctypes
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from nmt.engines.compiled.structures import ThreadTeam
from nmt.engines.threads import ContentionBackoff, running_threads

_TERM_SECONDS = 0.25  # After this time, a team is formed anew, and `ContentionBackoff` judges how it did.


class Team:
    """Keeps as many threads as `wanted_size` asks for, the caller among them. `core/team.c` shares out the work."""

    def __init__(self, core: ctypes.CDLL, wanted_size: Callable[[], int], backoff: ContentionBackoff) -> None:
        self._core = core
        self._wanted_size = wanted_size
        self._backoff = backoff
        self._helpers = ExitStack()
        self._size = 1
        self._end_of_term = 0.0
        self._team = ThreadTeam(size=1)

    def address(self) -> int:
        """Where the core finds the team. Helpers are started or dismissed first, if another size is wanted by now."""
        size = self._wanted_size()
        if size != self._size or (size > 1 and time.monotonic() > self._end_of_term):
            self.dismiss()
            if size > 1:
                self._start_helpers(size)
        return ctypes.addressof(self._team)

    def dismiss(self) -> None:
        """End the helpers, and wait for them."""
        self._helpers.close()
        self._size = 1

    def _start_helpers(self, size: int) -> None:
        self._size = size
        self._end_of_term = time.monotonic() + _TERM_SECONDS
        threads = self._helpers.enter_context(self._backoff.thread_count(size))
        team = self._team = ThreadTeam(size=threads)

        def stop() -> None:
            team.dismissed = True
            team.size = 1

        help_team = partial(self._core.nmt_help, ctypes.byref(team))
        self._helpers.enter_context(running_threads(threads - 1, help_team, stop, daemon=True))
