"""The data of the parent, which is the model that is to be fine-tuned."""

import logging
from pathlib import Path

from nmt.corpus.directions import add_reversed_parts
from nmt.corpus.inputs import Corpus
from nmt.corpus.overlap import SeenSentences
from nmt.corpus.parts import NamedPart
from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.corpus.readers import Part
from nmt.errors import NmtError
from nmt.text.languages import known_language

log = logging.getLogger(__name__)


def sentences_of_parent(parent: Path, corpus: Corpus) -> SeenSentences | None:
    """What must not be held out of the corpus because the parent was trained on it, if that is known."""
    try:
        data = open_training_data(parent)
    except NmtError:
        log.info(
            f"The training data of {parent} cannot be found, so it was not checked whether that model has seen the "
            "validation and test pairs. If it has, its scores on them are too high."
        )
        return None
    old_languages = set(map(known_language, f"{data.source_language},{data.target_language}".split(",")))
    new_targets = {known_language(target) for _, target in corpus.directions}
    if None not in old_languages | new_targets and old_languages.isdisjoint(new_targets):
        return None  # It may know the sources, but it has seen no translation into these languages.
    return SeenSentences(data)


def held_out_parts(data: PreparedData, split: str, corpus: Corpus) -> list[Part]:
    """A held-out set of the parent's data, as far as it runs or can be turned in a direction of the corpus."""
    sources, targets = data.text(split)

    def make_part(part: NamedPart) -> Part:
        rows = slice(part.rows.start, part.rows.stop)
        return Part(str(data.folder), *part.origin.languages, lambda _: iter([(sources[rows], targets[rows])]))

    parts = add_reversed_parts(list(map(make_part, data.parts(split))))
    return [part for part in parts if (part.source, part.target) in corpus.directions]
