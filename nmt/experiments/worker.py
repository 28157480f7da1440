"""The process that trains one run of a sweep, and what it tells the sweep."""

import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from nmt.corpus.prepared import open_training_data
from nmt.errors import Message, MessageLike, NmtError
from nmt.experiments.evaluation import EvaluationSet, SetScores, evaluate
from nmt.families.loading import open_model
from nmt.system.cores import keep_freed_memory
from nmt.system.environment import child_environment
from nmt.training.events import Status, Validation
from nmt.training.running import forgetting
from nmt.training.running.train import train


@dataclass(frozen=True)
class RunOrder:
    """The arguments of `train` for one run."""

    recipe: str | Path
    overrides: list[str]
    data: str | Path | None
    start_from: str | Path | None
    folder: Path


class Slot(NamedTuple):
    """The share of the machine that one run has."""

    device: str
    threads: int


class RunNote(NamedTuple):
    level: int
    message: MessageLike


class RunEnd(NamedTuple):
    """How a run has ended."""

    error: NmtError | None = None
    scores: dict[str, SetScores] | None = None  # They are on the validation set, by the label of each part.


RunEvent = Status | RunNote | RunEnd


class RunProcess:
    """The sweep's end of a worker. Once the connection is closed, the worker saves its run and stops."""

    def __init__(self, order: RunOrder, slot: Slot) -> None:
        self.order = order
        self.slot = slot
        self.connection, other_end = Pipe()
        with other_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import main; main({other_end.fileno()})"],
                stdin=subprocess.DEVNULL,
                env=child_environment(),
                pass_fds=[other_end.fileno()],
                process_group=0,  # Ctrl-C reaches only the sweep, which then stops its workers.
            )
        self.connection.send((order, slot))

    def receive(self) -> RunEvent:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
        if status == -signal.SIGKILL:
            return RunEnd(NmtError("Its process was killed, perhaps because memory ran out."))
        return RunEnd(NmtError(f"Its process ended with status {status}."))

    def wait(self) -> None:
        self._process.wait()


def main(descriptor: int) -> None:
    """Train the run that the sweep names, and then evaluate it while its device is at hand."""
    keep_freed_memory()
    connection = Connection(descriptor)
    order, slot = connection.recv()
    threading.Thread(target=_stop_once_closed, args=(connection,), daemon=True).start()
    logging.getLogger("nmt").addHandler(_NoteSender(connection))
    forgetting.log.setLevel(logging.INFO)  # Of any other module, the sweep shows only the warnings.

    def send_status(event: Status | Validation) -> None:
        if isinstance(event, Status):
            _send(connection, event)

    try:
        train(
            order.recipe,
            data=order.data,
            out=order.folder,
            overrides=order.overrides,
            start_from=order.start_from,
            device=slot.device,
            threads=slot.threads,
            progress=send_status,
        )
        text = EvaluationSet.of_split(open_training_data(order.folder), "valid")
        evaluation = evaluate(order.folder, open_model(order.folder), text, device=slot.device, threads=slot.threads)
    except NmtError as error:
        _send(connection, RunEnd(NmtError(error.problem, error.advice)))
    else:
        _send(connection, RunEnd(scores=evaluation["scores"]))


def _send(connection: Connection, event: RunEvent) -> None:
    with suppress(ConnectionError):  # The sweep has stopped, and the run still has to be saved.
        connection.send(event)


def _stop_once_closed(connection: Connection) -> None:
    """The system closes the connection even if the sweep is killed, so no worker outlives it."""
    connection.poll(None)
    os.kill(os.getpid(), signal.SIGTERM)


class _NoteSender(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        message = record.msg if isinstance(record.msg, Message) else record.getMessage()
        _send(self._connection, RunNote(record.levelno, message))
