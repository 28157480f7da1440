"""The program of a worker process. It runs one job after another, and has the server run the model for it.

The server sends a `JobMessage`. The worker sends any number of `CallMessage`s, each of which the server answers with
the results, and then one `OutcomeMessage`.
"""

import logging
import os
import resource
import signal
import sys
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from nmt.server.corrections.memory import CorrectionMemory
from nmt.server.wording import as_request_error
from nmt.server.workers import CallMessage, JobMessage, OutcomeMessage
from nmt.translating.context import ModelProfile
from nmt.translating.model_calls import ModelCall, OnBatch

_NICENESS = 10  # The server's own threads, which answer short requests, get the CPU first.
_MAX_ITEMS_PER_CALL = 1000  # The server's own work on a message grows with its items.


def main() -> None:
    # A service manager sends this to all the processes at once, but the server first finishes what it has accepted.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(_NICENESS)
    logging.disable()  # Warnings quote what users sent.
    connection = Connection(int(sys.argv[1]))
    profiles: dict[int, ModelProfile] = {}
    corrections: dict[tuple[str, str], CorrectionMemory] = {}
    with suppress(EOFError, OSError):  # The server has ended, or needs this worker no longer.
        while True:
            connection.send(_run_job(connection, connection.recv(), profiles, corrections))


def _run_job(
    connection: Connection,
    message: JobMessage,
    profiles: dict[int, ModelProfile],
    corrections: dict[tuple[str, str], CorrectionMemory],
) -> OutcomeMessage:
    for model in profiles.keys() - message.profiles.keys():
        del profiles[model]
    profiles.update({model: profile for model, profile in message.profiles.items() if profile})
    job = message.job
    if message.new_corrections:
        memory = message.new_corrections.add_to(corrections)
        job = job._replace(corrections=lambda: memory)
    signal.setitimer(signal.ITIMER_PROF, message.cpu_seconds)  # Its signal ends the process, even inside a library.
    if sys.platform == "linux":
        _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        if hard_limit == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (message.memory_bytes, hard_limit))
    runners = [partial(_ask_server, connection, leg) for leg in range(len(job.route))]
    try:
        return OutcomeMessage(job.run(profiles, runners), None)
    except Exception as error:
        return OutcomeMessage(None, as_request_error(error))


def _ask_server(
    connection: Connection, leg: int, call: ModelCall, items: list[Any], _: OnBatch | None
) -> dict[Any, Any]:
    results: dict[Any, Any] = {}
    for start in range(0, len(items), _MAX_ITEMS_PER_CALL):
        connection.send(CallMessage(leg, call, items[start : start + _MAX_ITEMS_PER_CALL]))
        results.update(connection.recv())
    return results


if __name__ == "__main__":
    main()
