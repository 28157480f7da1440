"""Whole files: documents through their format's parser, and text line by line."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Unpack

from nmt.engines.settings import Options
from nmt.errors import NmtError, named
from nmt.formats import documents
from nmt.formats.documents.segments import Segment
from nmt.system import Progress
from nmt.system.claims import claim_file
from nmt.text.lines import read_batches
from nmt.translating import files
from nmt.translating.problems import PROBLEMS
from nmt.translating.real_text import RealText
from nmt.translating.tables import languages
from nmt.translating.translator import Translator

log = logging.getLogger(__name__)

_SEGMENTS_AT_ONCE = 2000
_NAMED = 3  # of the segments that have a problem


def translate_file(
    translator: Translator,
    path: Path,
    out: Path,
    kind: str | None,
    encoding: str | None,
    progress: Progress | None,
    options: Options,
) -> Counter[str]:
    kind = kind or documents.kind_of(path) or "text"
    if kind not in (*documents.KINDS, "text"):
        raise NmtError(f"{named('kind', kind)} is unknown. Use {', '.join(documents.KINDS)} or text.")
    files.check_files(path, [], out)
    with claim_file(out, [path, *files.tables(options)]):
        if kind != "text":
            content, counts = translate_document(translator, path, kind, encoding, progress, options)
            with files.writing(out) as file:
                file.write(content)
            return counts
        counts = Counter()
        with files.writing_lines(out) as write:
            for chunk in translator.stream(
                read_batches(path, encoding=encoding, lenient=True), progress=progress, **options
            ):
                counts.update(problem for found in chunk for problem in found[0].problems)
                write("\n".join(found[0].text for found in chunk))
        return counts


def translate_markup(
    translator: Translator, texts: Sequence[str], kind: str, ignored: Collection[str] = (), **options: Unpack[Options]
) -> list[str]:
    """Fragments of `html`, or of `xml` but for its `ignored` elements. Their sentences share batches."""
    translating = _Segments(translator, None, options)
    return documents.translate_fragments(texts, kind, ignored, translating, *translating.languages)


def translate_document(
    translator: Translator, path: Path, kind: str, encoding: str | None, progress: Progress | None, options: Options
) -> tuple[bytes, Counter[str]]:
    """The new file, and how many segments have each problem."""
    translating = _Segments(translator, progress, options)
    content = documents.translate_document(
        path, kind, translating, *translating.languages, encoding, translating.recall
    )
    for problem, sources in () if options.get("quiet") else translating.doubtful.items():
        some = ", ".join(repr(source[:50] + "…" * (len(source) > 50)) for source in sources[:_NAMED])
        log.warning("Look for %s in %s%s.", PROBLEMS[problem], some, " and more" * (len(sources) > _NAMED))
    return content, Counter({problem: len(sources) for problem, sources in translating.doubtful.items()})


class _Segments:
    """The `Translate` that a document's parser calls."""

    def __init__(self, translator: Translator, progress: Progress | None, options: Options) -> None:
        self._total, self.doubtful = 0, dict[str, list[str]]()

        def report(stage: str, done: int, _: int | None) -> None:
            if progress:
                progress(stage, done, self._total)

        task = translator._task(options | {"protect": True, "paragraphs": True, "quiet": True}, report)
        self._real_text, self.languages = RealText(task, in_document=True), languages(task.direction)
        self.recall = self._real_text.memory.as_stored

    def __call__(self, segments: list[Segment]) -> list[Segment]:
        self._total, results = len(segments), []
        for start in range(0, len(segments), _SEGMENTS_AT_ONCE):
            found = self._real_text.translate_segments(segments[start : start + _SEGMENTS_AT_ONCE], start)
            for (translation, segment), *_ in found:
                results.append(segment)
                for problem in translation.problems:
                    self.doubtful.setdefault(problem, []).append(translation.source)
        return results
