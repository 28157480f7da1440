"""The error that the server answers with an HTTP status."""


class RequestError(Exception):
    """A request cannot be carried out. The client gets the status and the message.

    An `NmtError` that a request raises is answered in the same way, with status 400.
    """

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
