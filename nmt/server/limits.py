"""What a server takes on, and how it says no."""

from collections.abc import Sequence
from dataclasses import dataclass


class Refusal(Exception):
    """A request that is not carried out. An `NmtError` is one too, with status 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Limits:
    max_bytes: int = 5_000_000  # of a request's body, and so of a file
    max_characters: int = 100_000  # in all the texts of a request
    max_texts: int = 500
    max_queue: int = 64  # requests that are accepted and not yet answered
    upload_seconds: float = 60  # for a body to arrive
    download_seconds: float = 1800  # for which a translated file is kept
    download_bytes: int = 200_000_000  # of all that are kept

    def check_texts(self, texts: Sequence[str]) -> None:
        for count, most, what in (
            (len(texts), self.max_texts, "texts"),
            (sum(map(len, texts)), self.max_characters, "characters"),
        ):
            if count > most:
                raise Refusal(400, f"The request has {count:,} {what}, and the limit is {most:,}. Send it in parts.")

    def check_bytes(self, count: int) -> None:
        if count > self.max_bytes:
            raise Refusal(413, f"The request is larger than the limit of {self.max_bytes:,} bytes. Send it in parts.")
