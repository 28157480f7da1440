"""What both protocols offer: plain texts, tagged texts and files, all translated through one queue."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from nmt.errors import Argument, Message
from nmt.server.batching import Batcher
from nmt.server.detection import LanguageDetector
from nmt.server.errors import RequestError
from nmt.server.grouping import MAX_GROUP_CHARACTERS, LineGroups
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.pairs import LanguagePair, LanguagePairs, language_name, resolve_language
from nmt.server.texts import TextResult, join_paragraphs, split_paragraphs
from nmt.server.uploads import translate_upload
from nmt.text.wrapping import unwrap
from nmt.translating.files.documents import translate_markup
from nmt.translating.model_calls import ModelCall
from nmt.translating.pair_files import PairFileError
from nmt.translating.translator import Translation, Translator

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# A language must lead by this much confidence to be believed. Names and single words often seem foreign, but by less.
_DECISIVE_LEAD = 99


class _LineSearch(NamedTuple):
    """How the lines of a request are to be translated."""

    pair: LanguagePair
    n_best: int
    align: bool


class TranslationService:
    """Translates for the routes of both protocols, within the limits, and counts the work in the metrics."""

    def __init__(self, pairs: LanguagePairs, limits: Limits, workers: int) -> None:
        self.pairs = pairs
        self.limits = limits
        self.metrics = Metrics()
        self.detector = LanguageDetector(list(pairs.targets_by_language))
        self._batchers: dict[Translator, Batcher] = {}
        for translator in {pair.translator for pair in pairs.by_codes.values()}:
            # Torch shares one batch among all the threads, where the compiled core gives each its own.
            count = workers if translator.precision == "int8" else 1
            self._batchers[translator] = Batcher(translator.engine, count, self.metrics.batch_sentences.observe)
        self._groups = LineGroups(self._search_lines)
        self._request_threads = ThreadPoolExecutor(limits.max_queue, "nmt-request")
        self._active_requests = 0
        self.metrics.queue_requests.set_function(lambda: self._active_requests)

    async def choose_pair(self, source: str, target: str, texts: Sequence[str]) -> tuple[LanguagePair, float | None]:
        """Return the pair for a request, and the confidence in its source language if that had to be detected.

        The language is detected from `texts` when `source` is empty or `auto`.
        """
        if source and source.lower() != "auto":
            return self.pairs.find(source, target), None

        target = resolve_language(target, self.pairs.targets, "target")
        confidences = await self.detector.rank(texts)
        likeliest = next(iter(confidences))
        possible_sources = [code for code in confidences if (code, target) in self.pairs.by_codes]
        source = possible_sources[0]
        lead = confidences[likeliest] - confidences[source]
        if lead >= _DECISIVE_LEAD and self.detector.can_detect(possible_sources):
            raise RequestError(
                400,
                f"The text seems to be in {language_name(likeliest)}, which this server does not translate to "
                f"{language_name(target)}. Choose another target, or name the source language.",
            )
        return self.pairs.by_codes[source, target], confidences[source]

    async def translate_texts(
        self,
        pair: LanguagePair,
        texts: Sequence[str],
        *,
        alternatives: int = 0,
        align: bool = False,
        is_prose: bool = False,
    ) -> list[TextResult]:
        """Translate plain texts, and keep their line breaks.

        Alternatives come from the model's usual beam, so that asking for them never changes the best translation.
        In prose, a sentence that was wrapped over several lines is read as one.
        """
        search = _LineSearch(pair, n_best=min(1 + alternatives, pair.beam), align=align)
        paragraphs_by_text = [split_paragraphs(text, is_prose) for text in texts]
        lines = [unwrap(paragraph.lines) for paragraphs in paragraphs_by_text for paragraph in paragraphs]
        characters = sum(map(len, lines))
        with self._active_request(pair, characters):
            if pair.translator.engine.is_small and characters < MAX_GROUP_CHARACTERS:
                n_best_lists = await self._groups.translate(search, lines)
            else:
                n_best_lists = await self._search_lines(search, lines)

        remaining = iter(n_best_lists)
        return [
            join_paragraphs([paragraph.restore_layout(next(remaining)) for paragraph in paragraphs])
            for paragraphs in paragraphs_by_text
        ]

    async def translate_tagged_texts(
        self, pair: LanguagePair, texts: list[str], kind: str, ignored_tags: Sequence[str] = ()
    ) -> list[TextResult]:
        """Translate texts whose `kind` is `html` or `xml`. The content of `ignored_tags` is left as it is."""
        with self._active_request(pair, characters=sum(map(len, texts))):
            translations = await self._run_in_thread(
                pair, lambda translator: translate_markup(translator, texts, kind, ignored_tags, **pair.options)
            )
        return [TextResult(translation) for translation in translations]

    async def translate_file(self, pair: LanguagePair, name: str, content: bytes) -> bytes:
        """Translate an uploaded file, whose name gives its format."""
        with self._active_request(pair, characters=0):
            return await self._run_in_thread(
                pair, lambda translator: translate_upload(translator, name, content, self.limits, pair.options)
            )

    def close(self) -> None:
        """End the threads. Only the batches that are running are waited for."""
        self._request_threads.shutdown(wait=False, cancel_futures=True)
        for batcher in self._batchers.values():
            batcher.close()

    @contextmanager
    def _active_request(self, pair: LanguagePair, characters: int) -> Iterator[None]:
        """Count a request as active, or refuse it if too many are. Its characters are counted if it succeeds."""
        if self._active_requests >= self.limits.max_queue:
            raise RequestError(
                429, f"The server is busy with {self._active_requests:,} requests. Try again in a moment."
            )
        self._active_requests += 1
        try:
            yield
        except PairFileError as error:
            # A glossary or a memory is read again when it changes. If that fails, it is no fault of the client's.
            table = Argument(error.argument, pair.options[error.argument])
            log.error(Message(table, " can no longer be read. Restore it, or start again to see why."))
            raise RequestError(500, f"The server cannot read its {error.argument}.") from None
        finally:
            self._active_requests -= 1
        self.metrics.characters.labels(pair.source, pair.target).inc(characters)

    async def _search_lines(self, search: _LineSearch, lines: list[str]) -> list[list[Translation]]:
        options = {"n_best": search.n_best, "align": search.align, **search.pair.options}
        return await self._run_in_thread(search.pair, lambda translator: translator.search(lines, **options))

    async def _run_in_thread(self, pair: LanguagePair, work: Callable[[Translator], Result]) -> Result:
        """Run `work` in a thread, with a translator whose sentences go through the queue.

        A thread cannot be cancelled, so cancelling this ends the work at its current or next call of the model.
        """
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()
        latest_call: Future | None = None

        def run_through_queue(call: ModelCall, items: Sequence[Any]) -> dict[Any, Any]:
            nonlocal latest_call
            results = latest_call = self._batchers[pair.translator].submit(call, items)
            if abandoned.is_set():
                results.cancel()
            return results.result()

        try:
            return await loop.run_in_executor(self._request_threads, work, pair.translator.batched(run_through_queue))
        finally:
            abandoned.set()
            if latest_call is not None:
                latest_call.cancel()
