"""The worker processes, in which long requests run their Python. `worker_main.py` is their program.

A thread could not do that safely. It holds the GIL for as long as one call of a parser or a pattern takes, and nothing
can stop it. A process can be killed, and its CPU time and memory can be limited. The model stays in the server.
"""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing import Pipe
from typing import Any, NamedTuple

from nmt.server.corrections.memory import CorrectionMemory, NewCorrections
from nmt.server.errors import RequestError
from nmt.server.jobs import Job
from nmt.server.limits import Limits
from nmt.translating.context import ModelProfile
from nmt.translating.model_calls import CallRunner, ModelCall

_IDLE_SECONDS = 300  # A worker that has had no job for this long is ended.
_MAX_PROFILES = 4  # A worker keeps the profiles of this many models, the latest that it has used.
_MIN_MEMORY_BYTES = 2 << 30
_MEMORY_PER_BYTE = 400  # A worker may use this much memory for each byte of the largest request that is allowed.


class JobMessage(NamedTuple):
    job: Job
    # The worker keeps the profiles of these models, and no others. It has those that are None already.
    profiles: dict[int, ModelProfile | None]
    new_corrections: NewCorrections | None
    cpu_seconds: float
    memory_bytes: int


class CallMessage(NamedTuple):
    leg: int  # This is the model's place in the job's route.
    call: ModelCall
    items: list[Any]


class OutcomeMessage(NamedTuple):
    result: Any
    error: RequestError | None


class WorkerProcess:
    """One worker, as the server sees it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._known_models: list[int] = []
        # These are the memories of which the worker has a copy, each with the number of pairs that it was sent.
        self._known_corrections: dict[tuple[str, str], tuple[CorrectionMemory, int]] = {}
        self._connection, worker_end = Pipe()
        # The worker imports from where this process does, and not from the working directory.
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with worker_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nmt.server.worker_main", str(worker_end.fileno())],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[worker_end.fileno()],
                process_group=0,  # Ctrl-C reaches only the server.
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(
        self, job: Job, size: int, profiles: dict[int, ModelProfile], runners: Sequence[CallRunner]
    ) -> OutcomeMessage:
        """Have the worker run a job on `size` bytes or characters, and serve its calls of the model until it ends."""
        new_corrections = self._new_corrections(job.corrections()) if job.corrections else None
        job = job._replace(corrections=None)
        cpu_seconds = self._limits.cpu_seconds + self._limits.cpu_seconds_per_byte * size
        memory_bytes = max(_MIN_MEMORY_BYTES, _MEMORY_PER_BYTE * self._limits.max_bytes)

        message = self._exchange(
            JobMessage(job, self._kept_profiles(profiles), new_corrections, cpu_seconds, memory_bytes)
        )
        while isinstance(message, CallMessage):
            message = self._exchange(runners[message.leg](message.call, message.items, None))
        return message

    def kill(self) -> None:
        """End the worker at once. A thread that waits in `run` gets an error."""
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()

    def _kept_profiles(self, needed: dict[int, ModelProfile]) -> dict[int, ModelProfile | None]:
        known = self._known_models
        self._known_models = list(dict.fromkeys([*needed, *known]))[:_MAX_PROFILES]
        return {model: None if model in known else needed[model] for model in self._known_models}

    def _new_corrections(self, memory: CorrectionMemory) -> NewCorrections:
        known_memory, count = self._known_corrections.get(memory.languages, (None, 0))
        start = count if known_memory is memory else 0
        pairs = memory.added_pairs[start:]
        self._known_corrections[memory.languages] = (memory, start + len(pairs))
        return NewCorrections(memory.languages, start, pairs)

    def _exchange(self, message: object) -> Any:
        try:
            self._connection.send(message)
            return self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
        if status == -signal.SIGPROF:
            raise RequestError(413, "The request takes longer to read than the server allows. Send it in parts.")
        raise RequestError(500, "The server failed to translate this.", f"A worker process ended with status {status}.")


class WorkerPool:
    """Starts workers when they are needed, and keeps the idle ones for a while. Only the event loop uses it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._idle: dict[WorkerProcess, asyncio.TimerHandle] = {}  # Each has the timer that will end it.

    def take(self) -> WorkerProcess:
        """The worker that was used last, or a new one."""
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.is_alive:
                return worker
        return WorkerProcess(self._limits)

    def put_back(self, worker: WorkerProcess) -> None:
        self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._end_idle, worker)

    def end(self, worker: WorkerProcess) -> None:
        """Kill a worker that has been taken."""
        worker.kill()
        asyncio.get_running_loop().run_in_executor(None, worker.wait)

    def close(self) -> None:
        for worker in list(self._idle):
            self._end_idle(worker)

    def _end_idle(self, worker: WorkerProcess) -> None:
        self._idle.pop(worker).cancel()
        self.end(worker)
