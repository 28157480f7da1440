"""Marian's vocabulary, in which a piece's id is its place in the SentencePiece model."""

from collections.abc import Iterable, Set
from functools import cached_property

from nmt.vocabulary import Vocabulary, load_sentencepiece
from nmt.vocabulary.imported import ImportedVocabulary, SideTokenizer, append_characters, number_pieces, pieces_of

MODEL = "vocab.spm"
SOURCE_MODEL = "srcvocab.spm"  # It exists only where the source has a vocabulary of its own.


class FirefoxVocabulary(ImportedVocabulary):
    """It has no piece for the start or for padding. The end's id stands for both, as the network reads neither."""

    family = "firefox"
    kind = "firefox"
    FILES = (MODEL,)
    OPTIONAL_FILES = (SOURCE_MODEL,)

    def __init__(self, files: dict[str, bytes], lowercase: bool = False, **_special_ids: int) -> None:
        """The special ids of a record are passed over, since the SentencePiece models have them."""
        self._source = self._target = _read_side(files[MODEL])
        if SOURCE_MODEL in files:
            self._source = _read_side(files[SOURCE_MODEL])
            self.source_size = self._source.size
        eos = self._target.model.eos_id()
        if eos < 0 or self._source.model.eos_id() != eos:
            raise ValueError("it has no id for the end of a sentence that is the same on both sides")
        super().__init__(files, lowercase, pad=eos, bos=eos, eos=eos)
        self.unk = self._target.unk

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        for_source, for_target = characters
        if SOURCE_MODEL in self.files:
            additions = {SOURCE_MODEL: for_source, MODEL: for_target}
        else:
            additions = {MODEL: for_source | for_target}
        return self._copy_with({name: append_characters(self.files[name], new) for name, new in additions.items()})

    def _textless_ids(self) -> Iterable[int]:
        return self._control_ids

    @cached_property
    def _control_ids(self) -> list[int]:
        """An export of ours has such pieces: its own start and padding, and those that round up its size."""
        is_control = self._target.model.is_control(list(range(len(self))))
        return [number for number in range(len(self)) if is_control[number]]


def _read_side(content: bytes) -> SideTokenizer:
    model = load_sentencepiece(content)
    return SideTokenizer(model, number_pieces(pieces_of(model)))
