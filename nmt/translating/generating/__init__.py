"""The third step: the search (§6.1). Its result is changed only where it lacks a letter, a term or a stand-in."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from nmt.engines.beams import Hypothesis
from nmt.engines.rules import SearchRequest
from nmt.engines.settings import SearchConfig
from nmt.errors import Argument as Argument
from nmt.errors import Call as Call
from nmt.errors import Hint as Hint
from nmt.errors import Message as Message
from nmt.errors import MessageLike as MessageLike
from nmt.errors import NmtError
from nmt.errors import Topic as Topic
from nmt.translating.context import NO_CHANCE, Context
from nmt.translating.generating.forcing import force_phrases
from nmt.translating.generating.spelling import can_spell, lacks_a_letter, spell
from nmt.translating.stages import Draft, Source

_BEAM_OF_A_RETRY = 2
_SHORT_SOURCE = 12  # With fewer pieces than this, a sentence has no need to repeat even two pieces in a row.


def generate(
    context: Context, sources: Sequence[Source], advance: Callable[[float], None] | None = None
) -> list[list[Draft]]:
    """The drafts for each source, best first."""
    config = context.config
    drafts = [_without_the_model(context, source) for source in sources]
    # A model that has no piece for `Ö` learnt to write `<unk>` for it. With that banned, it talks around the word.
    allow_unknown = config.protect and not config.search.sample and bool(context.alphabet.unwritable_capitals)
    usual = replace(config.search, allow_unknown=allow_unknown)

    places: dict[SearchConfig, list[int]] = defaultdict(list)
    for place, source in enumerate(sources):
        if not drafts[place]:
            places[_settings_for(source, usual)].append(place)
    for settings, some in places.items():
        searched = [sources[place] for place in some]
        found = _search(context, searched, settings, advance)
        if allow_unknown:
            found = _with_unknown_pieces_spelt(context, searched, found, settings)
        for place, ranked in zip(some, found, strict=True):
            drafts[place] = ranked
    force_phrases(context, [draft for ranked in drafts for draft in ranked if draft.source.phrases])
    return drafts


def _without_the_model(context: Context, source: Source) -> list[Draft]:
    """The draft of a sentence that is remembered or copied. Any other has none yet."""
    if source.remembered is not None:
        ids = [*context.vocabulary.encode_target([source.remembered])[0], context.vocabulary.eos]
        return [Draft(source, Hypothesis(ids, [0.0] * len(ids), 0.0), source.remembered)]
    return [] if source.ids else [Draft(source, Hypothesis([], [], 0.0), "")]


def _settings_for(source: Source, usual: SearchConfig) -> SearchConfig:
    """A retry is for few sentences, which make a poor batch. It keeps fewer beams, and drops weak ones early."""
    remedies = source.passage.remedies
    if not remedies or usual.sample:
        return usual
    narrow = replace(usual, beam=min(usual.beam, _BEAM_OF_A_RETRY), n_best=1, fast=True)
    if "no-repeat" in remedies:
        return replace(narrow, no_repeat_ngram=2 if len(source.ids) < _SHORT_SOURCE else 3)
    return narrow


def _search(
    context: Context, sources: list[Source], settings: SearchConfig, advance: Callable[[float], None] | None = None
) -> list[list[Draft]]:
    requests = [_requests(context, source, settings) for source in sources]
    distinct = list(dict.fromkeys(request for some in requests for request in some))

    def report(done: int) -> None:
        if advance:
            advance(done / len(distinct))

    found = context.call("search", distinct, settings, report=report)
    if not (all(found.values()) or settings.allow_unknown):
        raise NmtError(NO_CHANCE)
    drafts = []
    for source, some in zip(sources, requests, strict=True):
        hypotheses = [hypothesis for request in some for hypothesis in found[request]]
        texts = context.vocabulary.decode([hypothesis.ids for hypothesis in hypotheses])
        drafts.append([Draft(source, hypothesis, text) for hypothesis, text in zip(hypotheses, texts, strict=True)])
    return drafts


def _requests(context: Context, source: Source, settings: SearchConfig) -> list[SearchRequest]:
    """One for each sample. Only a sample has a seed, so a search translates a repeated sentence once."""
    passage = source.passage
    request = SearchRequest(
        context.source_with_tokens(passage.language_tokens, source.ids), passage.language_tokens.decoder_prompt
    )
    if not settings.sample:
        return [request]
    line, part, *_ = (*passage.seed, 0)
    return [request._replace(seed=(settings.seed, line, part, draw)) for draw in range(settings.n_best)]


def _with_unknown_pieces_spelt(
    context: Context, sources: list[Source], drafts: list[list[Draft]], settings: SearchConfig
) -> list[list[Draft]]:
    """Spell each `<unk>` that stands for a capital. For any other, search again with `<unk>` banned."""
    unk = context.vocabulary.unk
    usable = [
        [draft for draft in ranked if unk not in draft.hypothesis.ids or can_spell(context, draft)] for ranked in drafts
    ]
    failed = [place for place, ranked in enumerate(drafts) if not ranked or len(usable[place]) < len(ranked)]
    again = _search(context, [sources[place] for place in failed], replace(settings, allow_unknown=False))
    for place, others in zip(failed, again, strict=True):
        if usable[place] and usable[place][0] is drafts[place][0]:
            known = [draft.hypothesis.ids for draft in usable[place]]
            usable[place] += [draft for draft in others if draft.hypothesis.ids not in known]
        else:
            usable[place] = others
            if drafts[place] and lacks_a_letter(context, drafts[place][0]):
                others[0].problems.add("spelling")
    usable = [ranked[: settings.n_best] for ranked in usable]
    spell(context, [draft for ranked in usable for draft in ranked if unk in draft.hypothesis.ids])
    return usable
