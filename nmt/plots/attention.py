"""Where a model looks as it translates one sentence (§3.2.3, and figures 3 to 5)."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from nmt.errors import Argument, Message, NmtError
from nmt.model.arrays import load_network
from nmt.model.attention import RecordingAttention
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel
from nmt.text.normalizing import normalize
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import Direction

MOST_PIECES = 150  # the weights grow with the square of the length, and no picture of more can be read


class Map(NamedTuple):
    queries: list[str]  # the pieces that look
    keys: list[str]  # the pieces that they look at
    weights: np.ndarray  # [layers, heads, queries, keys]


class Selection(NamedTuple):
    """Layers and heads count from 1. `None` leaves the choice open."""

    kind: str = "cross"
    layer: int | None = None
    head: int | None = None


@dataclass(frozen=True)
class Recording:
    sentence: str
    translation: str
    maps: dict[str, Map]  # "encoder", "decoder" and "cross"

    def select(self, selection: Selection) -> Map:
        found = self.maps[selection.kind]
        for name, count in zip(("layer", "head"), found.weights.shape, strict=False):
            if (number := getattr(selection, name)) is not None and not 1 <= number <= count:
                raise NmtError(
                    Message(Argument(name), f" is {number}. This model's {selection.kind} attention has 1 to {count}.")
                )
        return found


def record(model: TrainedModel, sentence: str, source: str | None = None, target: str | None = None) -> Recording:
    """Translate, then run the model once more over the result to keep its weights."""
    vocabulary, config = model.vocabulary, model.config
    language_tokens, text = Direction(vocabulary, source, target, model.metadata.languages).split(sentence)
    most, [ids] = min(MOST_PIECES, config.max_positions - 1), vocabulary.encode_source([text])
    if (length := len(language_tokens.source_prefix) + len(ids)) > most:
        raise NmtError(f"The sentence has {length:,} pieces, and at most {most} can be shown.", "Give a shorter one.")
    unsplit = replace(model, metadata=replace(model.metadata, longest_source=most))
    translator = Translator(unsplit, device="cpu", precision="float32")
    [[best, *_]] = translator.search([sentence], source=source, target=target, bare=True)
    if not best.source_ids:
        raise NmtError("The sentence is empty.", "Give one in quotes.")

    written = [*language_tokens.decoder_prompt[1:], *best.target_ids]
    read = [vocabulary.bos, *written[:-1]]
    recorder = RecordingAttention()
    with torch.inference_mode():
        load_network(model)(Sequences.of([best.source_ids]), Sequences.of([read]), recorder)
    encoder, decoder = recorder.weights[: config.encoder_layers], recorder.weights[config.encoder_layers :]

    # A decoder position is named for the piece that it writes when it looks, and for the one it read when looked at.
    sources, targets = readable(vocabulary.source_pieces(best.source_ids)), readable(vocabulary.target_pieces(written))
    maps = {
        "encoder": Map(sources, sources, torch.cat(encoder).numpy()),
        "decoder": Map(targets, ["<s>", *targets[:-1]], torch.cat(decoder[0::2]).numpy()),
        "cross": Map(targets, sources, torch.cat(decoder[1::2]).numpy()),
    }
    return Recording(normalize(sentence), best.text, maps)


def readable(pieces: list[str]) -> list[str]:
    """`▁rot` and `es` become `rot` and `-es`."""
    return [
        f"-{piece}" if (before[-1:] + piece[:1]).isalpha() else piece.removeprefix("▁") or piece
        for before, piece in pairwise([" ", *pieces])
    ]
