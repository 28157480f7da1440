"""Making a draft hold the terms and the stand-ins that it must."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from nmt.engines.beams import Hypothesis
from nmt.engines.generator import Forced
from nmt.engines.rules import SearchRequest
from nmt.text.sentences import STOPS
from nmt.text.words import LETTER, TOKEN
from nmt.translating.alphabet import Alphabet
from nmt.translating.attention import SpanAttention, attend
from nmt.translating.checking.repetition import loops
from nmt.translating.context import Context
from nmt.translating.stages import Draft, Phrase

_ROUNDS = 10  # Each forces one phrase into a sentence.
_PLACES = 2  # So many are tried for a phrase.
_LEAST_ATTENTION = 0.3  # A word that looks less at a term is not replaced by it.
_INNER_STOP = re.compile(rf"[{STOPS}] ")


class _Attempt(NamedTuple):
    hypothesis: Hypothesis
    text: str
    forced: int  # So many characters of the text were given to the search.


@dataclass
class _Forcing:
    """A draft while its phrases are forced, from left to right."""

    draft: Draft
    settled: int = 0  # The text is final up to here, the end of the last phrase that was forced.
    tried: list[Phrase] = field(default_factory=list)

    @property
    def open_phrases(self) -> list[Phrase]:
        """A lost stand-in is forced only once digits have been tried in its place, which reads better."""
        source = self.draft.source
        stand_ins = {span for inline, span in source.spans.items() if inline.kind == "placeholder"}
        waiting = set() if "digits" in source.passage.remedies else stand_ins
        return [phrase for phrase in self.draft.missing if phrase not in self.tried and phrase.span not in waiting]


def force_phrases(context: Context, drafts: list[Draft]) -> None:
    """Cut a draft where it translates a phrase that it lacks, write the phrase there, and search on from that.

    Attention proposes the places, and the model's score chooses among them. From the likeliest place, a weak model may
    go on to say everything again. The term then simply takes the place of the words that translated it.
    """
    work, unk = [_Forcing(draft) for draft in drafts], context.vocabulary.unk
    for _ in range(_ROUNDS):
        if not (work := [forcing for forcing in work if forcing.open_phrases]):
            break
        plans = []
        for forcing, seen in zip(work, attend(context, [forcing.draft.reading for forcing in work]), strict=True):
            places = {phrase: _places(forcing, phrase, seen) for phrase in forcing.open_phrases}
            phrase = min(places, key=lambda phrase: places[phrase][0])
            forcing.tried.append(phrase)
            beginnings = [_beginning(forcing.draft.text, place, phrase, context.space) for place in places[phrase]]
            requests = {_request(context, forcing.draft, text): text for text in beginnings}
            usable = {request: text for request, text in requests.items() if unk not in request.prefix}
            plans.append((phrase, seen, usable))
        found = context.call("search", [request for *_, plan in plans for request in plan], context.config.search)
        spliced = []
        for forcing, (phrase, seen, plan) in zip(work, plans, strict=True):
            options = [(best, beginning) for request, beginning in plan.items() for best in found[request][:1]]
            sound = [_sound(context, forcing.draft, phrase, *option) for option in options]
            best = max(filter(None, sound), key=lambda option: option.hypothesis.score, default=None)
            likeliest = context.vocabulary.decode([hypothesis.ids for hypothesis, _ in options[:1]])
            starts_again = any(_starts_again(text, forcing.draft.text, phrase.text) for text in likeliest)
            if (starts_again or not best) and _splice(context, forcing, phrase, seen):
                spliced.append(forcing.draft)
            elif best:
                forcing.draft.hypothesis, forcing.draft.text, forcing.settled = best
        _score_again(context, spliced)
    for draft in drafts:
        _restore_capitals(context.alphabet, draft)


def _places(forcing: _Forcing, phrase: Phrase, seen: SpanAttention) -> list[int]:
    """Where the words begin that look most at the phrase's source."""
    tokens = _open_tokens(forcing)
    weights = seen.between(tokens, [phrase.span])[:, 0]
    return [tokens[n][0] for n in (-weights).argsort(kind="stable")[:_PLACES]] or [len(forcing.draft.text)]


def _open_tokens(forcing: _Forcing) -> list[tuple[int, int]]:
    spans = (token.span() for token in TOKEN.finditer(forcing.draft.text))
    return [span for span in spans if span[0] > forcing.settled or not forcing.settled]


def _beginning(text: str, place: int, phrase: Phrase, space: str) -> str:
    if not place:
        return phrase.text[0].upper() + phrase.text[1:] if text[:1].isupper() and phrase.text.islower() else phrase.text
    needs_space = text[place - 1].isalnum() or place == len(text)
    return text[:place] + (space if needs_space else "") + phrase.text


def _request(context: Context, draft: Draft, beginning: str) -> SearchRequest:
    language_tokens, settings = draft.source.passage.language_tokens, context.config.search
    [prefix] = context.vocabulary.encode_target([_writable(beginning, context.alphabet)])
    seed = (settings.seed, *draft.hypothesis.ids) if settings.sample else ()  # Samples must stay apart.
    return SearchRequest(
        context.source_with_tokens(language_tokens, draft.source.ids),
        language_tokens.decoder_prompt,
        tuple(prefix),
        seed,
    )


def _sound(context: Context, draft: Draft, phrase: Phrase, hypothesis: Hypothesis, beginning: str) -> _Attempt | None:
    """What the search made of a forced beginning, if that holds the phrase and has not run wild."""
    vocabulary = context.vocabulary
    [text], spelt = vocabulary.decode([hypothesis.ids]), _writable(beginning, context.alphabet)
    if text.lower().startswith(spelt.lower()):
        text = beginning + text[len(spelt) :]
    if not (phrase.is_term or phrase.pattern.search(text)):  # Only a term may take an ending.
        text = regex.sub(rf"^({re.escape(beginning)}){LETTER}+", r"\1", text)
    is_cut_off = hypothesis.ids[-1] != vocabulary.eos and draft.hypothesis.ids[-1] == vocabulary.eos
    if is_cut_off or not phrase.pattern.search(text) or _runs_wild(text, draft.text, phrase.text):
        return None
    return _Attempt(hypothesis, text, len(beginning))


def _runs_wild(text: str, unforced: str, phrase: str) -> bool:
    """Whether forcing has made the model start again, or say much more than before."""
    return _starts_again(text, unforced, phrase) or len(text) > 1.3 * len(f"{unforced} {phrase}") + 10


def _starts_again(text: str, unforced: str, phrase: str) -> bool:
    """Whether forcing has made the model repeat itself, or begin another sentence."""
    has_more_sentences = len(_INNER_STOP.findall(text)) > len(_INNER_STOP.findall(f"{phrase} {unforced}"))
    return has_more_sentences or loops(unforced, text)


def _splice(context: Context, forcing: _Forcing, phrase: Phrase, seen: SpanAttention) -> bool:
    """Write a term in the place of the word that looks most at it, and of the neighbours that do so as well."""
    draft = forcing.draft
    words = [span for span in _open_tokens(forcing) if draft.text[span[0]].isalnum()]
    if not (phrase.is_term and words and draft.hypothesis.ids[-1] == context.vocabulary.eos):
        return False
    weights = seen.between(words, [phrase.span])[:, 0]
    first = last = int(weights.argmax())
    if weights[first] < _LEAST_ATTENTION:
        return False
    while first > 0 and weights[first - 1] > 2 * _LEAST_ATTENTION:
        first -= 1
    while last + 1 < len(words) and weights[last + 1] > 2 * _LEAST_ATTENTION:
        last += 1
    beginning = _beginning(draft.text, words[first][0], phrase, context.space)
    draft.text, forcing.settled = beginning + draft.text[words[last][1] :], len(beginning)
    return True


def _score_again(context: Context, drafts: list[Draft]) -> None:
    """Give each draft the pieces and the score of its new text."""
    pairs = []
    for draft in drafts:
        language_tokens, [ids] = draft.source.passage.language_tokens, context.vocabulary.encode_target([draft.text])
        room = context.generator.engine.max_positions - len(language_tokens.decoder_prompt)
        pairs.append(
            Forced(
                context.source_with_tokens(language_tokens, draft.source.ids),
                language_tokens.decoder_prompt,
                (*ids[:room], context.vocabulary.eos),
            )
        )
    scored = context.call("score", pairs, context.config.search.alpha)
    for draft, pair in zip(drafts, pairs, strict=True):
        draft.hypothesis = scored[pair]


def _restore_capitals(alphabet: Alphabet, draft: Draft) -> None:
    """A model that cannot write `Ä` uses the term `Änderung` as `änderung`."""
    for phrase in draft.source.phrases:
        capital = phrase.text[0]
        if phrase.is_term and capital in alphabet.unwritable_capitals:
            for found in phrase.pattern.finditer(draft.text):
                if found[0][0] == capital.lower():
                    draft.text = draft.text[: found.start()] + capital + draft.text[found.start() + 1 :]


def _writable(text: str, alphabet: Alphabet) -> str:
    """The nearest text that the model can write, letter for letter. The real letters are put back afterwards."""
    if alphabet.can_write(text):
        return text
    for letter in set(text):
        without_accent, last_resort = unicodedata.normalize("NFD", letter)[0], "e" if letter.isalpha() else "-"
        forms = letter, letter.swapcase()[0], without_accent, last_resort
        text = text.replace(letter, next(filter(alphabet.can_write, forms), letter))
    return text
