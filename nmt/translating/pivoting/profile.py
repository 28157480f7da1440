"""The profile of two models in a row, which reads what the first reads and writes what the second writes."""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmt.errors import NmtError
from nmt.text.languages import base_language
from nmt.translating.alphabet import Alphabet
from nmt.translating.context import ModelProfile
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction


class PivotVocabulary(Vocabulary):
    """The source side of one vocabulary, and the target side of another. It is never stored."""

    def __init__(self, first: Vocabulary, second: Vocabulary) -> None:
        super().__init__({}, first.lowercase or second.lowercase, second.pad, second.bos, second.eos)
        self.unk = second.unk
        self.added_words = first.added_words
        self.source_size = first.source_size or len(first)
        self.wordwise = first.wordwise and second.wordwise
        self._first, self._second = first, second

    def __len__(self) -> int:
        return len(self._second)

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        return (self._second if target else self._first).encode_line(line, target=target)

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._first.source_pieces(ids)

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._second.target_pieces(ids)

    def _decode_rows(self, rows: list[list[int]]) -> list[str]:
        return self._second._decode_rows(rows)

    def _target_id(self, piece: str) -> int:
        return self._second._target_id(piece)


class PivotAlphabet(Alphabet):
    """A sign such as `€` is copied from text to text, so it bypasses both models if either would lose it.

    Letters, digits and a language's own punctuation are translated, so only the first model has to read them. What
    takes long to work out comes from the two models' own alphabets, as a server makes this one for every request.
    """

    def __init__(self, vocabulary: Vocabulary, first: Alphabet, second: Alphabet) -> None:
        super().__init__(vocabulary)
        self._first, self._second = first, second

    def knows_script(self, character: str) -> bool:
        return self._first.knows_script(character)

    @property
    def unwritable_capitals(self) -> list[str]:
        return self._second.unwritable_capitals

    @property
    def target_pieces(self) -> str:
        return self._second.target_pieces

    def _can_read(self, character: str) -> bool:
        if self._first.readable_form(character) != character:
            return False
        is_copied = unicodedata.category(character)[0] == "S" or character in string.punctuation
        if not is_copied:
            return True
        plain = unicodedata.normalize("NFKC", character)  # The `￥` of Chinese is `¥` in English.
        return self._first.can_write(plain) and self._second.is_readable(plain)


@dataclass
class PivotProfile(ModelProfile):
    """What `pivot_profile` returns."""

    first: ModelProfile
    second: ModelProfile

    def __post_init__(self) -> None:
        super().__post_init__()
        self.alphabet = PivotAlphabet(self.vocabulary, self.first.alphabet, self.second.alphabet)
        self.encode = self.first.encode
        self.source_eos = self.first.source_eos
        # The runner gives the attention of one head, which looks at a piece's source in the step that writes the piece.
        self.head_weights[self.vocabulary.language_tokens(None, None)] = np.array([1, 0], np.float32)

    @property
    def legs(self) -> tuple[ModelProfile, ...]:
        return self.first, self.second


def pivot_profile(first: ModelProfile, second: ModelProfile) -> ModelProfile:
    """The profile of translating with `first`, and then translating the result with `second`."""
    written, read = first.metadata.target_language, second.metadata.source_language
    if written and read and base_language(written) != base_language(read):
        raise NmtError(
            f"The first model translates into {written}, but the second from {read}.",
            "Give two models that share their middle language.",
        )
    licences = dict.fromkeys(leg.metadata.licence for leg in (first, second))
    metadata = replace(
        second.metadata,
        source_language=first.metadata.source_language,
        longest_source=min(first.metadata.longest_source, second.metadata.longest_source),
        licence=" and ".join(filter(None, licences)) or None,
    )
    return PivotProfile(
        PivotVocabulary(first.vocabulary, second.vocabulary),
        metadata,
        second.config,
        [*first.fingerprints, "then", *second.fingerprints],  # This differs from an ensemble of the same models.
        " and ".join(dict.fromkeys([first.device, second.device])),
        " and ".join(dict.fromkeys([first.precision, second.precision])),
        min(_positions_for_text(first), _positions_for_text(second)),
        first,
        second,
    )


def _positions_for_text(model: ModelProfile) -> int:
    """The positions that a model has left on either side, once it has been told its languages."""
    prefix, prompt = Direction(model.vocabulary, default=model.metadata.languages).language_tokens()
    return model.max_positions - max(len(prefix), len(prompt) - 1)
