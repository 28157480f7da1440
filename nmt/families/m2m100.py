"""M2M100 (Fan et al. 2021). The source's tag starts the source, and the target's tag follows the decoder's start."""

import json
import re
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any, ClassVar

from sentencepiece import SentencePieceProcessor

from nmt.errors import NmtError
from nmt.families.base import Json, TransformersFamily
from nmt.families.huggingface import bart
from nmt.families.huggingface.added_tokens import (
    added_tokens_config,
    read_numbered_tokens,
    read_special_tokens,
    with_added_tokens,
)
from nmt.families.huggingface.files import SPECIAL_TOKENS, TOKENIZER_CONFIG
from nmt.families.weight_names import WeightNames
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import LanguageTokens, Vocabulary, load_sentencepiece
from nmt.vocabulary.imported import ImportedVocabulary, SideTokenizer, append_characters, number_pieces

MODEL = "sentencepiece.bpe.model"
TABLE = "vocab.json"

LANGUAGE_TAG = re.compile("__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})")  # M2M100 writes __de__, and NLLB deu_Latn.


class M2M100Vocabulary(ImportedVocabulary):
    """One SentencePiece model for both sides, a table that numbers its pieces, and the tags after those."""

    family = "m2m100"
    kind = "m2m"
    FILES: tuple[str, ...] = (MODEL, TABLE)
    tags_target = True

    def __init__(
        self, files: dict[str, bytes], *, tags: list[str], spare: int = 0, rows: int = 0, **settings: Any
    ) -> None:
        """Some of the `tags`, such as `<mask>`, may name no language.

        The embedding matrix has rows beyond the tags. Give their number as `spare`, or that of all its `rows`.
        """
        super().__init__(files, **settings)
        model = load_sentencepiece(files[MODEL])
        self.tags = tags
        self._pieces = self._pieces_by_id(model)
        self._spare = max(spare, rows - len(self._pieces) - len(tags))
        ids = self._number_rows(number_pieces(self._pieces), self._spare)
        self._source = self._target = SideTokenizer(model, ids)
        self.unk = self._target.unk
        self._start_of_sentence = ids["<s>"]  # The decoder starts from `</s>`, so this piece has no use.
        matches = map(LANGUAGE_TAG.fullmatch, [*tags, *(token.content for token in self.added)])
        self._tag_ids = {match[1] or match[2]: ids[match[0]] for match in matches if match}
        self.sources = self.targets = sorted(self._tag_ids)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"spare": self._spare, "tags": self.tags}

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        assert source and target
        return LanguageTokens(source_prefix=(self._tag_ids[source],), decoder_prompt=(self.bos, self._tag_ids[target]))

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        wanted = characters[0] | characters[1]
        files = {MODEL: append_characters(self.files[MODEL], wanted)}
        added = sorted(wanted - self._target.ids.keys())
        if added and TABLE in self.FILES:
            files[TABLE] = json.dumps(number_pieces([*self._pieces, *added])).encode()
        return self._copy_with(files)

    def _pieces_by_id(self, model: SentencePieceProcessor) -> list[str]:
        ids = json.loads(self.files[TABLE])
        if sorted(ids.values()) != list(range(len(ids))):
            raise ValueError(f"{TABLE} does not number its pieces from 0")
        return sorted(ids, key=ids.get)

    def _textless_ids(self) -> Iterable[int]:
        return [self._start_of_sentence, *self._tag_ids.values(), *super()._textless_ids()]


class M2M100(TransformersFamily):
    title = "M2M100"
    model_type = "m2m_100"
    vocabulary_class: ClassVar[type[Vocabulary]] = M2M100Vocabulary
    config_defaults: ClassVar[Json] = {
        "activation_function": "relu",
        "decoder_start_token_id": 2,
        "dropout": 0.1,
        "eos_token_id": 2,
        "max_position_embeddings": 1024,
        "pad_token_id": 1,
        "scale_embedding": True,
    }

    def read_config(self, hf_config: Json, tensors: Tensors) -> Json:
        if hf_config["pad_token_id"] != 1:
            raise ValueError("its positions count from another padding id than 1")
        return bart.read_config(hf_config, tensors) | {"norm": "pre", "positions": "m2m"}

    def read_vocabulary(self, folder: Path, hf_config: Json, config: ModelConfig, **special_ids: int) -> Vocabulary:
        tags = read_tags(folder)
        if not any(map(LANGUAGE_TAG.fullmatch, tags)):
            problem = f"Neither {TOKENIZER_CONFIG} nor {SPECIAL_TOKENS} in {folder} lists the model's languages."
            raise NmtError(problem, "Copy or download the tokenizer's files too.")
        vocabulary = self.vocabulary_class.read(folder, rows=config.vocab_size, tags=tags, **special_ids)
        return with_added_tokens(vocabulary, folder, config.vocab_size)

    def embedding_names(self, config: ModelConfig) -> list[str]:
        return bart.embedding_names(config)

    def unused_tensors(self, tensors: Tensors, config: ModelConfig) -> set[str]:
        """Transformers computes the positional encodings anew too, whatever the checkpoint holds."""
        return {bart.OUTPUT_BIAS, *(name for name in tensors if name.endswith(".embed_positions.weights"))}

    def weight_names(self, config: ModelConfig) -> WeightNames:
        return bart.weight_names(config)

    def hf_config(self, model: TrainedModel) -> Json:
        return bart.hf_config(model.config) | {"architectures": ["M2M100ForConditionalGeneration"], "bos_token_id": 0}

    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        assert isinstance(model.vocabulary, M2M100Vocabulary)
        return {"tokenizer_class": "M2M100Tokenizer"} | added_tokens_config(model.vocabulary)


def read_tags(folder: Path) -> list[str]:
    """The tags that directly follow the pieces, in the order of their ids. Any later ones count as added tokens.

    The oldest files only list them. Newer ones number them, and may list only those that a fine-tuner added.
    """
    numbered = {token.content: number for number, token in read_numbered_tokens(folder).items()}
    unnumbered = [token for token in read_special_tokens(folder) if token not in numbered]
    if any(map(LANGUAGE_TAG.fullmatch, unnumbered)):
        return unnumbered
    tags = [token for token in numbered if LANGUAGE_TAG.fullmatch(token) or token == "<mask>"]
    return [tag for place, tag in enumerate(tags) if numbered[tag] == numbered[tags[0]] + place]
