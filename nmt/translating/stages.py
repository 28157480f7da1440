"""What a sentence is at each stage of the pipeline: a passage, a source, a draft and an output."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nmt.engines.beams import Hypothesis
from nmt.markup.inline import Inline, Segment
from nmt.text.words import Span
from nmt.translating.attention import Reading, SpanAttention
from nmt.vocabulary import LanguageTokens

# A remedy is another way to translate a sentence. `retrying.py` says what each is, and which problem calls for it.
Remedy = Literal["digits", "numbers", "tidy", "cut", "no-repeat"]


@dataclass(slots=True)
class Passage:
    """A line or a document's segment, with its markup set apart, or a part that `split` has made of one."""

    inlines: Segment
    language_tokens: LanguageTokens
    seed: tuple[int, ...]  # A sample depends on the number of the line, and of the part in it.
    offset: int = 0  # So many characters of the line come before this part.
    is_usual_direction: bool = True  # A typed tag may ask for other languages than the glossary's and the memory's.
    has_syntax: bool = False  # The line holds arguments or tags, so a `%` or `<` that the model adds would break it.
    is_format: bool = False  # The line is a printf format.
    remembered: str | None = None  # This is the memory's translation of the whole line.
    starts_midway: bool = False  # The part before this one has the beginning of its sentence.
    ends_midway: bool = False
    remedies: tuple[Remedy, ...] = ()  # These are in force, the latest last.


class Phrase(NamedTuple):
    """A term or a stand-in that the translation must hold."""

    span: Span  # This is the part of the source that it translates.
    text: str
    pattern: re.Pattern[str]  # This finds any form that will do.
    is_term: bool


@dataclass(slots=True)
class Source:
    """A sentence as the model reads it. One that has no `ids` is copied."""

    passage: Passage
    inlines: Segment  # Where there is markup to put back, each word and each space is an inline of its own.
    text: str = ""
    ids: list[int] = field(default_factory=list)
    spans: dict[Inline, Span] = field(default_factory=dict)  # These place each inline in `text`, if there is markup.
    phrases: list[Phrase] = field(default_factory=list)
    remembered: str | None = None
    is_recased: bool = False
    problems: set[str] = field(default_factory=set)  # These are known before the model is asked.

    def shown(self, inline: Inline) -> str:
        """What the model reads in the place of an inline."""
        return self.text[slice(*self.spans[inline])]


@dataclass(slots=True)
class Draft:
    """What the model wrote for a source, stand-ins and all."""

    source: Source
    hypothesis: Hypothesis
    text: str
    attention: SpanAttention | None = None
    problems: set[str] = field(default_factory=set)

    @property
    def is_generated(self) -> bool:
        """Whether the model wrote this. Otherwise it is a copy, or comes from the memory."""
        return bool(self.source.ids) and self.source.remembered is None

    @property
    def reading(self) -> Reading:
        source = self.source
        return Reading(source.passage.language_tokens, source.text, source.ids, self.text, self.hypothesis.ids)

    @property
    def missing(self) -> list[Phrase]:
        return [phrase for phrase in self.source.phrases if not phrase.pattern.search(self.text)]


@dataclass(slots=True)
class Output:
    """The translation of a passage, with its markup back in place."""

    inlines: Segment
    drafts: list[Draft]  # There is one for each part of the passage.
    problems: set[str]
    links: list[tuple[int, int]]  # Each is an offset in the line, and the index of an inline that translates it.
