"""The scores of one run on held-out text. They are kept in the run, so that a table needs no second search."""

import functools
import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from nmt.corpus.parts import WHOLE_SPLIT, NamedPart
from nmt.corpus.prepared import SIDES, PreparedData
from nmt.errors import NmtError
from nmt.families.loading import open_model
from nmt.scoring.metrics import Scorer
from nmt.scoring.report import score_systems
from nmt.scoring.texts import NamedText
from nmt.scoring.tokenizers import default_tokenizer
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.system.records import read_record, to_json, write_record
from nmt.translating.translator import Translator

FORMAT_VERSION = 1
FOLDER = "evaluations"  # This lies in a run's folder.

_MAX_EXPONENT = 700  # Above this, `math.exp` overflows.


class SetScores(TypedDict):
    """A run's scores on one set of pairs."""

    bleu: float
    chrf: float
    paper_bleu: float | None  # The paper's procedure suits only one language at a time, and one that has spaces.
    perplexity: float  # This is per piece, as in the paper.
    character_perplexity: float  # Unlike the perplexity per piece, this does not depend on the vocabulary.
    signatures: dict[str, str]


class RunEvaluation(TypedDict):
    digest: str  # This stands for the model and the code that gave the rest.
    translations: list[str]
    scores: dict[str, SetScores]  # They are by the label of the set.


@dataclass(frozen=True)
class EvaluationSet:
    """The held-out pairs that every run of a comparison translates."""

    split: str
    sources: list[str]
    references: list[str]
    parts: list[NamedPart]
    lowercase: bool  # The scores ignore case.

    @classmethod
    def of_split(cls, data: PreparedData, split: str) -> "EvaluationSet":
        sources, references = data.text(split)
        parts = [part for part in data.parts(split) if part.rows]
        return cls(split, sources, references, parts, data.vocabulary.lowercase)

    def without(self, dropped_rows: set[int]) -> "EvaluationSet":
        kept: list[int] = []
        parts = []
        for part in self.parts:
            rows = [row for row in part.rows if row not in dropped_rows]
            if rows:
                parts.append(part._replace(rows=range(len(kept), len(kept) + len(rows))))
                kept += rows
        sources, references = ([lines[row] for row in kept] for lines in (self.sources, self.references))
        return replace(self, sources=sources, references=references, parts=parts)

    def subsets(self) -> dict[str, list[NamedPart]]:
        """The parts that are scored together, by label. BLEU can pool only languages that it tokenises alike."""
        subsets = {}
        if len({default_tokenizer(part.origin.target) for part in self.parts}) == 1:
            subsets[WHOLE_SPLIT] = self.parts
        for part in self.parts:
            subsets[part.label] = [part]
        return subsets

    def scorer(self, label: str, translations: Sequence[list[str]]) -> Scorer:
        """A scorer for one subset of several systems' translations of the whole set."""
        parts = self.subsets()[label]
        systems = [NamedText("the translations", select(lines, parts)) for lines in translations]
        references = NamedText(f"the {self.split} set", select(self.references, parts))
        return Scorer(systems, [references], parts[0].origin.target, self.lowercase)


def select(items: Sequence[Any], parts: Sequence[NamedPart]) -> list[Any]:
    return [items[row] for part in parts for row in part.rows]


def evaluate(run: Path, text: EvaluationSet, *, device: str, threads: int | None) -> RunEvaluation:
    """Translate and score `text` by the bare search in float32, unless this model and this code have done so before."""
    description = [
        text.sources,
        text.references,
        [[*part.origin, len(part.rows)] for part in text.parts],
        text.lowercase,
    ]
    path = run / FOLDER / f"{text.split}-{_digest(to_json(description).encode())}.json"
    digest = _digest((runs.model_folder(run) / runs.MODEL_RECORD).read_bytes(), _code_digest().encode())
    with suppress(NmtError):  # The file may be missing or damaged, and is then made again.
        stored = read_record(path, FORMAT_VERSION, RunEvaluation)
        if stored["digest"] == digest:
            return cast(RunEvaluation, stored)

    translations, log_probs = _translate_and_force(open_model(run), text, device, threads)
    scores = {label: _score_subset(text, label, translations, log_probs) for label in text.subsets()}
    evaluation = RunEvaluation(digest=digest, translations=translations, scores=scores)
    with suppress(NmtError):  # The run may be someone else's, and read-only.
        write_record(path, FORMAT_VERSION, dict(evaluation))
    return evaluation


def _translate_and_force(
    model: TrainedModel, text: EvaluationSet, device: str, threads: int | None
) -> tuple[list[str], list[list[float]]]:
    """The translation of each source, and the log-probability of each piece of its reference."""
    translator = Translator(model, precision="float32", device=device, threads=threads)
    translations: list[str] = []
    log_probs: list[list[float]] = []
    for part in text.parts:  # A model with a choice of languages must be told each part's.
        languages: Any = dict(zip(SIDES, part.origin.languages, strict=True)) if model.vocabulary.targets else {}
        sources, references = select(text.sources, [part]), select(text.references, [part])
        translations += translator.translate(sources, bare=True, quiet=True, **languages)
        log_probs += [forced.log_probs for forced in translator.score(sources, references, **languages)]
    return translations, log_probs


def _score_subset(text: EvaluationSet, label: str, translations: list[str], log_probs: list[list[float]]) -> SetScores:
    parts = text.subsets()[label]
    scorer = text.scorer(label, [translations])
    paper = (
        scorer.tokenize == "13a" and scorer.language is not None and len({part.origin.target for part in parts}) == 1
    )
    [score] = score_systems(
        scorer, lambda stage, done, total: None, paper=paper, confidence=False, sentences=False, differences=0
    )

    # A pair that is blank, or too long for the model, has no log-probabilities.
    forced = [row for part in parts for row in part.rows if log_probs[row]]
    loss = -sum(sum(log_probs[row]) for row in forced)
    pieces = sum(len(log_probs[row]) for row in forced)
    characters = sum(len(text.references[row]) + 1 for row in forced)
    return SetScores(
        bleu=score.bleu,
        chrf=score.chrf,
        paper_bleu=score.paper_bleu,
        perplexity=_perplexity(loss, pieces),
        character_perplexity=_perplexity(loss, characters),
        signatures=score.signatures,
    )


def _perplexity(loss: float, count: int) -> float:
    return math.exp(min(loss / count, _MAX_EXPONENT)) if count else math.nan


@functools.cache
def _code_digest() -> str:
    """A hash of nmt's source, so that an edit to the model, the search or a metric gets new scores."""
    return _digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]
