"""What both protocols offer: texts, markup and files, translated through the queue."""

import asyncio
import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

from nmt.errors import Argument, Message
from nmt.server.batching import Batcher
from nmt.server.detection import Detector
from nmt.server.limits import Limits, Refusal
from nmt.server.metrics import Metrics
from nmt.server.pairs import LanguagePair, LanguagePairs, language_name, spelt_as
from nmt.server.uploads import translate_upload
from nmt.text.wrapping import paragraphs, rewrap, unwrap
from nmt.translating.files.documents import translate_markup
from nmt.translating.jobs import Job
from nmt.translating.tables import TableError
from nmt.translating.translator import Translation, Translator

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LINE_BREAK = re.compile(r"(\r\n?|\n)")
_SHORT_LINE = 600  # characters
_CHARACTERS_PER_PIECE = 4
_SURE = 99  # a lead in confidence. Names and single words often seem foreign, but by less.


@dataclass(frozen=True)
class Answer:
    text: str
    alternatives: Sequence[str] = ()
    alignment: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True)
class _Paragraph:
    """A line, or the lines that a sentence was wrapped over."""

    lines: list[str]
    ends: list[str]

    def laid_out(self, found: list[Translation]) -> list[Translation]:
        """The translations on as many lines, each with its end."""
        texts = (zip(rewrap(one.text, self.lines), self.ends, strict=True) for one in found)
        return [replace(one, text="".join(chain(*parts))) for one, parts in zip(found, texts, strict=True)]


@dataclass(frozen=True)
class _LinesWork:
    """Whole lines as a batch's items."""

    pair: LanguagePair
    n_best: int
    align: bool

    def __call__(self, lines: list[str], translator: Translator | None = None) -> list[list[Translation]]:
        translator = translator or self.pair.translator
        return translator.search(lines, n_best=self.n_best, align=self.align, **self.pair.options)


@dataclass(frozen=True)
class _SentencesWork:
    """The model's own calls as a batch's items."""

    job: Job

    def __call__(self, items: list[Any]) -> list[Any]:
        found = self.job(list(dict.fromkeys(items)))
        return [found[item] for item in items]


class Service:
    def __init__(self, pairs: LanguagePairs, limits: Limits, workers: int) -> None:
        self.pairs, self.limits, self.metrics = pairs, limits, Metrics()
        self.detector = Detector(list(pairs.targets_of))
        self._batcher = Batcher(workers, self.metrics.batches.observe)
        self._threads = ThreadPoolExecutor(limits.max_queue, "nmt-request")
        self._accepted = 0
        self.metrics.queue.set_function(lambda: self._accepted)

    async def choose(self, source: str, target: str, texts: Sequence[str]) -> tuple[LanguagePair, float | None]:
        """The pair and, where `source` is empty or `auto`, the confidence that the texts are in its source language."""
        if source and source.lower() != "auto":
            return self.pairs.find(source, target), None
        target, ranked = spelt_as(target, self.pairs.targets, "target"), await self.detector.rank(texts)
        source, *others = (code for code in ranked if (code, target) in self.pairs.all)
        likeliest = next(iter(ranked))
        if ranked[likeliest] - ranked[source] >= _SURE and self.detector.knows([source, *others]):
            raise Refusal(
                400,
                f"The text seems to be in {language_name(likeliest)}, which this server does not translate to "
                f"{language_name(target)}. Choose another target, or name the source language.",
            )
        return self.pairs.all[source, target], ranked[source]

    async def texts(
        self,
        pair: LanguagePair,
        texts: Sequence[str],
        alternatives: int = 0,
        align: bool = False,
        is_prose: bool = False,
    ) -> list[Answer]:
        """Alternatives come from the model's usual beam, so that asking for them never changes the best.

        In prose, a sentence that was wrapped over several lines is read as one.
        """
        work = _LinesWork(pair, min(1 + alternatives, pair.beam), align)
        split = [_paragraphs(text, is_prose) for text in texts]
        lines = [unwrap(paragraph.lines) for own in split for paragraph in own]
        sizes = list(map(len, lines))
        with self._accepting(pair, sum(sizes)):
            if max(sizes) <= _SHORT_LINE:  # it needs no thread of its own, and shares more than the model's work
                found = iter(await self._batcher.run(work, lines, sizes))
            else:
                found = iter(await self._in_thread(pair, lambda translator: work(lines, translator)))
        return [_joined([paragraph.laid_out(next(found)) for paragraph in own]) for own in split]

    async def markup(
        self, pair: LanguagePair, texts: list[str], kind: str, ignored: Sequence[str] = ()
    ) -> list[Answer]:
        with self._accepting(pair, sum(map(len, texts))):
            found = await self._in_thread(pair, lambda own: translate_markup(own, texts, kind, ignored, **pair.options))
        return list(map(Answer, found))

    async def file(self, pair: LanguagePair, name: str, content: bytes) -> bytes:
        with self._accepting(pair, 0):
            return await self._in_thread(
                pair, lambda own: translate_upload(own, name, content, self.limits, pair.options)
            )

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._batcher.close()

    @contextmanager
    def _accepting(self, pair: LanguagePair, characters: int) -> Iterator[None]:
        if self._accepted >= self.limits.max_queue:
            raise Refusal(429, f"The server is busy with {self._accepted:,} requests. Try again in a moment.")
        self._accepted += 1
        try:
            yield
        except TableError as error:
            # A glossary or a memory is read again when it changes. If that fails, it is no fault of the client's.
            table = Argument(error.argument, pair.options[error.argument])
            log.error(Message(table, " can no longer be read. Restore it, or start again to see why."))
            raise Refusal(500, f"The server cannot read its {error.argument}.") from None
        finally:
            self._accepted -= 1
        self.metrics.characters.labels(pair.source, pair.target).inc(characters)

    async def _in_thread(self, pair: LanguagePair, work: Callable[[Translator], Result]) -> Result:
        """Run `work` with a translator whose sentences go through the queue. Cancelling ends it at its next call."""
        loop, ended, waiting = asyncio.get_running_loop(), threading.Event(), list[Future]()

        def run(job: Job, items: Sequence[Any]) -> dict[Any, Any]:
            sizes = [_CHARACTERS_PER_PIECE * len(item.source) for item in items]
            order = asyncio.run_coroutine_threadsafe(self._batcher.run(_SentencesWork(job), items, sizes), loop)
            waiting[:] = [order]
            if ended.is_set():
                order.cancel()
            return dict(zip(items, order.result(), strict=True))

        try:
            return await loop.run_in_executor(self._threads, work, pair.translator.batched(run))
        finally:
            ended.set()
            for order in waiting:
                order.cancel()


def _paragraphs(text: str, is_prose: bool) -> list[_Paragraph]:
    parts = _LINE_BREAK.split(text)
    lines, ends = parts[::2], [*parts[1::2], ""]
    groups = paragraphs(lines) if is_prose else (range(place, place + 1) for place in range(len(lines)))
    return [_Paragraph(lines[group.start : group.stop], ends[group.start : group.stop]) for group in groups]


def _joined(lines: list[list[Translation]]) -> Answer:
    """One text from its lines. A line with fewer alternatives than another repeats its best."""
    best, *others = dict.fromkeys(
        "".join(found[rank if rank < len(found) else 0].text for found in lines) for rank in range(max(map(len, lines)))
    )
    links: list[tuple[int, int]] = []
    sources = targets = 0
    for line, *_ in lines:
        if line.alignment is not None:
            links += [(sources + source, targets + target) for source, target in line.alignment]
            sources, targets = sources + len(line.source.split()), targets + len(line.text.split())
    return Answer(best, others, links)
