"""The server as a process: its socket, its log and its end."""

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


def listen(host: str, port: int, keyed: bool) -> socket.socket:
    """Take the port before any model is loaded, so that a mistake in it costs no wait."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        way_out = Message("Give another ", Argument("host"), " or ", Argument("port"))
        raise NmtError(f"Cannot listen on {host}, port {port}: {cause}.", Message(way_out, ".")) from error
    if not (keyed or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
        risk = "Anyone who can reach this machine can use the server."
        log.warning(Message(f"{risk} Set ", Argument("api_key"), " to prevent it."))
    return listener


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """A second Ctrl-C hangs up on the clients, which drops their work and removes their uploads."""
        if self.should_exit and sig == signal.SIGINT:
            for connection in list(self.server_state.connections):
                asyncio.get_running_loop().call_soon_threadsafe(connection.transport.abort)
        self.should_exit = True


def server_of(app: FastAPI) -> uvicorn.Server:
    """With no access log, since some clients put their text and key in the address."""
    # Proxies keep a connection for a minute, and one that we close sooner may be closed as they reuse it.
    config = uvicorn.Config(app, log_config=None, log_level="error", access_log=False, timeout_keep_alive=75, ws="none")
    return _Server(config)


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, finish what was accepted, and return."""
    server, (host, port, *_) = server_of(app), listener.getsockname()
    for number in signal.SIGTERM, signal.SIGINT:  # also before and after uvicorn handles them
        signal.signal(number, server.handle_exit)
    log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    for name in "nmt", "python_multipart":  # their warnings quote what users sent
        logging.getLogger(name).setLevel(logging.ERROR)
    gc.freeze()  # what has been loaded need not be searched for garbage again
    server.run([listener])
