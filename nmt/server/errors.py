"""The error that the server answers with an HTTP status."""

import logging

from nmt.errors import MessageLike

log = logging.getLogger(__name__)


class RequestError(Exception):
    """A request cannot be carried out. The client gets `status` and `message`, and the log gets any `log_message`."""

    def __init__(self, status: int, message: str, log_message: MessageLike = "") -> None:
        super().__init__(status, message, log_message)
        self.status = status
        self.message = message
        self.log_message = log_message

    def __str__(self) -> str:
        return self.message

    def log(self) -> None:
        if self.log_message:
            log.error(self.log_message)


def busy_error() -> RequestError:
    return RequestError(429, "The server is busy, and has no room for this request. Try again in a moment.")
