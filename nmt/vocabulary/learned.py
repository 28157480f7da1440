"""The paper's vocabulary: one byte-pair encoding, shared by source and target (§5.1)."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from sentencepiece import SentencePieceTrainer

from nmt.errors import NmtError, named
from nmt.text.languages import split_language_tag
from nmt.text.normalizing import normalize
from nmt.vocabulary import LanguageTokens, Vocabulary, processor

MODEL = "sentencepiece.model"
_FIXED_PIECES = 4 + 256  # the special pieces, and one for each byte


class LearnedVocabulary(Vocabulary):
    """With several `pairs` of languages, a tag such as `>>de<<` before the source names the target, as in OPUS-MT."""

    kind, FILES, wordwise = "sentencepiece", (MODEL,), True

    def __init__(
        self, files: dict[str, bytes], lowercase: bool = False, pairs: Iterable[Sequence[str]] = (), **ids: int
    ) -> None:
        super().__init__(files, lowercase, **ids)
        self._model = processor(files[MODEL])
        self.pairs = [(source, target) for source, target in pairs]
        self.sources, self.targets = (sorted({pair[side] for pair in self.pairs}) for side in (0, 1))
        self._tags = {target: self._target_id(f">>{target}<<") for target in self.targets}
        self.version = 2 if self.pairs else 1

    def __len__(self) -> int:
        return len(self._model)

    def split_tag(self, line: str) -> tuple[str, str]:
        return split_language_tag(line) if self.pairs else ("", line)

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return None, tag[2:-2]

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        return LanguageTokens((self._tags[target],) if target else (), (self.bos,))

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        line = self._with_known_spaces(line)
        return self._model.encode(line.lower() if self.lowercase else line)

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._model.id_to_piece(int(piece)) for piece in ids]

    def _never(self) -> set[int]:
        return super()._never() | {*self._tags.values()}

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({"pairs": self.pairs} if self.pairs else {})

    def _text(self, ids: list[int]) -> str:
        return self._model.decode(ids)

    def _target_id(self, piece: str) -> int:
        return self._model.piece_to_id(piece)


def learn(lines: Iterable[str], size: int, lowercase: bool, pairs: Sequence[tuple[str, str]]) -> LearnedVocabulary:
    tags = sorted({f">>{target}<<" for _, target in pairs})
    tidy = (normalize(line, target=True) for line in lines)
    text = [line.lower() if lowercase else line for line in tidy if line]
    alphabet = set("".join(text)) - {" ", "▁"}
    if not alphabet:
        raise NmtError("There is no text to learn a vocabulary from.")
    if size < (least := _FIXED_PIECES + len(tags) + len(alphabet) + 1):
        raise NmtError(
            f"A vocabulary of {size:,} pieces is too small: the {len(alphabet):,} characters of this text, the 256 "
            f"bytes and the special pieces take {least:,}. Give {named('vocab_size', least)} or, better, far more."
        )
    controls: dict[str, Any] = {"control_symbols": tags} if tags else {}  # no text is ever cut into these
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,  # a small corpus runs out of pairs to merge
        character_coverage=1.0,
        byte_fallback=True,  # no character is ever unknown
        normalization_rule_name="identity",  # the default, NFKC, would turn 10⁶ into 106
        max_sentence_length=max(10, *(len(line.encode()) for line in text)),
        pad_id=Vocabulary.pad,
        unk_id=Vocabulary.unk,
        bos_id=Vocabulary.bos,
        eos_id=Vocabulary.eos,
        num_threads=1,  # the count is stored in the model, whose bytes must not depend on the machine
        minloglevel=2,
        **controls,
    )
    return LearnedVocabulary({MODEL: model.getvalue()}, lowercase, pairs)
