"""The server as a process: its socket, its log and its shutdown."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket

import uvicorn
from fastapi import FastAPI

from nmt.errors import Argument, Message, NmtError

log = logging.getLogger(__name__)

# Proxies keep a connection for a minute, and one that we close sooner may be closed just as they reuse it.
_KEEP_ALIVE_SECONDS = 75


def listen(host: str, port: int, has_api_key: bool) -> socket.socket:
    """Open the server's socket. Call this before loading any model, so that a mistake in the address costs no wait."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        # Python adds "(while attempting to bind on address ...)", and the message names the address already.
        cause, _, _ = str(getattr(error, "strerror", error)).partition(" (while")
        advice = Message("Give another ", Argument("host"), " or ", Argument("port"), ".")
        raise NmtError(f"Cannot listen on {host}, port {port}: {cause}.", advice) from error
    if not has_api_key and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        risk = "Anyone who can reach this machine can use the server."
        log.warning(Message(f"{risk} Set ", Argument("api_key"), " to prevent it."))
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
    config = uvicorn.Config(
        app, log_config=None, log_level="error", access_log=False, timeout_keep_alive=_KEEP_ALIVE_SECONDS, ws="none"
    )
    return _Server(config)


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, finish the requests that were accepted, and return."""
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
    gc.freeze()  # What has been loaded so far need not be searched for garbage again.
    server.run([listener])
