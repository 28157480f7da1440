"""The second leg. Each of the pipeline's calls becomes a call of the second model, on the middle texts."""

from typing import Any, cast

import numpy as np

from nmt.engines.beams import Hypothesis
from nmt.engines.engine import ForcedPair, SearchRequest
from nmt.engines.search_config import SearchConfig
from nmt.translating.attention import TokenizedPair, compute_attention, piece_spans
from nmt.translating.context import Context, ModelProfile
from nmt.translating.forms import Middle, PivotHypothesis
from nmt.translating.model_calls import CallRunner, ModelCall, OnBatch
from nmt.translating.options import Options
from nmt.translating.pivoting.middle import FirstLeg, Item

# The other options describe the final translation, or belong to stages that run only once.
_OPTIONS_OF_BOTH_LEGS = ("beam", "exact", "fast", "protect", "retry", "bare")


def pivot_runner(
    profile: ModelProfile, first: CallRunner, second: CallRunner, options: Options | None = None
) -> CallRunner:
    """The runner for one `Context` of a `pivot_profile`, from those of its two models. `options` are the context's."""
    shared = cast(Options, {name: value for name, value in (options or {}).items() if name in _OPTIONS_OF_BOTH_LEGS})
    first_profile, second_profile = profile.legs
    first_context = Context(first_profile, first, shared | {"recase": False})
    return _PivotRunner(first_context, Context(second_profile, second, shared), second)


class _PivotRunner:
    """The first model gives its one best translation, and all else that a call asks for is up to the second."""

    def __init__(self, first: Context, second: Context, run_second: CallRunner) -> None:
        self._first = first
        self._second = second
        self._run_second = run_second
        self._first_leg = FirstLeg(first, second)
        self._language_tokens = second.direction.language_tokens()

    def __call__(self, call: ModelCall, items: list[Any], on_batch: OnBatch | None = None) -> dict[Any, Any]:
        if call.method == "search":
            [search_config] = call.arguments
            return self._search(items, search_config, on_batch or (lambda _: None))
        if call.method == "score":
            return self._score(items, *call.arguments)
        return self._attend(items)

    def _search(
        self, requests: list[SearchRequest], search_config: SearchConfig, on_batch: OnBatch
    ) -> dict[SearchRequest, list[Hypothesis]]:
        """Each leg counts as half of the progress."""
        half = len(requests) / 2
        stored = [neighbour.ids for request in requests for neighbour in request.neighbours]
        middles = self._first_leg.middles([*requests, *stored], lambda fraction: on_batch(int(half * fraction)))

        second_requests = {request: self._to_second_request(request, middles) for request in requests}
        distinct = list(dict.fromkeys(second_requests.values()))
        results = self._run_second(
            ModelCall("search", (search_config,)),
            distinct,
            lambda done: on_batch(int(half * (1 + done / len(distinct)))),
        )
        return {
            request: [_through(middles[request], hypothesis) for hypothesis in results[second_request]]
            for request, second_request in second_requests.items()
        }

    def _score(self, pairs: list[ForcedPair], alpha: float) -> dict[ForcedPair, Hypothesis]:
        middles = self._first_leg.middles(pairs)
        second_pairs = {pair: self._to_second_pair(pair, middles) for pair in pairs}
        scored = self._second.score(list(second_pairs.values()), alpha)
        return {pair: _through(middles[pair], scored[second_pairs[pair]]) for pair in pairs}

    def _attend(self, pairs: list[ForcedPair]) -> dict[ForcedPair, np.ndarray]:
        """The product of the two models' attention, as that of a single head.

        Each model's heads are averaged as for that model alone. The two cut the middle text into different pieces, so a
        piece that the second reads stands for the first's pieces with which it shares a character.
        """
        middles = self._first_leg.middles(pairs)
        first_pairs, second_pairs = [], []
        for pair in pairs:
            middle = middles[pair]
            [written_ids] = self._first.vocabulary.encode_target([middle.text])
            first_tokens = self._first.direction.language_tokens()
            first_pairs.append(TokenizedPair(first_tokens, "", list(pair.source[:-1]), middle.text, written_ids))
            second_pairs.append(TokenizedPair(self._language_tokens, "", list(middle.ids), "", list(pair.target)))

        results = {}
        attentions = compute_attention(self._first, first_pairs), compute_attention(self._second, second_pairs)
        for pair, first, second in zip(pairs, *attentions, strict=True):
            weights = np.zeros((1, 1, len(pair.target), len(pair.source)), np.float32)
            if first.weights.size and second.weights.size:
                to_source = first.of_target(piece_spans(second.source_pieces, first.target))  # [middle, source]
                weights[0, 0, :-1, :-1] = np.einsum("tm,ms->ts", second.weights, to_source)
            results[pair] = weights
        return results

    def _to_second_request(self, request: SearchRequest, middles: dict[Item, Middle]) -> SearchRequest:
        """A stored pair steers by the middle text of its own source, which would be no example if it had gone wrong."""
        neighbours = [
            neighbour._replace(ids=self._to_second_pair(neighbour.ids, middles))
            for neighbour in request.neighbours
            if middles[neighbour.ids].problems.isdisjoint(("loop", "cut-off"))
        ]
        source = self._second.encoder_input(self._language_tokens, middles[request].ids)
        return SearchRequest(
            source, self._language_tokens.decoder_prompt, request.prefix, request.seed, tuple(neighbours)
        )

    def _to_second_pair(self, pair: ForcedPair, middles: dict[Item, Middle]) -> ForcedPair:
        return self._second.forced_pair(self._language_tokens, middles[pair].ids, pair.target)


def _through(middle: Middle, hypothesis: Hypothesis) -> Hypothesis:
    """The second model's hypothesis, with the sum of both scores. That leaves the order of an n-best list as it is."""
    result = PivotHypothesis(hypothesis.ids, hypothesis.log_probs, middle.score + hypothesis.score)
    result.middle = middle
    return result
