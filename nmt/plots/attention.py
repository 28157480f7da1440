"""Where a model looks as it translates one sentence (§3.2.3, and figures 3 to 5)."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from nmt.engines.pytorch.attention import RecordingAttention
from nmt.errors import Argument, Message, NmtError
from nmt.model.arrays import load_network
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel
from nmt.text.normalizing import normalize
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import Direction

MAX_PIECES = 150  # The weights grow with the square of the length, and no picture of more pieces can be read.


class AttentionMap(NamedTuple):
    """One kind of attention in every layer and head. The queries are the pieces that look at the keys."""

    queries: list[str]
    keys: list[str]
    weights: np.ndarray  # [layers, heads, queries, keys]


class Selection(NamedTuple):
    """The attention to show. Layers and heads count from 1, and `None` leaves the choice open."""

    kind: str = "cross"
    layer: int | None = None
    head: int | None = None


@dataclass(frozen=True)
class SentenceAttention:
    """A sentence, its translation, and the attention maps of the kinds "encoder", "decoder" and "cross".

    A model with an SSRU decoder has no map of the kind "decoder".
    """

    sentence: str
    translation: str
    maps: dict[str, AttentionMap]

    def check_selection(self, selection: Selection) -> None:
        """Refuse a kind, a layer or a head that the model does not have."""
        if selection.kind not in self.maps:
            advice = Message("Give ", Argument("kind", "cross"), " or ", Argument("kind", "encoder"), ".")
            raise NmtError("This model's decoder has an SSRU in place of self-attention.", advice)
        layers, heads, *_ = self.maps[selection.kind].weights.shape
        for name, number, count in (("layer", selection.layer, layers), ("head", selection.head, heads)):
            if number is not None and not 1 <= number <= count:
                raise NmtError(
                    Message(Argument(name), f" is {number}. This model's {selection.kind} attention has 1 to {count}.")
                )


def record_attention(
    model: TrainedModel, sentence: str, source: str | None = None, target: str | None = None
) -> SentenceAttention:
    """Translate a sentence, and then run the model once more over the result to record its attention weights."""
    vocabulary = model.vocabulary
    config = model.config
    language_tokens, text = Direction(vocabulary, source, target, model.metadata.languages).split(sentence)
    max_pieces = min(MAX_PIECES, config.max_positions - 1)
    [source_ids] = vocabulary.encode_source([text])
    length = len(language_tokens.source_prefix) + len(source_ids)
    if length > max_pieces:
        raise NmtError(
            f"The sentence has {length:,} pieces, and at most {max_pieces} can be shown.", "Give a shorter one."
        )

    # The translator would split a sentence that is longer than any that the model was trained on.
    unsplit_model = replace(model, metadata=replace(model.metadata, longest_source=max_pieces))
    translator = Translator(unsplit_model, device="cpu", precision="float32")
    [[best, *_]] = translator.search([sentence], source=source, target=target, bare=True)
    if not best.source_ids:
        raise NmtError("The sentence is empty.", "Give one in quotes.")

    decoder_output = [*language_tokens.decoder_prompt[1:], *best.target_ids]
    decoder_input = [vocabulary.bos, *decoder_output[:-1]]
    recorder = RecordingAttention()
    with torch.inference_mode():
        load_network(model)(Sequences.from_lists([best.source_ids]), Sequences.from_lists([decoder_input]), recorder)

    # As a query, a decoder position is named for the piece that it writes. As a key, it is named for the one it read.
    source_labels = readable_pieces(vocabulary.source_pieces(best.source_ids))
    output_labels = readable_pieces(vocabulary.target_pieces(decoder_output))
    input_labels = ["<s>", *output_labels[:-1]]
    labels = {
        "encoder": (source_labels, source_labels),
        "decoder": (output_labels, input_labels),
        "cross": (output_labels, source_labels),
    }
    maps = {
        kind: AttentionMap(*labels[kind], torch.cat(layers).numpy())
        for kind, layers in recorder.weights.items()
        if layers
    }
    return SentenceAttention(normalize(sentence), best.text, maps)


def readable_pieces(pieces: list[str]) -> list[str]:
    """Mark the pieces that continue a word instead of those that begin one: `▁rot` and `es` become `rot` and `-es`."""
    labels = []
    for previous, piece in pairwise([" ", *pieces]):
        continues_word = (previous[-1:] + piece[:1]).isalpha()
        if continues_word:
            labels.append(f"-{piece}")
        elif piece == "▁":
            labels.append(piece)
        else:
            labels.append(piece.removeprefix("▁"))
    return labels
