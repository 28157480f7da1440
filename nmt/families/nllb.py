"""NLLB-200 (NLLB Team 2022): M2M100's network, with tags such as `deu_Latn` and no table of ids."""

import json
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from nmt.families.base import Json
from nmt.families.huggingface.files import SPECIAL_TOKENS, TOKENIZER
from nmt.families.m2m100 import M2M100, MODEL, TABLE, M2M100Vocabulary
from nmt.store.models import TrainedModel
from nmt.vocabulary.imported import pieces_of

_SPECIAL_PIECES = ["<s>", "<pad>", "</s>", "<unk>"]


class NllbVocabulary(M2M100Vocabulary):
    family = "nllb"
    FILES = (MODEL,)

    def _pieces_by_id(self, model: SentencePieceProcessor) -> list[str]:
        """The order is SentencePiece's, with fairseq's four special pieces in place of its three."""
        return [*_SPECIAL_PIECES, *pieces_of(model)[3:]]


class Nllb(M2M100):
    title = "NLLB"
    vocabulary_class = NllbVocabulary
    extra_files = (SPECIAL_TOKENS, TOKENIZER)
    licence = "cc-by-nc-4.0"

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        return not (folder / TABLE).exists()

    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        """This tokenizer takes its tags only together with their ids."""
        vocabulary = model.vocabulary
        assert isinstance(vocabulary, NllbVocabulary)
        pieces = enumerate(vocabulary.target_pieces(range(len(vocabulary))))
        added = {number: {"content": piece, "special": True} for number, piece in pieces if piece in vocabulary.tags}
        return super().hf_tokenizer_config(model) | {"tokenizer_class": "NllbTokenizer", "added_tokens_decoder": added}

    def _read_tags(self, folder: Path) -> list[str]:
        """`tokenizer.json` has the tags with their ids. It takes 17 MB, but they stand at its top."""
        if not (folder / TOKENIZER).is_file():
            return super()._read_tags(folder)
        with (folder / TOKENIZER).open("rb") as file:
            _, _, rest = file.read(1 << 20).decode(errors="replace").partition('"added_tokens":')
        added, _ = json.JSONDecoder().raw_decode(rest.lstrip())
        in_order = sorted(added, key=lambda token: token["id"])
        tags = [token["content"] for token in in_order if token["id"] >= len(_SPECIAL_PIECES)]
        return tags or super()._read_tags(folder)
