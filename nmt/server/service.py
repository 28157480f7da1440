"""What both protocols offer: detecting languages, translating texts and files, and keeping corrections."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from nmt.server.buffers import BufferBudget
from nmt.server.corrections.cutting import TextFormat, cut_correction
from nmt.server.corrections.store import CorrectionStore
from nmt.server.detection import Detection, detect_sources, rank_languages
from nmt.server.downloads import Downloads
from nmt.server.errors import RequestError
from nmt.server.glossaries import GlossaryChoice, GlossaryStore
from nmt.server.grouping import TextGroups
from nmt.server.jobs import Job
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.models.pool import ModelPool
from nmt.server.pairs import LanguagePair, LanguagePairs
from nmt.server.problems import describe_foreign_text
from nmt.server.scheduling import PARAGRAPH_SIZE, SENTENCE_SIZE, Scheduler
from nmt.server.texts import TextOptions, TextResult, translate_texts
from nmt.server.uploads import FileResult, Upload, detect_upload, translate_upload
from nmt.text.languages import language_name
from nmt.translating.options import Options

_TEXT_OVERHEAD = 10  # Each further text of a request costs about as much as this many characters.
_MAX_GLOSSARY_BYTES_IN_THREAD = 500_000  # A request with a larger glossary of its client's goes to a worker process.


class Languages(NamedTuple):
    """The served languages that a request names."""

    source: str | None  # With None, the language is to be detected.
    target: str


class TranslationService:
    """Translates for the routes of both protocols, within the limits, and counts the work in the metrics."""

    def __init__(
        self,
        pairs: LanguagePairs,
        limits: Limits,
        glossaries: GlossaryStore,
        threads: int,
        corrections: CorrectionStore | None = None,
    ) -> None:
        self.pairs = pairs
        self.limits = limits
        self.glossaries = glossaries
        self.corrections = corrections
        self.metrics = Metrics()
        self.buffers = BufferBudget(limits)
        self.downloads = Downloads(limits, self.buffers)
        self.models = ModelPool(pairs.translators, pairs.on_demand, limits, threads, self.metrics)
        self.scheduler = Scheduler(self.models, limits, self.metrics)
        self.characters = 0  # This many have been translated since the start.
        self._groups = TextGroups(self._translate_group)
        self.metrics.buffered_bytes.set_function(lambda: self.buffers.used)

    def resolve_languages(self, source: str, target: str) -> Languages:
        """What a client means by two codes. The source is to be detected if it is empty or `auto`."""
        if not source or source.lower() == "auto":
            return Languages(None, self.pairs.find_target(target))
        return Languages(*self.pairs.find_codes(source, target))

    async def choose_glossary(self, glossary_ids: Sequence[str], languages: Languages) -> GlossaryChoice | None:
        if not glossary_ids:
            return None
        source, target = languages
        if source is None:
            raise RequestError(400, "A glossary needs the source language. Name it.")
        if (source, target) not in self.pairs.by_codes:  # The text will come back as it is.
            return None
        choose = partial(self.glossaries.choose, glossary_ids, source, target)
        return await self.scheduler.run_chore(0, choose)

    async def rank_languages(self, texts: Sequence[str]) -> list[Detection]:
        """All the languages that the texts together may be in, best first."""
        self.limits.check_texts(texts)
        rank = partial(rank_languages, "\n".join(texts), self.pairs.sources, self.pairs.targets)
        return await self._detect(texts, rank)

    async def translate_texts(
        self, texts: list[str], languages: Languages, options: TextOptions, belong_together: bool = False
    ) -> list[tuple[TextResult, Detection]]:
        """The translation of each text, and the language that it was read in.

        A text comes back as it is if it is in the target language, or in one that the server cannot translate from.
        Only if the latter holds for all of them is the request refused.
        """
        self.limits.check_texts(texts)
        source, target = languages
        if source:
            detections = [Detection(source, 100)] * len(texts)
        else:
            detect = partial(detect_sources, texts, self.pairs.served_for(target), belong_together)
            detections = await self._detect(texts, detect)
            with_words = [found for found in detections if found.confidence] or detections
            if not any(self._is_served(found.language, target) for found in with_words):
                raise _not_served_error("text", with_words[0].language, target)

        indices_by_language = defaultdict(list)
        for index, detection in enumerate(detections):
            indices_by_language[detection.language].append(index)
        results: dict[int, TextResult] = {}
        for language, indices in indices_by_language.items():
            translations = await self._translate_from(language, target, [texts[index] for index in indices], options)
            results.update(zip(indices, translations, strict=True))
        return [(results[index], detection) for index, detection in enumerate(detections)]

    async def translate_file(
        self, upload: Upload, languages: Languages, glossary: GlossaryChoice | None = None
    ) -> FileResult:
        """Translate an uploaded file. However small it is, only a worker process parses it."""
        source, target = languages
        size = max(upload.size, PARAGRAPH_SIZE + 1)
        if source is None:
            detect = partial(detect_upload, upload, self.pairs.served_for(target))
            detection: Detection = await self.scheduler.run(size, Job(detect))
            source = detection.language
        if not self._is_served(source, target):
            raise _not_served_error("file", source, target)
        pair = self.pairs.by_codes.get((source, target))
        if pair is None:
            warning = f"{upload.name} is in {language_name(target)} already, so it comes back as it is."
            return FileResult(upload.translated_name(target), upload.content, 0, [], [warning])
        job = self._job(pair, partial(translate_upload, upload, target, glossary), {})
        result = await self.scheduler.run(size, job)
        self._count(pair, result.characters)
        return result

    async def add_correction(
        self, text: str, translation: str, languages: Languages, text_format: TextFormat | None
    ) -> None:
        """Keep a corrected translation of a text. Once this returns, it is on the disk, and requests use it."""
        if self.corrections is None:
            raise RequestError(403, "Corrections are off. Whoever runs the server can give it a file to keep them in.")
        self.limits.check_correction(text, translation)
        source, target = languages
        if source is None:
            detect = partial(detect_sources, [text], self.pairs.served_for(target), False)
            [(source, _)] = await self._detect([text], detect)
        if not self._is_served(source, target):
            raise _not_served_error("text", source, target)
        pair = self.pairs.by_codes.get((source, target))
        if pair is None:
            name = language_name(target)
            raise RequestError(400, f"A text in {name} is not translated to {name}. Name another source language.")

        cut = partial(cut_correction, text, translation, text_format)
        size = max(len(text), len(translation))
        async with self.scheduler.place(size, pair.route) as lane:
            job = self._job(pair, cut, TextOptions().pipeline_options(self._beam(pair)))
            kept_pairs = await self.scheduler.run_admitted(lane, size, job)
        await asyncio.to_thread(self.corrections.add, (source, target), kept_pairs)

    async def _detect(self, texts: Sequence[str], function: Callable[[], list[Detection]]) -> list[Detection]:
        """Detection is quick even for long texts, so those need not wait behind translations."""
        size = _size_of(texts)
        if size <= SENTENCE_SIZE:
            return await self.scheduler.run(size, Job(function))
        return await self.scheduler.run_chore(size, function)

    def _is_served(self, source: str, target: str) -> bool:
        return source == target or (source, target) in self.pairs.by_codes

    async def _translate_from(
        self, source: str, target: str, texts: list[str], options: TextOptions
    ) -> list[TextResult]:
        pair = self.pairs.by_codes.get((source, target))
        if pair is None:
            return [_copy(text, foreign_language=None if source == target else source) for text in texts]
        size = _size_of(texts, options.glossary)
        async with self.scheduler.place(size, pair.route) as lane:
            is_small = all(self.models.loaded[model].is_small for model in pair.route)
            if is_small and lane is self.scheduler.sentence_lane and len(texts) == 1 and not options.tags:
                results = await self._groups.translate((pair, options), texts)
            else:
                results = await self.scheduler.run_admitted(lane, size, self._text_job(pair, texts, options))
        self._count(pair, sum(map(len, texts)))
        return results

    async def _translate_group(self, key: tuple[LanguagePair, TextOptions], texts: list[str]) -> list[TextResult]:
        pair, options = key
        job = self._text_job(pair, texts, options)
        return await self.scheduler.run_admitted(self.scheduler.sentence_lane, SENTENCE_SIZE, job, len(texts))

    def _text_job(self, pair: LanguagePair, texts: list[str], options: TextOptions) -> Job[list[TextResult]]:
        return self._job(pair, partial(translate_texts, texts, options), options.pipeline_options(self._beam(pair)))

    def _beam(self, pair: LanguagePair) -> int:
        """The usual beam of the model that writes the target language. The request has to hold the pair's models."""
        return self.models.loaded[pair.route[-1]].profile.metadata.beam

    def _job(self, pair: LanguagePair, function: Callable[..., Any], options: Options) -> Job:
        """A job whose function gets a context with the pair's model, options and corrections, and with `options`."""
        corrections = partial(self.corrections.memory, (pair.source, pair.target)) if self.corrections else None
        return Job(function, pair.route, pair.options | options, corrections)

    def _count(self, pair: LanguagePair, characters: int) -> None:
        self.characters += characters
        self.metrics.characters.labels(pair.source, pair.target).inc(characters)


def _size_of(texts: Sequence[str], glossary: GlossaryChoice | None = None) -> int:
    """The size by which work on these texts gets its lane."""
    size = sum(map(len, texts)) + _TEXT_OVERHEAD * len(texts[1:])
    if glossary and glossary.size > _MAX_GLOSSARY_BYTES_IN_THREAD:
        return max(size, PARAGRAPH_SIZE + 1)
    return size


def _copy(text: str, foreign_language: str | None) -> TextResult:
    """The result for a text that is not translated. That is a problem if it is in a foreign language."""
    if foreign_language is None:
        return TextResult(text)
    return TextResult(text, problems=[describe_foreign_text(text, (0, len(text.split())), foreign_language)])


def _not_served_error(subject: str, source: str, target: str) -> RequestError:
    return RequestError(
        400,
        f"The {subject} seems to be in {language_name(source)}, which this server does not translate to "
        f"{language_name(target)}. If it is in another language, name that as the source.",
    )
