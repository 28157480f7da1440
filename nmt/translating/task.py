"""One call of a translator, with its settings and languages. For plain lines this is all there is to do."""

import logging
import math
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from nmt.engines.beams import Hypothesis
from nmt.engines.decoder import Decoder
from nmt.engines.rules import Request
from nmt.engines.settings import Settings
from nmt.errors import NmtError
from nmt.store.models import About, TrainedModel
from nmt.system import Progress
from nmt.text.languages import base_language
from nmt.translating.cautions import Cautions
from nmt.translating.jobs import Job, JobRunner
from nmt.translating.translation import Translation
from nmt.vocabulary import Frame
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

Encoded = tuple[tuple[int, ...], list[tuple[int, ...]]]  # a line: the decoder's start, and a source for each part
NO_CHANCE = "The model gives no translation a chance. Its weights may hold NaN: try an older checkpoint."
INVISIBLE = re.compile("[\\s\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")  # joiners, direction marks
_UNSPACED_LANGUAGES = {"zh", "ja", "yue"}


class ChosenHeads:
    """What a translator remembers of `heads.py`, which only an alignment needs."""

    def __init__(self, models: Sequence[TrainedModel]) -> None:
        self.fingerprints, self.shape = [model.fingerprint for model in models], models[0].shape
        self.weights: dict[Frame, np.ndarray] = {}
        self.choosing = threading.Lock()


class Task:
    """Wherever a method takes `before`, so many lines came earlier: warnings and seeds count on from there."""

    def __init__(
        self,
        decoder: Decoder,
        about: About,
        cautions: Cautions,
        heads: ChosenHeads,
        settings: Settings,
        run: JobRunner | None,
        progress: Progress | None,
    ) -> None:
        self.decoder, self.vocabulary, self.cautions, self.settings = decoder, decoder.vocabulary, cautions, settings
        self.direction = Direction(self.vocabulary, settings.source, settings.target, about.languages)
        self.longest = max(1, min(about.longest_source, decoder.engine.max_positions - 1))
        self.space = "" if base_language(self.direction.target or "") in _UNSPACED_LANGUAGES else " "
        self.heads, self._run, self._progress = heads, run, progress

    def translate(self, lines: Sequence[str], before: int) -> list[list[Translation]]:
        encoded = self._encode(lines, before)
        results = [
            [self.join(line, sources, parts) for parts in ranked]
            for line, (_, sources), ranked in zip(lines, encoded, self.search(encoded, before), strict=True)
        ]
        self.warn_of_cap(results, before)
        return results

    def search(self, encoded: list[Encoded], before: int, again: bool = False) -> list[list[list[Hypothesis]]]:
        """For each line and each of its translations, a hypothesis for each part. Searching `again` is no progress."""
        settings = self.settings
        draws = range(settings.n_best if settings.sample else 1)
        # Only a sample has a seed, so a search translates a repeated sentence once.
        requests_of = [
            [
                [Request(ids, start, (), (settings.seed, number, part, n) if settings.sample else ()) for n in draws]
                for part, ids in enumerate(line)
            ]
            for number, (start, line) in enumerate(encoded, before + 1)
        ]
        requests = list(dict.fromkeys(request for line in requests_of for part in line for request in part))

        def report(done: int) -> None:
            if self._progress and not again:
                self._progress("Translating", before + len(encoded) * done // len(requests), None)

        found = self.call("search", requests, settings, report=report)
        if not all(found.values()):
            raise NmtError(NO_CHANCE)
        results = []
        for line in requests_of:
            ranked = [[hypothesis for request in part for hypothesis in found[request]] for part in line]
            results.append([[r[min(n, len(r) - 1)] for r in ranked] for n in range(max(map(len, ranked), default=1))])
        return results

    def call(
        self,
        method: Literal["search", "score", "attend"],
        items: list[Any],
        *arguments: Any,
        report: Callable[[int], None] = lambda done: None,
    ) -> dict[Any, Any]:
        """Every use of the model goes through here."""
        job = Job(self.decoder, method, arguments)
        return self._run(job, items) if self._run and items else job(items, report)

    def read(self, line: str) -> tuple[Frame, str, list[int]]:
        """A line's frame, text and ids. One that only looks blank, or holds only a tag, would draw invented text."""
        frame, text = self.direction.split("" if INVISIBLE.fullmatch(line) else line)
        return frame, text, self.vocabulary.encode_source([text])[0]

    def join(self, line: str, sources: Sequence[Sequence[int]], parts: list[Hypothesis]) -> Translation:
        return Translation(
            self.space.join(self.vocabulary.decode([part.ids for part in parts])),
            math.fsum([part.score for part in parts]),
            [piece for ids in sources for piece in ids],
            [piece for part in parts for piece in part.ids],
            [value for part in parts for value in part.log_probs],
            all(part.ids[-1] == self.vocabulary.eos for part in parts),
            line,
        )

    def warn_of_input(self, lines: Sequence[str], long: list[int], before: int) -> None:
        if not self.settings.quiet:
            self.cautions.check_scripts(lines, before)
            self.cautions.check_capitals(lines, before)
        if long and not self.settings.quiet:
            log.warning(
                "%s: longer than the %d pieces that the model has seen, so translated in parts and joined again.",
                *(_naming(long), self.longest),
            )

    def warn_of_cap(self, results: list[list[Translation]], before: int) -> None:
        capped = [number for number, line in enumerate(results, before + 1) if not line[0].finished]
        if capped and not self.settings.quiet:
            log.warning("%s: the translation reached the length cap, and is cut off there.", _naming(capped))

    def _encode(self, lines: Sequence[str], before: int) -> list[Encoded]:
        """A line has no source if it is blank, and several if it is split."""
        settings, encoded, long = self.settings, [], []
        for number, line in enumerate(lines, before + 1):
            frame, line, ids = self.read(line)
            parts, most = [ids] if ids else [], max(1, self.longest - len(frame.before))
            if ids and (settings.paragraphs or len(ids) > most):
                from nmt.translating.sentences import split_line

                parts, cut = split_line(line, self.vocabulary, most, self.direction.source)
                long += [number] * (cut or not settings.paragraphs)
            elif not settings.quiet:
                self.cautions.check_sentences(line, number)
            encoded.append((frame.start, [(*frame.before, *ids, self.vocabulary.eos) for ids in parts]))
        self.warn_of_input(lines, long, before)
        return encoded


def _naming(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 5:,} more" * (len(numbers) > 5)
    return f"Line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
