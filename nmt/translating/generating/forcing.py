"""Forcing into a draft the glossary terms and the stand-ins that the search left out."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

from nmt.engines.beams import Hypothesis
from nmt.engines.engine import SearchRequest
from nmt.engines.search_config import DEFAULT, EXACT, SearchConfig
from nmt.text.sentences import STOPS
from nmt.text.words import LETTER, TOKEN, Span
from nmt.translating.alphabet import Alphabet
from nmt.translating.attention import SpanAttention, compute_attention
from nmt.translating.checking.repetition import has_loop
from nmt.translating.context import Context
from nmt.translating.forms import Draft, Phrase
from nmt.translating.generating.requests import scoring_request, search_request
from nmt.translating.protecting import room_for_terms

_MAX_ROUNDS = 10  # A round forces one phrase into each sentence.
_OFFSETS_PER_PHRASE = 2  # A phrase is tried at this many places.
_MIN_ATTENTION = 0.3  # A word with less attention on a term's source is not replaced by the term.
_MIN_NEIGHBOUR_ATTENTION = 2 * _MIN_ATTENTION  # The words next to it need more, to be replaced as well.
_MAX_GROWTH = 1.3  # A forced text may be this many times as long as the draft and the phrase together.
_GROWTH_ALLOWANCE = 10  # It may have this many characters on top of that.
_INNER_STOP = re.compile(rf"[{STOPS}] ")


@dataclass
class _ForcingState:
    """A draft while its phrases are being forced, from left to right."""

    draft: Draft
    fixed_length: int = 0  # The text is final up to here, the end of the last phrase that was forced.
    tried: list[Phrase] = field(default_factory=list)

    @property
    def pending_phrases(self) -> list[Phrase]:
        """The missing phrases that have yet to be forced, without the terms for which no room is left.

        A lost stand-in is forced only after a retry has tried digits in its place, because that reads better.
        """
        source = self.draft.source
        deferred: set[Span] = set()
        if "digits" not in source.passage.remedies:
            deferred = {span for inline, span in source.spans.items() if inline.kind == "placeholder"}
        room = room_for_terms(source) - sum(len(phrase.text) for phrase in self.tried if phrase.is_term)
        missing = [phrase for phrase in self.draft.missing_phrases if not phrase.is_term or len(phrase.text) <= room]
        return [phrase for phrase in missing if phrase not in self.tried and phrase.span not in deferred]

    @property
    def editable_tokens(self) -> list[Span]:
        """The spans of the draft's tokens that come after its fixed part."""
        spans = (token.span() for token in TOKEN.finditer(self.draft.text))
        return [(start, stop) for start, stop in spans if start > self.fixed_length or not self.fixed_length]


class _ForcingPlan(NamedTuple):
    """The phrase that one round forces into a draft, and the searches that try it at different places."""

    phrase: Phrase
    attention: SpanAttention
    prefixes: dict[SearchRequest, str]  # Each request maps to the text that it forces, the likeliest place first.


class _Attempt(NamedTuple):
    """An acceptable result of searching on from a forced prefix."""

    hypothesis: Hypothesis
    text: str
    prefix_length: int  # This many characters of the text were forced.


def force_phrases(context: Context, drafts: list[Draft]) -> None:
    """Cut each draft where it translates a phrase that it lacks, write the phrase there, and search on from that.

    Attention proposes the places, and the model's score chooses among them. From the likeliest place, a weak model may
    go on to say everything again. The term then simply replaces the words that translated it.
    """
    states = [_ForcingState(draft) for draft in drafts]
    for _ in range(_MAX_ROUNDS):
        states = [state for state in states if state.pending_phrases]
        if not states:
            break
        _force_next_phrases(context, states)
    for draft in drafts:
        _restore_capitals(context.alphabet, draft)


def _force_next_phrases(context: Context, states: list[_ForcingState]) -> None:
    """Run one round, which forces the leftmost pending phrase of every draft."""
    attentions = compute_attention(context, [state.draft.tokenized_pair for state in states])
    plans = [_plan(context, state, attention) for state, attention in zip(states, attentions, strict=True)]
    results = context.search([request for plan in plans for request in plan.prefixes], _forcing_config(context))

    spliced = []
    for state, plan in zip(states, plans, strict=True):
        draft = state.draft
        continuations = [(results[request][0], prefix) for request, prefix in plan.prefixes.items() if results[request]]
        best = _best_attempt(context, draft, plan.phrase, continuations)
        starts_again = False
        if continuations:
            likeliest, _ = continuations[0]
            [likeliest_text] = context.vocabulary.decode([likeliest.ids])
            starts_again = _starts_again(likeliest_text, draft.text, plan.phrase.text)
        if (starts_again or not best) and _splice_term(context, state, plan):
            spliced.append(draft)
        elif best:
            draft.hypothesis = best.hypothesis
            draft.text = best.text
            state.fixed_length = best.prefix_length
    _rescore(context, spliced)


def _forcing_config(context: Context) -> SearchConfig:
    """After a phrase that the model did not choose, the default rule often gives up the hypothesis that would win."""
    search_config = context.search_config
    return replace(search_config, stopping=EXACT) if search_config.stopping == DEFAULT else search_config


def _plan(context: Context, state: _ForcingState, attention: SpanAttention) -> _ForcingPlan:
    """Choose the pending phrase that belongs furthest to the left, mark it as tried, and prepare its searches."""
    offsets = {phrase: _likely_offsets(state, phrase, attention) for phrase in state.pending_phrases}
    phrase = min(offsets, key=lambda phrase: offsets[phrase][0])
    state.tried.append(phrase)
    prefixes = {}
    for offset in offsets[phrase]:
        prefix = _prefix_with_phrase(state.draft.text, offset, phrase, context.word_separator)
        request = _request_with_prefix(context, state.draft, prefix)
        if context.vocabulary.unk not in request.prefix:
            prefixes[request] = prefix
    return _ForcingPlan(phrase, attention, prefixes)


def _likely_offsets(state: _ForcingState, phrase: Phrase, attention: SpanAttention) -> list[int]:
    """The starts of the tokens that attend most to the phrase's source, or else the end of the draft."""
    tokens = state.editable_tokens
    weights = attention.between(tokens, [phrase.span])[:, 0]
    best_indexes = (-weights).argsort(kind="stable")[:_OFFSETS_PER_PHRASE]
    return [tokens[index][0] for index in best_indexes] or [len(state.draft.text)]


def _prefix_with_phrase(text: str, offset: int, phrase: Phrase, word_separator: str) -> str:
    """The text up to `offset`, followed by the phrase. A phrase that opens the sentence takes over its capital."""
    if offset == 0:
        if text[:1].isupper() and phrase.text.islower():
            return phrase.text[0].upper() + phrase.text[1:]
        return phrase.text
    needs_separator = text[offset - 1].isalnum() or offset == len(text)
    separator = word_separator if needs_separator else ""
    return text[:offset] + separator + phrase.text


def _request_with_prefix(context: Context, draft: Draft, prefix: str) -> SearchRequest:
    search_config = context.search_config
    [prefix_ids] = context.vocabulary.encode_target([_nearest_writable(prefix, context.alphabet)])
    seed = (search_config.seed, *draft.hypothesis.ids) if search_config.sample else ()  # Samples must stay distinct.
    return search_request(context, draft.source, tuple(prefix_ids), seed)


def _best_attempt(
    context: Context, draft: Draft, phrase: Phrase, continuations: list[tuple[Hypothesis, str]]
) -> _Attempt | None:
    """The acceptable continuation with the highest score. Each continuation comes with its forced prefix."""
    attempts = [_to_attempt(context, draft, phrase, hypothesis, prefix) for hypothesis, prefix in continuations]
    acceptable = [attempt for attempt in attempts if attempt is not None]
    if draft.source.neighbours and len(acceptable) > 1:
        # The votes favour a term that has displaced a word which the stored pair lacks. So the model judges alone.
        source = draft.source
        pairs = [
            context.forced_pair(
                source.passage.language_tokens, source.ids, attempt.hypothesis.ids, source.forced_stand_ins
            )
            for attempt in acceptable
        ]
        scored = context.score(pairs, context.search_config.alpha)
        return acceptable[pairs.index(max(pairs, key=lambda pair: scored[pair].score))]
    return max(acceptable, key=lambda attempt: attempt.hypothesis.score, default=None)


def _to_attempt(context: Context, draft: Draft, phrase: Phrase, hypothesis: Hypothesis, prefix: str) -> _Attempt | None:
    """Decode what the search made of a forced prefix. Returns None if it lacks the phrase or has gone astray."""
    vocabulary = context.vocabulary
    [text] = vocabulary.decode([hypothesis.ids])
    writable_prefix = _nearest_writable(prefix, context.alphabet)
    if text.lower().startswith(writable_prefix.lower()):
        text = prefix + text[len(writable_prefix) :]
    if not phrase.is_term and not phrase.pattern.search(text):  # Only a term may take an ending.
        text = regex.sub(rf"^({re.escape(prefix)}){LETTER}+", r"\1", text)
    is_cut_off = hypothesis.ids[-1] != vocabulary.eos and draft.hypothesis.ids[-1] == vocabulary.eos
    if is_cut_off or not phrase.pattern.search(text) or _has_gone_astray(text, draft.text, phrase.text):
        return None
    return _Attempt(hypothesis, text, len(prefix))


def _has_gone_astray(text: str, unforced: str, phrase: str) -> bool:
    """Whether forcing has made the model start again, or say much more than before."""
    max_length = _MAX_GROWTH * len(f"{unforced} {phrase}") + _GROWTH_ALLOWANCE
    return _starts_again(text, unforced, phrase) or len(text) > max_length


def _starts_again(text: str, unforced: str, phrase: str) -> bool:
    """Whether forcing has made the model repeat itself, or begin another sentence."""
    has_more_sentences = len(_INNER_STOP.findall(text)) > len(_INNER_STOP.findall(f"{phrase} {unforced}"))
    return has_more_sentences or has_loop(unforced, text)


def _splice_term(context: Context, state: _ForcingState, plan: _ForcingPlan) -> bool:
    """Write a term over the word that attends most to its source, and over neighbours that attend to it strongly.

    Returns whether the draft had such a word.
    """
    draft = state.draft
    words = [(start, stop) for start, stop in state.editable_tokens if draft.text[start].isalnum()]
    if not (plan.phrase.is_term and words and draft.hypothesis.ids[-1] == context.vocabulary.eos):
        return False
    weights = plan.attention.between(words, [plan.phrase.span])[:, 0]
    first = last = int(weights.argmax())
    if weights[first] < _MIN_ATTENTION:
        return False
    while first > 0 and weights[first - 1] > _MIN_NEIGHBOUR_ATTENTION:
        first -= 1
    while last + 1 < len(words) and weights[last + 1] > _MIN_NEIGHBOUR_ATTENTION:
        last += 1
    start, stop = words[first][0], words[last][1]
    prefix = _prefix_with_phrase(draft.text, start, plan.phrase, context.word_separator)
    draft.text = prefix + draft.text[stop:]
    state.fixed_length = len(prefix)
    return True


def _rescore(context: Context, drafts: list[Draft]) -> None:
    """Give each draft the pieces and the score of its new text."""
    pairs = [scoring_request(context, draft.source, draft.text, add_eos=True) for draft in drafts]
    scored = context.score(pairs, context.search_config.alpha)
    for draft, pair in zip(drafts, pairs, strict=True):
        draft.hypothesis = scored[pair]


def _restore_capitals(alphabet: Alphabet, draft: Draft) -> None:
    """Give terms their capitals back. A model that cannot write `Ä` uses the term `Änderung` as `änderung`."""
    for phrase in draft.source.phrases:
        capital = phrase.text[0]
        if phrase.is_term and capital in alphabet.unwritable_capitals:
            for match in phrase.pattern.finditer(draft.text):
                if match[0][0] == capital.lower():
                    draft.text = draft.text[: match.start()] + capital + draft.text[match.start() + 1 :]


def _nearest_writable(text: str, alphabet: Alphabet) -> str:
    """The nearest text that the model can write, letter for letter. The real letters are put back afterwards."""
    if alphabet.can_write(text):
        return text
    for letter in set(text):
        other_case = letter.swapcase()[0]
        without_accent = unicodedata.normalize("NFD", letter)[0]
        last_resort = "e" if letter.isalpha() else "-"
        for form in (letter, other_case, without_accent, last_resort):
            if alphabet.can_write(form):
                text = text.replace(letter, form)
                break
    return text
