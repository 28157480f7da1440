"""Building the model's inputs for a source."""

from nmt.engines.engine import ForcedPair, SearchRequest
from nmt.translating.context import Context
from nmt.translating.forms import ProtectedSentence


def search_request(
    context: Context, source: ProtectedSentence, prefix: tuple[int, ...] = (), seed: tuple[int, ...] = ()
) -> SearchRequest:
    """A request to translate `source`. The translation has to begin with the ids in `prefix`."""
    language_tokens = source.passage.language_tokens
    encoder_input = context.encoder_input(language_tokens, source.ids)
    neighbours = tuple(neighbour.steering for neighbour in source.neighbours)
    return SearchRequest(
        encoder_input, language_tokens.decoder_prompt, prefix, seed, neighbours, source.forced_stand_ins
    )


def scoring_request(context: Context, source: ProtectedSentence, text: str, *, add_eos: bool) -> ForcedPair:
    """A request to score `text` as a translation of `source`. A text that is too long for the model is truncated."""
    language_tokens = source.passage.language_tokens
    [ids] = context.vocabulary.encode_target([text])
    ids = ids[: context.max_positions - len(language_tokens.decoder_prompt)]
    if add_eos:
        ids = [*ids, context.vocabulary.eos]
    return context.forced_pair(language_tokens, source.ids, ids, source.forced_stand_ins)
