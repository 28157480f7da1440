"""The limits on what a server takes on."""

from collections.abc import Sequence
from dataclasses import dataclass

from nmt.server.errors import RequestError

_ARCHIVE_EXPANSION = 4  # A Word or Excel file may unpack to this many times the limit on a body.


@dataclass(frozen=True)
class Limits:
    """The limits on requests, on their time, and on what the server holds for all its clients together."""

    max_bytes: int = 5_000_000  # This limits a request's body, and so a file.
    max_characters: int = 100_000  # This limits all the texts of a request together.
    max_texts: int = 500
    max_queue: int = 64  # This many requests of each size may be accepted and not yet answered.
    max_model_memory: int = 2_000_000_000  # This limits the bytes that the models on demand hold together.
    max_correction_characters: int = 20_000  # This limits a corrected text, and its translation too.
    max_correction_bytes: int = 20_000_000  # This limits the file of corrections.

    # These two grow where the limits above need it.
    min_buffer_bytes: int = 200_000_000
    min_connections: int = 1024

    header_seconds: float = 10  # A request's headers must arrive within this time.
    transfer_seconds: float = 60  # A body must arrive, and a reply must be read, within this time.
    crowded_transfer_seconds: float = 5  # This is allowed instead while others wait for room in the buffers.
    wait_seconds: float = 30  # A request waits this long for room, before it is refused.
    retry_seconds: float = 10  # A model that could not be downloaded or loaded is not tried again for this long.
    download_seconds: float = 1800  # A translated file is kept for this long.
    cpu_seconds: float = 60  # A worker process may use this much CPU time for a request, besides the model's.
    cpu_seconds_per_byte: float = 1e-4  # It may use this much more for each byte or character of the request.

    @property
    def buffer_bytes(self) -> int:
        """The budget for bodies, replies and translated files together."""
        return max(self.min_buffer_bytes, 10 * self.max_bytes)

    @property
    def max_connections(self) -> int:
        return max(self.min_connections, 16 * self.max_queue)

    @property
    def max_requests(self) -> int:
        """With this many requests in the server, no more may wait for room. That leaves connections free."""
        return self.max_connections * 3 // 5

    def check_texts(self, texts: Sequence[str]) -> None:
        """Refuse a request that has too many texts, or too many characters in them."""
        _check_count(len(texts), self.max_texts, "texts")
        _check_count(sum(map(len, texts)), self.max_characters, "characters")

    def check_correction(self, source: str, target: str) -> None:
        """Refuse a correction of which a side is too long."""
        self.check_texts([source])
        _check_count(max(len(source), len(target)), self.max_correction_characters, "characters in a corrected text")

    def check_bytes(self, count: int) -> None:
        """Refuse a body or a file that is too large."""
        if count > self.max_bytes:
            raise RequestError(
                413, f"The request is larger than the limit of {self.max_bytes:,} bytes. Send it in parts."
            )

    def check_archive(self, total_bytes: int) -> None:
        """Refuse a Word or Excel file that unpacks to too much. Its XML takes far more bytes than its text would."""
        limit = _ARCHIVE_EXPANSION * self.max_bytes
        if total_bytes > limit:
            raise RequestError(413, f"The file unpacks to more than the limit of {limit:,} bytes. Send it in parts.")


def _check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise RequestError(400, f"The request has {count:,} {unit}, and the limit is {limit:,}. Send it in parts.")
