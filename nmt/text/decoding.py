"""Bytes to text. chardet says which encoding a file is in, and Python's codecs decode it."""

import codecs
import functools
import io
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator

from nmt.errors import Argument, Message, MessageLike, NmtError

log = logging.getLogger(__package__)

# chardet chooses among the encodings that files are still saved in.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"),
    *("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949", "iso8859-2", "koi8-r", "mac-roman"),
)
# On a few words many code pages score alike, and Windows-1252 is by far the commonest. So it gets a head start, and
# the code pages that make a word of a lone accented letter, such as Russian и of Italian è, need a clear lead.
_HEAD_STARTS = {"cp1252": 0.02}
_WEIGHTS = dict.fromkeys(("cp1251", "cp1253", "cp1255", "cp1256", "cp1258", "cp874", "koi8-r"), 0.35)
# chardet can only guess at these, since they have no byte order mark.
_UNMARKED_UNICODE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# No document is saved in these. Some take quadratic time, and the others can spell a lone surrogate.
_ESCAPE_CODECS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7")
_SAMPLE_LINES = 20
_MIN_BLOCK = 4096
_DEFAULT_ADVICE = Message(
    "name its encoding with ", Argument("encoding"), " (such as cp1251 or gb18030), or save it as UTF-8"
)


class EncodingError(NmtError):
    """A file is not text in the encoding that it is read in."""


class TextDecoder:
    """Decodes one file or pipe. ASCII is the same in every code page, so it chooses where the text leaves ASCII."""

    def __init__(
        self,
        name: str,
        *,
        encoding: str | None = None,
        declared: str | None = None,
        is_pipe: bool = False,
        errors: str = "strict",
        warn: Callable[[MessageLike], None] = log.warning,
        advice: MessageLike = _DEFAULT_ADVICE,
    ) -> None:
        """The user names `encoding`, and the file may have `declared` one. Both count only if it is not in Unicode.

        That is because one `encoding` serves several files, and editors keep a declaration that is no longer true.
        `advice` is a clause that says what to do about a wrong encoding.
        """
        self.codec: str | None = None  # This is set once the text has left ASCII.
        self._name = name
        self._named = None if encoding is None else _text_codec(encoding)
        if encoding is not None and self._named is None:
            raise NmtError(
                f"{encoding!r} is not an encoding.", Message("Try ", Argument("encoding", "utf-8"), " or cp1252.")
            )
        self._declared = _declared_code_page(declared)
        self._is_pipe = is_pipe
        self._errors = errors
        self._warn = warn
        self._advice = advice

    def decode(self, blocks: Iterable[bytes]) -> Iterator[str]:
        """Yield the text in pieces, none of them empty."""
        blocks = _joined(blocks, self._is_pipe)
        decoder = codecs.getincrementaldecoder(self._named or "ascii")(self._errors)
        line = 1
        has_warned = False
        for block in itertools.chain(blocks, [b""]):  # The empty block tells the decoder that the input has ended.
            if self.codec is None and (not block.isascii() or (line == 1 and b"\0" in block)):
                if not self._is_pipe:  # The block may have only the first of the lines that tell the encoding.
                    block += next(blocks, b"")
                self.codec = self._choose_codec(_sample(block))
                decoder = codecs.getincrementaldecoder(self.codec)(self._errors)
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                lines_before = error.object[: error.start].decode(error.encoding, "replace").count("\n")
                title = _title(self.codec or self._named or "ascii")
                raise self._error(line + lines_before, f"is not valid {title}") from None
            except UnicodeError:  # UTF-16 and UTF-32 raise this where nothing tells the order of their bytes.
                raise EncodingError(
                    f"{self._name} has no byte order mark.",
                    Message("Give ", Argument("encoding", f"{self._named}-le"), f" or {self._named}-be."),
                ) from None
            if "\0" in text and self._errors == "strict":
                raise self._error(line + text.count("\n", 0, text.index("\0")), "has a NUL byte")
            if self._errors == "replace" and not has_warned and ("\0" in text or "\ufffd" in text):
                self._warn(f"{self._name} has bytes that are not text. They are replaced.")
                has_warned = True
            if text:
                line += text.count("\n")
                yield text

    def _choose_codec(self, sample: bytes) -> str:
        good, bad = _count_utf8(sample)
        if sample.startswith(codecs.BOM_UTF8):
            detected: str | None = "utf-8-sig"
        elif good and not bad and b"\0" not in sample:  # Loading chardet would delay the first line by 0.1 s.
            detected = "utf-8"
        else:
            detected = _detect(sample)
        if detected in _UNMARKED_UNICODE and self._named in ("utf-8", *_UNMARKED_UNICODE):
            return self._named
        if detected and detected.startswith("utf"):
            if self._named and not self._named.startswith("utf"):
                self._warn(
                    f"{self._name} is valid {_title(detected)}, and is read as such rather than as {self._named}."
                )
            return detected
        if stated := self._named or self._declared:
            return stated
        if not detected or good >= bad > 0:
            # One bad byte makes chardet rule UTF-8 out, and a code page would garble all the good characters.
            return "utf-8"  # The file is then refused, with the line of its first bad byte.
        example = re.search(r".{0,40}[^\0-\x7f].{0,40}", sample.decode(detected, "replace"))
        guess = f"{self._name} is not UTF-8, and is read as {_title(detected)}: {example and example[0].strip()!r}."
        self._warn(Message(guess, " If that is wrong, ", self._advice, "."))
        return detected

    def _error(self, line: int, cause: str) -> EncodingError:
        return EncodingError(f"{self._name}, line {line} {cause}.", Message("If this is text, ", self._advice, "."))


@functools.lru_cache(4)  # A file is often read several times.
def _detect(sample: bytes) -> str | None:
    """The likeliest encoding, or None if the bytes are no text."""
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None
    )
    scores = {
        name: guess["confidence"] * _WEIGHTS.get(name, 1) + _HEAD_STARTS.get(name, 0)
        for guess in guesses
        if (name := guess["encoding"])
    }
    return max(scores, key=scores.__getitem__, default=None)


def _count_utf8(sample: bytes) -> tuple[int, int]:
    """How many characters beyond ASCII are good UTF-8, and how many are bad. One that is cut off is neither."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    bad = text.count("\ufffd") - sample.count("\ufffd".encode())
    return len(text) - len(text.encode("ascii", "ignore")) - bad, bad


def _sample(block: bytes) -> bytes:
    """The first lines that leave ASCII. A damaged byte further on is then reported, and does not change the verdict."""
    if b"\0" in block[:_MIN_BLOCK]:  # UTF-16 and UTF-32 cannot be cut into lines as bytes.
        return block[:_MIN_BLOCK]
    lines = (line for line in block.splitlines(keepends=True) if not line.isascii())
    return b"".join(itertools.islice(lines, _SAMPLE_LINES))


def _joined(blocks: Iterable[bytes], is_pipe: bool) -> Iterator[bytes]:
    """Join blocks that are too small to judge by. A pipe is never waited for once a line has ended."""
    held = b""
    for block in blocks:
        held += block
        if len(held) >= _MIN_BLOCK or (is_pipe and b"\n" in held[-len(block) - 3 :]):
            yield held
            held = b""
    if held:
        yield held


def is_escape_codec(encoding: str) -> bool:
    """Whether this names one of Python's ways to spell Unicode in ASCII, such as punycode."""
    try:
        return codecs.lookup(encoding).name in _ESCAPE_CODECS
    except LookupError:
        return False


def _text_codec(encoding: str) -> str | None:
    """Python's name for an encoding, or None if it is no encoding of text, as zlib and idna are not."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
        b"\xff".decode(encoding, "replace")
    except (LookupError, ValueError):
        return None
    return codecs.lookup(encoding).name


def _declared_code_page(declared: str | None) -> str | None:
    """The encoding that a file declares, unless that is Unicode, ASCII, or the `CHARSET` of a gettext template."""
    codec = _text_codec(declared) if declared else None
    if codec is None or codec.startswith(("utf", "ascii")):
        return None
    return "cp1252" if codec == "iso8859-1" else codec  # Windows and browsers mean this by ISO-8859-1.


def _title(codec: str) -> str:
    return codec.removesuffix("-sig").upper().replace("CP125", "Windows-125")
