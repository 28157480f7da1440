"""The limits on what a server takes on."""

from collections.abc import Sequence
from dataclasses import dataclass

from nmt.server.errors import RequestError


@dataclass(frozen=True)
class Limits:
    """The limits on requests, and on the translated files that wait to be downloaded."""

    max_bytes: int = 5_000_000  # This limits a request's body, and so a file.
    max_characters: int = 100_000  # This limits all the texts of a request together.
    max_texts: int = 500
    max_queue: int = 64  # This many requests may be accepted and not yet answered.
    upload_seconds: float = 60  # A body must arrive within this time.
    download_seconds: float = 1800  # A translated file is kept for this long.
    download_bytes: int = 200_000_000  # This limits all the translated files together.

    def check_texts(self, texts: Sequence[str]) -> None:
        """Refuse a request that has too many texts, or too many characters in them."""
        _check_count(len(texts), self.max_texts, "texts")
        _check_count(sum(map(len, texts)), self.max_characters, "characters")

    def check_bytes(self, count: int) -> None:
        """Refuse a body or a file that is too large."""
        if count > self.max_bytes:
            raise RequestError(
                413, f"The request is larger than the limit of {self.max_bytes:,} bytes. Send it in parts."
            )


def _check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise RequestError(400, f"The request has {count:,} {unit}, and the limit is {limit:,}. Send it in parts.")
