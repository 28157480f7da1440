"""A sentence's translation while it is worked on, and how it is made to hold the phrases that it must."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from nmt.engines.beams import Hypothesis
from nmt.engines.rules import Request
from nmt.translating.attention import Reading, Span, SpanAttention, attend
from nmt.translating.problems import loops
from nmt.translating.task import Task
from nmt.translating.tokens import LETTER, UNIT, Token
from nmt.vocabulary import Frame, Vocabulary

_ROUNDS = 10  # each forces one phrase into a sentence
_PLACES = 2  # tried for a phrase


class Phrase(NamedTuple):
    """A term or a stand-in."""

    span: Span  # of what it translates
    text: str
    pattern: re.Pattern[str]  # finds any form that will do
    is_term: bool


class Sentence(NamedTuple):
    tokens: list[Token]
    frame: Frame
    text: str  # what the model reads
    ids: list[int]  # none if the model has nothing to do
    phrases: list[Phrase]
    remembered: str | None = None


@dataclass
class Draft:
    sentence: Sentence
    hypothesis: Hypothesis
    text: str
    attention: SpanAttention | None = None
    settled: int = 0  # characters up to the end of the last phrase that was forced
    tried: list[Phrase] = field(default_factory=list)

    @property
    def reading(self) -> Reading:
        return Reading(self.sentence.frame, self.sentence.text, self.sentence.ids, self.text, self.hypothesis.ids)

    @property
    def missing(self) -> list[Phrase]:
        return [phrase for phrase in self.sentence.phrases if not phrase.pattern.search(self.text)]

    @property
    def copied_stand_ins(self) -> bool:
        """Each exactly once."""
        spans = {token.span for token in self.sentence.tokens if token.kind == "word"}
        return all(len(p.pattern.findall(self.text)) == 1 for p in self.sentence.phrases if p.span in spans)


def force_phrases(task: Task, drafts: list[Draft]) -> None:
    """Cut a draft where it translates a phrase that it lacks, write the phrase there, and search on from that.

    This goes from left to right. Attention proposes the places, and the model's score chooses among them.
    """
    vocabulary = task.vocabulary
    for _ in range(_ROUNDS):
        if not (drafts := [draft for draft in drafts if set(draft.missing) - set(draft.tried)]):
            break
        plans = []
        for draft, seen in zip(drafts, attend(task, [draft.reading for draft in drafts]), strict=True):
            places = {phrase: _places(draft, phrase, seen) for phrase in draft.missing if phrase not in draft.tried}
            phrase = min(places, key=lambda phrase: places[phrase][0])
            draft.tried.append(phrase)
            beginnings = [_beginning(draft.text, place, phrase, task.space) for place in places[phrase]]
            requests = {_request(task, draft, text): text for text in beginnings}
            plans.append((draft, phrase, {r: text for r, text in requests.items() if vocabulary.unk not in r.prefix}))
        found = task.call("search", list(dict.fromkeys(r for _, _, plan in plans for r in plan)), task.settings)
        for draft, phrase, plan in plans:
            options = [(best, plan[request]) for request in plan for best in found[request][:1]]
            for hypothesis, beginning in sorted(options, key=lambda o: (o[0].ids[-1] != vocabulary.eos, -o[0].score)):
                [text], spelt = vocabulary.decode([hypothesis.ids]), _spellable(beginning, vocabulary)
                text = beginning + text[len(spelt) :] if text.lower().startswith(spelt.lower()) else text
                if not (phrase.is_term or phrase.pattern.search(text)):  # only a term may take an ending
                    text = re.sub(rf"^({re.escape(beginning)}){LETTER}+", r"\1", text)
                if phrase.pattern.search(text) and (phrase.is_term or not loops(draft.text, text)):
                    draft.hypothesis, draft.text, draft.settled = hypothesis, text, len(beginning)
                    break


def _places(draft: Draft, phrase: Phrase, seen: SpanAttention) -> list[int]:
    """Where the words begin that look most at the phrase's source."""
    units = [unit.span() for unit in UNIT.finditer(draft.text) if unit.start() > draft.settled or not draft.settled]
    weights = seen.between(units, [phrase.span])[:, 0]
    return [units[n][0] for n in (-weights).argsort(kind="stable")[:_PLACES]] or [len(draft.text)]


def _beginning(text: str, place: int, phrase: Phrase, space: str) -> str:
    if not place:
        return phrase.text[0].upper() + phrase.text[1:] if text[:1].isupper() and phrase.text.islower() else phrase.text
    return text[:place] + space * (text[place - 1].isalnum() or place == len(text)) + phrase.text


def _request(task: Task, draft: Draft, beginning: str) -> Request:
    vocabulary, sentence, settings = task.vocabulary, draft.sentence, task.settings
    [prefix] = vocabulary.encode_target([_spellable(beginning, vocabulary)])
    seed = (settings.seed, *draft.hypothesis.ids) if settings.sample else ()  # so that samples stay apart
    return Request((*sentence.frame.before, *sentence.ids, vocabulary.eos), sentence.frame.start, tuple(prefix), seed)


def _spellable(text: str, vocabulary: Vocabulary) -> str:
    """Letter for letter. T5 has no `Ä`, so it goes on from `ä`, and the `Ä` is put back afterwards."""
    for letter in set(text) if vocabulary.unk in vocabulary.encode_target([text])[0] else ():
        forms = (
            letter,
            letter.swapcase()[0],
            unicodedata.normalize("NFD", letter)[0],
            "e" if letter.isalpha() else "-",
        )
        known = (form for form in forms if vocabulary.unk not in vocabulary.encode_target([form])[0])
        text = text.replace(letter, next(known, letter))
    return text
