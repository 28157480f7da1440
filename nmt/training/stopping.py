"""Two reasons to end a run early: a signal asks for it, or the loss has diverged."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nmt.errors import Argument, Message, NmtError


class DivergenceError(NmtError):
    """The loss or the gradients are no longer finite."""


class Abandoned(BaseException):
    """Work was given up because the run is to stop. Like `KeyboardInterrupt`, it passes every `except Exception`."""


class StopRequest:
    """Turns Ctrl-C and the usual signals into a request, which the trainer grants once it has saved."""

    def __init__(self) -> None:
        self.requested = False
        self._signal: int = signal.SIGTERM  # It stays so if the request comes from another process of the run.
        self._is_interruptible = False

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Handle the signals within this block. Python allows that only in the main thread."""
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in _signals_to_catch():
                    previous = signal.signal(number, self._handle)
                    stack.callback(signal.signal, number, previous)
            yield

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """A block that changes nothing which a checkpoint holds. A request raises `Abandoned` in it, at once."""
        self._is_interruptible = True
        try:
            if self.requested:
                raise Abandoned
            yield
        finally:
            self._is_interruptible = False

    def exception(self) -> BaseException:
        """What the signal would have raised, had it not been caught."""
        if self._signal == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(128 + self._signal)

    def _handle(self, number: int, _frame: object) -> None:
        if self.requested and self._signal == number == signal.SIGINT:
            raise KeyboardInterrupt  # A second Ctrl-C does not wait for the checkpoint.
        self.requested = True
        self._signal = number
        if self._is_interruptible:
            self._is_interruptible = False
            raise Abandoned


def _signals_to_catch() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it is ignored, and has to stay so.
        numbers.append(signal.SIGHUP)
    # A scheduler warns of its time limit with these, unless the host program has its own use for them.
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        if signal.getsignal(number) == signal.SIG_DFL:
            numbers.append(number)
    return numbers


def divergence_error(step: int) -> DivergenceError:
    return DivergenceError(
        f"The loss is no longer finite at update {step:,}, so training stops. The checkpoints are intact.",
        Message(
            "Lower training.learning_rate or set training.clip_norm with ", Argument("overrides"), ", and train again."
        ),
    )
