"""What a run borrows from the process that it runs in, and gives back."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nmt.engines.pytorch.hardware import without_cudnn_attention

_COMPILER_CACHE = "TORCHINDUCTOR_CACHE_DIR"  # torch sets it on importing its compiler, as every optimiser does


@contextmanager
def borrowed(device: torch.device) -> Iterator[None]:
    """Make `device` the current one, and afterwards restore that, cuDNN, threads, generators and the environment."""
    with without_cudnn_attention(device), torch.accelerator.device_index(device.index), ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        if _COMPILER_CACHE in os.environ:
            stack.callback(os.environ.update, {_COMPILER_CACHE: os.environ[_COMPILER_CACHE]})
        stack.callback(os.environ.pop, _COMPILER_CACHE, None)
        stack.enter_context(torch.random.fork_rng([device] * (device.type != "cpu"), device_type=device.type))
        yield


class Stop:
    """Ctrl-C and the usual signals become a request to stop, which the loop grants once it has saved."""

    requested = False
    number: int = signal.SIGTERM  # stays so when the request came from another process

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        # A scheduler's warning of the time limit, unless the host program has its own use for it.
        numbers += [number for number in (signal.SIGUSR1, signal.SIGUSR2) if signal.getsignal(number) == signal.SIG_DFL]
        with ExitStack() as stack:
            for number in numbers if threading.current_thread() is threading.main_thread() else []:
                stack.callback(signal.signal, number, signal.signal(number, self._request))
            yield

    def leave(self) -> BaseException:
        """What the signal would have done."""
        return KeyboardInterrupt() if self.number == signal.SIGINT else SystemExit(128 + self.number)

    def _request(self, number: int, _: object) -> None:
        if self.requested and self.number == number == signal.SIGINT:  # a second Ctrl-C will not wait
            raise KeyboardInterrupt
        self.requested, self.number = True, number
