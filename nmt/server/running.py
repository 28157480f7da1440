"""The server as a process: its socket, its log and its shutdown."""

import asyncio
import gc
import logging
import resource
import signal
import socket
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI

from nmt.errors import Argument, Message, NmtError
from nmt.server.access import Access
from nmt.server.buffers import SMALL_BYTES
from nmt.server.connections import Connections, LimitedProtocol

log = logging.getLogger(__name__)

# Proxies keep a connection for a minute, and one that we close sooner may be closed just as they reuse it.
_KEEP_ALIVE_SECONDS = 75
_ACCEPTS_PER_TURN = 32
_SPARE_FILES = 128  # The server may open this many files besides its connections.


def listen(host: str, port: int, access: Access) -> socket.socket:
    """Open the server's socket. Call this before loading any model, so that a mistake in the address costs no wait."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        *_, address = socket.getaddrinfo(host or "0.0.0.0", port, family, socket.SOCK_STREAM)[0]
        access.check_address(str(address[0]))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        # Python adds "(while attempting to bind on address ...)", and the message names the address already.
        cause, _, _ = str(getattr(error, "strerror", error)).partition(" (while")
        advice = Message("Give another ", Argument("host"), " or ", Argument("port"), ".")
        raise NmtError(f"Cannot listen on {host}, port {port}: {cause}.", advice) from error
    # Connections inherit these. The kernel would otherwise hold megabytes for each client that stalls.
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        listener.setsockopt(socket.SOL_SOCKET, option, SMALL_BYTES)
    return listener


class _Server(uvicorn.Server):
    """A uvicorn server that shuts down in order even on a second Ctrl-C."""

    def handle_exit(self, sig: int, frame: object) -> None:
        """Begin to shut down. A second Ctrl-C hangs up on the clients, which drops their work and their uploads."""
        if self.should_exit and sig == signal.SIGINT:
            for connection in list(self.server_state.connections):
                asyncio.get_running_loop().call_soon_threadsafe(connection.transport.abort)
        self.should_exit = True


def create_server(app: FastAPI) -> uvicorn.Server:
    """Make a server for `app`. It has no access log, since some clients put their text and their key in the URL."""
    limits = app.state.service.limits
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    max_connections = limits.max_connections
    if open_files != resource.RLIM_INFINITY:
        max_connections = min(max_connections, open_files - _SPARE_FILES)
    protocol: Any = partial(LimitedProtocol, Connections(limits, max_connections))
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    return _Server(config)


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, finish the requests that were accepted, and return."""
    _allow_open_files(app.state.service.limits.max_connections + _SPARE_FILES)
    server = create_server(app)
    host, port, *_ = listener.getsockname()
    # uvicorn handles these signals only while it runs, and one may come just before or after.
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, server.handle_exit)
    url_host = f"[{host}]" if ":" in host else host
    log.info("Listening on http://%s:%d", url_host, port)
    # The warnings of these loggers quote what users sent.
    for name in ("nmt", "python_multipart"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("nmt.families.mozilla").setLevel(logging.INFO)  # It tells of downloads, and sees no text.
    gc.freeze()  # What has been loaded so far need not be searched for garbage again.
    # uvloop accepts one connection from a socket in each turn of its loop. While many uploads make those turns long, a
    # burst of connections would wait for seconds. Each copy of the socket lets one more in.
    server.run([listener, *(listener.dup() for _ in range(_ACCEPTS_PER_TURN - 1))])


def _allow_open_files(count: int) -> None:
    """Raise this process's limit, which is often 256 or 1,024, as far towards `count` as the system lets it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit != resource.RLIM_INFINITY:
        count = min(count, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard_limit))
