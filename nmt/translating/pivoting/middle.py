"""The first leg: from the ids of a source to its middle text, as the second model reads it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from nmt.engines.engine import ForcedPair, SearchRequest
from nmt.markup.inline import Inline, to_plain_text
from nmt.text.normalizing import normalize
from nmt.text.words import TOKEN
from nmt.translating.alphabet import Alphabet
from nmt.translating.checking import check
from nmt.translating.context import Context
from nmt.translating.forms import Middle, Output, Passage, ProtectedSentence
from nmt.translating.generating import generate
from nmt.translating.pipeline import translate_passages
from nmt.translating.protecting import protect
from nmt.translating.protecting.unreadable import protect_names
from nmt.translating.restoring import restore
from nmt.translating.retrying import retry

Item = SearchRequest | ForcedPair

_CACHED_SOURCES = 30_000  # A chunk of lines seldom has more sentences.
_BYTE_PIECE = re.compile(rb"<0x([0-9A-F]{2})>")


class _Source(NamedTuple):
    """All that a middle text depends on, besides the options."""

    ids: tuple[int, ...]  # These end in `eos`.
    stand_ins: tuple[str, ...]


class FirstLeg:
    """Finds the middle texts of one call. Each depends only on its source and on the options, and is searched once."""

    def __init__(self, first: Context, second: Context) -> None:
        self._first = first
        self._second = second
        self._cache: LRUCache[_Source, Middle] = LRUCache(_CACHED_SOURCES)

    def middles(self, items: Sequence[Item], on_progress: Callable[[float], None] | None = None) -> dict[Item, Middle]:
        """The middle text of each item's source. `on_progress` is called with the fraction that has been searched."""
        sources = {item: _Source(item.source, item.stand_ins) for item in items}
        cached = {source: self._cache.get(source) for source in sources.values()}
        middles = {source: middle for source, middle in cached.items() if middle}
        missing = [source for source in cached if source not in middles]
        for source, output in zip(missing, self._translate(missing, on_progress), strict=True):
            middles[source] = self._cache[source] = self._to_middle(output)
        return {item: middles[source] for item, source in sources.items()}

    def _translate(self, sources: list[_Source], on_progress: Callable[[float], None] | None) -> list[Output]:
        """Take the sources through the stages that follow `protect`, so that a loop is mended before it is read."""
        context = self._first
        drafts = generate(context, [self._to_sentence(source) for source in sources], on_progress)
        outputs = restore(context, drafts)
        check(context, outputs)
        return [best for best, *_ in retry(context, outputs, partial(translate_passages, context))]

    def _to_sentence(self, source: _Source) -> ProtectedSentence:
        """The model reads the ids as they are. The checks and the retries need the text that they spell."""
        ids = list(source.ids[:-1])
        spelt = "".join(self._first.vocabulary.source_pieces(ids)).replace("<unk>", "\ufffd").replace("▁", " ")
        encoded = _BYTE_PIECE.sub(lambda piece: bytes([int(piece[1], 16)]), spelt.encode())
        text = normalize(encoded.decode(errors="replace"))
        passage = Passage([Inline("text", text)], self._first.direction.language_tokens(), seed=())
        if not source.stand_ins:
            return ProtectedSentence(passage, passage.inlines, text, ids)

        # The second model could not place a stand-in that it has not read, so each is a placeholder for the first.
        passage.inlines = protect_names(passage.inlines, frozenset(source.stand_ins))
        passage.remedies = ("digits",)
        return protect(self._first, [passage])[0]

    def _to_middle(self, output: Output) -> Middle:
        """Encode the first model's translation for the second, and note whatever does not get across."""
        second = self._second
        problems = output.problems - {"number"}  # All that matters of a number is how it comes out at the end.
        if any(draft.is_generated and not draft.text for draft in output.drafts):
            problems.add("omission")

        text = normalize(to_plain_text(output.inlines))
        unreadable: set[str] = set()
        if second.options.protect and not second.alphabet.is_readable(text):
            text = second.alphabet.respell(text)
            unreadable = {token for token in TOKEN.findall(text) if not second.alphabet.is_readable(token)}
            text = normalize(_without_unknown_accents(text, second.alphabet))
        if unreadable:
            problems.add("spelling")

        ids = second.encode(text)
        max_pieces = max(1, second.max_positions - len(second.direction.language_tokens().source_prefix) - 1)
        if len(ids) > max_pieces:
            problems.add("cut-off")
        hypotheses = [draft.hypothesis for draft in output.drafts]
        return Middle(
            text,
            tuple(ids[:max_pieces]),
            log_probs=[log_prob for hypothesis in hypotheses for log_prob in hypothesis.log_probs],
            score=sum(hypothesis.score for hypothesis in hypotheses),
            problems=frozenset(problems),
            unreadable=frozenset(unreadable),
        )


def _without_unknown_accents(text: str, alphabet: Alphabet) -> str:
    """A model that has never seen `é` makes more of `cafe` than of `<unk>`."""
    for letter in set(text):
        plain = unicodedata.normalize("NFD", letter)[0]
        if letter.isalpha() and not alphabet.is_readable(letter) and alphabet.is_readable(plain):
            text = text.replace(letter, plain)
    return text
