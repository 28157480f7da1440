"""The paper's vocabulary: one byte-pair encoding, shared by source and target (§5.1)."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from sentencepiece import SentencePieceTrainer

from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import split_language_tag
from nmt.text.normalizing import normalize
from nmt.vocabulary import LanguageTokens, Vocabulary, load_sentencepiece

MODEL = "sentencepiece.model"
_FIXED_PIECES = 4 + 256  # There are four special pieces, and one for each byte.


class LearnedVocabulary(Vocabulary):
    """With several `pairs` of languages, a tag such as `>>de<<` before the source names the target, as in OPUS-MT."""

    family = "paper"
    kind = "sentencepiece"
    FILES = (MODEL,)
    wordwise = True

    def __init__(
        self, files: dict[str, bytes], lowercase: bool = False, pairs: Iterable[Sequence[str]] = (), **ids: int
    ) -> None:
        super().__init__(files, lowercase, **ids)
        self._model = load_sentencepiece(files[MODEL])
        self.pairs = [(source, target) for source, target in pairs]
        self.sources = sorted({source for source, _ in self.pairs})
        self.targets = sorted({target for _, target in self.pairs})
        self._tag_ids = {target: self._target_id(f">>{target}<<") for target in self.targets}

    def __len__(self) -> int:
        return len(self._model)

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if self.pairs:
            settings["pairs"] = self.pairs
        return settings

    def split_tag(self, line: str) -> tuple[str, str]:
        return split_language_tag(line) if self.pairs else ("", line)

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return None, tag.removeprefix(">>").removesuffix("<<")

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        prefix = (self._tag_ids[target],) if target else ()
        return LanguageTokens(prefix, decoder_prompt=(self.bos,))

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        line = self._with_known_spaces(line)
        return self._model.encode(line.lower() if self.lowercase else line)

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._model.id_to_piece(list(map(int, ids)))

    def _textless_ids(self) -> Iterable[int]:
        return self._tag_ids.values()

    def _decode_rows(self, rows: list[list[int]]) -> list[str]:
        return self._model.decode(rows, num_threads=1)

    def _target_id(self, piece: str) -> int:
        return self._model.piece_to_id(piece)


def learn_vocabulary(
    lines: Iterable[str], size: int, lowercase: bool = False, pairs: Sequence[tuple[str, str]] = ()
) -> LearnedVocabulary:
    """Learn at most `size` pieces. All of `lines` is held in memory, so pass a sample of a large corpus.

    A model of several `pairs` of languages gets a tag for each target.
    """
    tags = sorted({f">>{target}<<" for _, target in pairs})
    normalized = (normalize(line, target=True) for line in lines)
    text = [line.lower() if lowercase else line for line in normalized if line]
    alphabet = set("".join(text)) - {" ", "▁"}
    if not alphabet:
        raise NmtError("There is no text to learn a vocabulary from.")
    min_size = _FIXED_PIECES + len(tags) + len(alphabet) + 1
    if size < min_size:
        raise NmtError(
            f"A vocabulary of {size:,} pieces is too small: the {len(alphabet):,} characters of this text, the 256 "
            f"bytes and the special pieces take {min_size:,}.",
            Message("Give ", Argument("vocab_size", min_size), " or, better, far more."),
        )
    control_symbols: dict[str, Any] = {"control_symbols": tags} if tags else {}  # No text is ever cut into these.
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,  # A small corpus runs out of pairs to merge.
        character_coverage=1.0,
        byte_fallback=True,  # No character is ever unknown.
        normalization_rule_name="identity",  # The default, NFKC, would turn 10⁶ into 106.
        max_sentence_length=max(10, *(len(line.encode()) for line in text)),
        pad_id=Vocabulary.pad,
        unk_id=Vocabulary.unk,
        bos_id=Vocabulary.bos,
        eos_id=Vocabulary.eos,
        num_threads=1,  # The count is stored in the model, whose bytes must not depend on the machine.
        minloglevel=2,
        **control_symbols,
    )
    return LearnedVocabulary({MODEL: model.getvalue()}, lowercase, pairs)
