"""Translating a folder into another, whose files have the same names. The documents share the model's batches."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nmt.documents.matches import MatchKind
from nmt.documents.recognition import uncompressed
from nmt.documents.registry import FORMATS, kind_of
from nmt.errors import Argument, Message, NmtError
from nmt.store.claims import claim_file, claim_tree
from nmt.system import Progress
from nmt.system.outputs import atomic_file
from nmt.text.inputs import open_input
from nmt.text.streams import open_binary
from nmt.translating.files import paths
from nmt.translating.files.folder_contents import (
    find_files,
    is_android_language,
    is_private,
    kind_in_folder,
    linked_anchors,
)
from nmt.translating.options import Options
from nmt.translating.problems import ProblemReport

if TYPE_CHECKING:
    from nmt.documents.rewriting import DocumentTranslation
    from nmt.translating.context import Context, ContextProvider
    from nmt.translating.files.journal import Journal

log = logging.getLogger(__name__)

_GROUP_BYTES = 4_000_000  # Documents are held in memory until they have this size together.
_GROUP_FILES = 100  # Each may keep a temporary file open.
_MAX_FILES_NAMED = 5


class _File(NamedTuple):
    path: Path
    out: Path
    kind: str


class FolderJob:
    """The translation of every document under a folder. It is used as a `FileJob` is."""

    kind = "folder"

    def __init__(
        self, path: Path, out: Path | None, options: Options, *, encoding: str | None, columns: Sequence[str]
    ) -> None:
        if out is None:
            advice = Message("Name one for its translation with ", Argument("out"), ", or give a model as ")
            raise NmtError(f"{path} is a folder.", Message(advice, Argument("model", path), "."))
        if path.resolve().is_relative_to(out.resolve()):
            raise NmtError(f"{out} holds the input {path}.", Message("Name another place with ", Argument("out"), "."))
        self.path = path
        self.out = out
        self.options = options
        self.encoding = encoding
        self.columns = columns
        self._failures: list[NmtError] = []
        self._matches: list[MatchKind] = []
        self._paths = list(find_files(path, out))
        if not any(kind_of(uncompressed(path)) or path.suffix.lower() == ".txt" for path in self._paths):
            raise NmtError(f"{path} holds no document that nmt translates.", "See docs/documents.md for the formats.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with claim_tree(self.out):
            yield

    def run(self, translator: "ContextProvider", progress: Progress | None) -> Counter[str]:
        """Write the translations, and count their problems. A file that fails is an error once all others are done."""
        from nmt.translating.files.documents import REQUIRED_OPTIONS, log_matches
        from nmt.translating.files.journal import open_journal

        context = translator.context(self.options | REQUIRED_OPTIONS)
        documents, others = self._sort_files(context)
        counts: Counter[str] = Counter()
        job_key = self.kind, paths.settings_key(context, self.options)
        with open_journal(self.out / self.kind, context, job_key) as journal:
            for group in self._open_in_groups(context, documents):
                counts += self._translate_group(context, journal, group, progress)
        log_matches(context, self._matches)
        copies_others = not is_android_language(self.out)
        for path in others if copies_others else ():
            self._copy(path)

        if others and not context.options.quiet:
            names = ", ".join(str(path.relative_to(self.path)) for path in others[:_MAX_FILES_NAMED])
            if len(others) > _MAX_FILES_NAMED:
                names += ", …"
            outcome = f"but copied where {self.out} lacked them" if copies_others else "and left out"
            log.info(f"Not translated, {outcome}: {len(others):,} ({names}).")
        if self._failures:
            *earlier, last = self._failures
            for failure in earlier:
                log.warning(failure.message)
            outcome = f" Files that were not written: {len(self._failures):,}. The rest is in {self.out}."
            raise NmtError(last.problem, Message(last.advice, outcome))
        return counts

    def _sort_files(self, context: "Context") -> tuple[list[_File], list[Path]]:
        """The documents, and the files that are only copied."""
        documents, others = [], []
        present = set(self._paths)
        for path in self._paths:
            kind = None
            with self._going_on_after_errors():
                kind = kind_in_folder(self.path, path, context.source_language, context.target_language, self.encoding)
            if kind and FORMATS[kind].is_table and not self.columns:
                kind = None
            if kind is None:
                others.append(path)
                continue
            is_template = path.suffix == ".pot" and path.with_suffix(".po") not in present
            documents.append(_File(path, self._destination(path.with_suffix(".po") if is_template else path), kind))
        return documents, others

    def _destination(self, path: Path) -> Path:
        return self.out / path.relative_to(self.path)

    def _open_in_groups(
        self, context: "Context", files: list[_File]
    ) -> Iterator[list[tuple[_File, "DocumentTranslation"]]]:
        from nmt.documents.rewriting import DocumentTranslation

        anchors = linked_anchors(self.path, {file.path: file.kind for file in files}, self.encoding)
        real_inputs = {path.resolve() for path in self._paths}
        group = []
        size = 0
        for file in files:
            with self._going_on_after_errors():
                if file.out.resolve() in real_inputs:
                    raise NmtError(f"{file.out} leads to a file of the input, which would be lost.", "Remove the link.")
                if not paths.has_text(file.path):
                    paths.check_output_is_not_wiped(file.path, file.out)
                existing = paths.catalogue_to_merge(file.path, file.kind, file.out)
                paths.check_named_language(file.path, file.kind, existing, context.language_codes[1])
                document = DocumentTranslation(
                    open_input(file.path, self.encoding),
                    file.kind,
                    *context.language_codes,
                    encoding=self.encoding,
                    memory_lookup=context.memory.match,
                    existing=existing,
                    columns=self.columns,
                    linked_anchors=anchors[os.path.abspath(file.path)],
                )
                group.append((file, document))
                size += document.size
            if size > _GROUP_BYTES or len(group) == _GROUP_FILES:
                yield group
                group.clear()
                size = 0
        yield group

    def _translate_group(
        self,
        context: "Context",
        journal: "Journal",
        group: list[tuple[_File, "DocumentTranslation"]],
        progress: Progress | None,
    ) -> Counter[str]:
        """Translate what the documents have in common only once, and write them."""
        from nmt.documents.segments import segment_key
        from nmt.translating.files.documents import translate_in_chunks, with_codes

        sources = {segment_key(each.source): each.source for _, document in group for each in document.segments}
        results = dict(zip(sources, translate_in_chunks(context, journal, progress, [*sources.values()]), strict=True))
        counts: Counter[str] = Counter()
        for file, document in group:
            report = ProblemReport()
            for segment in sorted(document.segments, key=lambda segment: segment.line):
                result = results[segment_key(segment.source)]
                segment.translation = with_codes(result, segment.source)
                _, problems, _ = result
                report.add(segment.line, problems)
            inputs = [file.path, *paths.glossary_and_memory_files(self.options)]
            with self._going_on_after_errors(), claim_file(file.out, inputs):
                content = document.finish()
                with paths.open_output(file.out, private=is_private(self.path, file.path)) as write:
                    write(content)
                counts += report.counts + document.problems
                self._matches += document.matches
                if not context.options.quiet:
                    report.log(f" in {file.path}")
        return counts

    def _copy(self, path: Path) -> None:
        """Copy a file, unless one is there already. That may be a picture which someone has made for the language."""
        out = self._destination(path)
        if os.path.lexists(out):
            return
        private = is_private(self.path, path)
        with self._going_on_after_errors(), open_binary(path) as original, atomic_file(out, private=private) as copy:
            shutil.copyfileobj(original, copy)

    @contextmanager
    def _going_on_after_errors(self) -> Iterator[None]:
        try:
            yield
        except NmtError as error:
            self._failures.append(error)
