"""Bytes to text: which encoding a file is in, and the line of any byte that is not text."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from nmt.errors import NmtError, named
from nmt.text import streams

log = logging.getLogger(__package__)

_BOMS = {  # UTF-32 first: its little-endian mark begins with that of UTF-16
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class EncodingError(NmtError):
    pass


def decode(
    blocks: Iterator[bytes],
    name: str,
    *,
    encoding: str | None = None,
    lenient: bool = False,
    pipe: bool = False,
    legacy: str | None = None,
    warn: Callable[[str], None] = log.warning,
    remedy: str | None = None,
) -> Iterator[str]:
    """Turn bytes into pieces of text, none of them empty.

    A byte order mark decides the encoding. Otherwise it is settled where the text first leaves ASCII: UTF-8 if it
    is that, else `encoding`, else `legacy`, which the file declares. A pipe is never waited for, and obeys `encoding`.
    UTF-8 comes first because one option serves several files, and editors keep a declaration that is no longer true.
    A bad byte is an error that advises `remedy`, unless `lenient` replaces it with a warning.
    """
    remedy = remedy or f"name its encoding with {named('encoding')} (such as cp1251 or gb18030), or save it as UTF-8"
    head, blocks = streams.peek(blocks, 4, until=b"\n") if pipe else streams.peek(blocks, 4096)
    encoding = next((codec for codec, marks in _BOMS.items() if head.startswith(marks)), None) or _codec(encoding, head)
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    line, start, warned, settled = 1, True, False, bool(encoding and (pipe or encoding.startswith("utf")))
    for block in itertools.chain(filter(None, blocks), [b""]):
        if not settled and (not block.isascii() or (start and b"\0" in block)):
            more = b"" if pipe else streams.peek(blocks, 4096)[0]
            block, sample = block + more, _sample(block + more, whole=not pipe and len(more) < 4096)
            encoding, settled = _settle(sample, name, encoding, legacy, warn, remedy), True
            decoder = codecs.getincrementaldecoder(encoding)()
        text, problem = _decode_block(decoder, block)
        if "\0" in text or problem is not None:
            where = line + text.count("\n", 0, text.index("\0") if problem is None else problem)
            cause = "has a NUL byte" if problem is None else f"is not valid {(encoding or 'utf-8').upper()}"
            if not lenient:
                raise EncodingError(f"{name}, line {where} {cause}. If this is text, {remedy}.")
            if not warned:
                warn(
                    f"{name}, line {where} {cause}. Bad bytes are replaced; {named('encoding')} names another encoding."
                )
            text, warned = text.replace("\0", " "), True
        if start and text:
            text, start = text.removeprefix("\ufeff"), False
        if text:
            line += text.count("\n")
            yield text


def _decode_block(decoder: codecs.IncrementalDecoder, block: bytes) -> tuple[str, int | None]:
    """The text, with bad bytes replaced, and the position of the first of them. An empty block ends the input."""
    state, decoder.errors = decoder.getstate(), "strict"
    try:
        return decoder.decode(block, not block), None
    except UnicodeError:
        decoder.setstate(state)
        decoder.errors = "replace"
        text = decoder.decode(block, not block)
        return text, max(text.find("\ufffd"), 0)


def _codec(encoding: str | None, head: bytes) -> str | None:
    if encoding is None:
        return None
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # refuses codecs that are not for text, such as zlib
        b"\xff".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise NmtError(f"{encoding!r} is not an encoding. Try {named('encoding', 'utf-8')} or cp1252.") from None
    codec = codecs.lookup(encoding).name
    if codec in ("utf-16", "utf-32"):  # without a mark, these names leave the byte order open
        return codec + ("-be" if head[0::2].count(0) > head[1::2].count(0) else "-le")
    return codec


def _sample(block: bytes, whole: bool) -> bytes:
    """The first lines that leave ASCII, without a character that the block cuts. UTF-16 has no lines as bytes."""
    if block.count(0, 0, 4096) > 1:
        return block[: block.rfind(b"\n\0", 0, 4096) // 2 * 2] if b"\n\0" in block[100:4096] else block[:4096]
    lines = (block if whole else block.rstrip(bytes(range(128, 256)))).replace(b"\0", b" ").splitlines(keepends=True)
    return b"".join([line for line in lines if not line.isascii()][:20])


def _settle(
    sample: bytes, name: str, given: str | None, legacy: str | None, warn: Callable[[str], None], remedy: str
) -> str:
    """What charset-normalizer declines is read as UTF-8, so that its first bad byte is reported by line."""
    # Valid UTF-8 is no guess, and the library would refuse it where it is odd, as a model's loops are.
    found = "utf-8" if 0 not in sample and sample.decode(errors="ignore").encode() == sample else _guess(sample)
    if found == "utf-8":
        if given:
            warn(f"{name} is valid UTF-8, and is read as such rather than as {given}.")
        return found
    if given:
        return given
    with suppress(NmtError):  # such as the "CHARSET" of a gettext template
        declared = _codec(legacy, sample)
        if declared and not declared.startswith(("utf", "ascii")):
            return "cp1252" if declared == "iso8859-1" else declared  # what Windows means by that name
    if found == "cp1252" and (shown := re.search(".{0,40}[^\0-\x7f].{0,40}", sample.decode("cp1252"))):
        warn(f"{name} is not UTF-8, and is read as Windows-1252: {shown[0].strip()!r}. If that is wrong, {remedy}.")
    return found or "utf-8"


def _guess(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Offered UTF-16 for text without NULs, it takes short lines of any encoding for Chinese.
    best = from_bytes(sample, cp_isolation=_NARROW + _WIDE * (0 in sample), preemptive_behaviour=False).best()
    return codecs.lookup(best.encoding).name if best else None
