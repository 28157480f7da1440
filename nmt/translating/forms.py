"""The forms that a sentence takes on its way through the pipeline.

Each form refers to the one before it, so a later stage can see all that the earlier ones decided. For example:

    Passage             Open <b>%s</b> now.
    ProtectedSentence   Open X now.               The tags are left out, and `X` stands in for the placeholder.
    Draft               Öffne jetzt X.
    Output              Öffne jetzt <b>%s</b>.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from nmt.documents.matches import MemoryMatch
from nmt.engines.beams import Hypothesis
from nmt.engines.engine import SteeringPair
from nmt.markup.inline import Inline, Segment
from nmt.text.words import Span
from nmt.translating.attention import SpanAttention, TokenizedPair
from nmt.translating.translation import FlaggedSentence, NearestEntry
from nmt.vocabulary import LanguageTokens

# A remedy is another way to translate a sentence. `retrying.py` says what each does, and which problem calls for it.
Remedy = Literal["digits", "numbers", "tidy", "cut", "no-repeat", "no-memory", "names"]

# A link pairs the offset of a source word in its line with the index of an output inline that translates the word.
Link = tuple[int, int]


@dataclass(slots=True)
class Passage:
    """Text to translate, with its markup parsed: a line, a document's segment, or a part that `split` cut from one."""

    inlines: Segment
    language_tokens: LanguageTokens
    seed: tuple[int, ...]  # Sampling is seeded with the number of the line, and the index of the part within it.
    offset: int = 0  # This many characters of the line come before the passage.
    is_default_direction: bool = True  # A typed tag may ask for other languages than the glossary's and the memory's.
    has_syntax: bool = False  # The line holds arguments or tags, so a `%` or `<` that the model adds would break it.
    is_printf_format: bool = False
    memory_match: MemoryMatch | None = None  # This is the memory's translation of the whole passage.
    starts_mid_sentence: bool = False
    ends_mid_sentence: bool = False
    remedies: tuple[Remedy, ...] = ()  # Retries have asked for these, in this order.
    names: frozenset[str] = frozenset()  # The remedy `names` has these words bypass the models.


def whole_sentences(parts: list[Passage]) -> list[slice]:
    """Which of a line's parts make up each sentence. A sentence has several if it was cut for its length."""
    firsts = [index for index, part in enumerate(parts) if index == 0 or not part.starts_mid_sentence]
    return [slice(first, stop) for first, stop in pairwise([*firsts, len(parts)])]


class Phrase(NamedTuple):
    """A glossary term or a stand-in that the translation must contain."""

    span: Span  # This is the part of the source's text that the phrase translates.
    text: str
    pattern: re.Pattern[str]  # This matches every acceptable form of the phrase.
    is_term: bool


class Neighbour(NamedTuple):
    """A near match of the translation memory, with stand-ins and without tags."""

    source: str
    target: str
    steering: SteeringPair


@dataclass(slots=True)
class ProtectedSentence:
    """A sentence as the model reads it. A source without `ids` is copied to the output untranslated."""

    passage: Passage
    inlines: Segment  # Where there is markup to put back, each word and each space is an inline of its own.
    text: str = ""
    ids: list[int] = field(default_factory=list)  # These encode `text`, without language tokens or `eos`.
    spans: dict[Inline, Span] = field(default_factory=dict)  # These locate each inline in `text`, if there is markup.
    phrases: list[Phrase] = field(default_factory=list)
    memory_match: MemoryMatch | None = None  # This is the passage's.
    nearest_entry: NearestEntry | None = None
    neighbours: Sequence[Neighbour] = ()  # These are the memory's near matches, which steer the search.
    is_recased: bool = False  # The sentence was typed in capitals, and the model reads it in ordinary case.
    problems: set[str] = field(default_factory=set)  # These are known before the model runs.

    @property
    def forced_stand_ins(self) -> tuple[str, ...]:
        """The stand-ins that are forced into a translation which lacks them. That is so once they are digits."""
        if "digits" not in self.passage.remedies:
            return ()
        return tuple(self.model_text(inline) for inline in self.spans if inline.kind == "placeholder")

    def model_text(self, inline: Inline) -> str:
        """The text that the model reads in place of an inline."""
        return self.text[slice(*self.spans[inline])]


class Middle(NamedTuple):
    """A sentence in the middle language, where it goes through two models."""

    text: str
    ids: tuple[int, ...]  # The second model reads these. They have no language tokens and no `eos`.
    log_probs: list[float]  # These and the score are the first model's, for its own pieces.
    score: float
    problems: frozenset[str]
    unreadable: frozenset[str]  # The first model wrote these words and signs, and the second cannot read them.


class PivotHypothesis(Hypothesis):
    """A hypothesis of the second of two models, with the text that it translates."""

    middle: Middle


@dataclass(slots=True)
class Draft:
    """What the model wrote for a source. The text still has stand-ins, and no markup."""

    source: ProtectedSentence
    hypothesis: Hypothesis
    text: str
    attention: SpanAttention | None = None  # This costs a run of the model, so it is filled in only where needed.
    problems: set[str] = field(default_factory=set)

    @property
    def is_generated(self) -> bool:
        """Whether the model wrote the draft. Otherwise it is a copy of the source, or comes from the memory."""
        return bool(self.source.ids) and self.source.memory_match is None

    @property
    def middle(self) -> Middle | None:
        """The text between the source and the draft, if two models wrote it."""
        return self.hypothesis.middle if isinstance(self.hypothesis, PivotHypothesis) else None

    @property
    def tokenized_pair(self) -> TokenizedPair:
        """The source and the draft, in the form that `compute_attention` takes."""
        source = self.source
        return TokenizedPair(
            source.passage.language_tokens,
            source.text,
            source.ids,
            self.text,
            self.hypothesis.ids,
            source.forced_stand_ins,
        )

    @property
    def missing_phrases(self) -> list[Phrase]:
        """The terms and stand-ins that the draft should contain and does not."""
        return [phrase for phrase in self.source.phrases if not phrase.pattern.search(self.text)]


@dataclass(slots=True)
class Output:
    """The translation of a passage, with its markup back in place."""

    inlines: Segment
    drafts: list[Draft]  # A sentence has one draft. After `join`, a line has one for each of its parts.
    problems: set[str]
    links: list[Link]
    flagged: list[FlaggedSentence] = field(default_factory=list)  # `join` notes which of a line's parts have problems.
