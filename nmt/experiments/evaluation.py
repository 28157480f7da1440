"""The scores of one run on held-out text. They are kept in the run, so that a table needs no second search."""

import functools
import hashlib
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from nmt.corpus.parts import WHOLE_SPLIT, NamedPart
from nmt.corpus.prepared import SIDES, PreparedData
from nmt.engines.probing.verdict import judge
from nmt.errors import Call, Message, NmtError
from nmt.scoring.metrics import Scorer
from nmt.scoring.report import score_systems
from nmt.scoring.texts import NamedText
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.system import ignore_progress
from nmt.system.records import read_record, to_json, write_record
from nmt.training.validation import perplexity
from nmt.translating.translator import Translator

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER = "evaluations"  # This lies in a run's folder.


class SetScores(TypedDict):
    """A run's scores on one set of pairs."""

    bleu: float
    chrf: float
    paper_bleu: float | None  # The paper's procedure suits only a known language that has spaces.
    perplexity: float  # This is per piece, as in the paper.
    character_perplexity: float  # Unlike the perplexity per piece, this does not depend on the vocabulary.
    signatures: dict[str, str]


class RunEvaluation(TypedDict):
    model: str  # These two are hashes of the model and of the code that gave the rest.
    code: str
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

    def digest(self) -> str:
        parts = [[*part.origin, len(part.rows)] for part in self.parts]
        return _digest(to_json([self.sources, self.references, parts, self.lowercase]).encode())

    def subsets(self) -> dict[str, list[NamedPart]]:
        """The parts that are scored together, by label. Different directions are never pooled."""
        subsets = {}
        if len({part.origin.direction for part in self.parts}) == 1:
            subsets[WHOLE_SPLIT] = self.parts
        for part in self.parts:
            subsets[part.label] = [part]
        return subsets

    def scorer(self, label: str, translations: Sequence[list[str]]) -> Scorer:
        """A scorer for one subset of several systems' translations of the whole set."""
        parts = self.subsets()[label]
        systems = [NamedText("the translations", _select(lines, parts)) for lines in translations]
        references = NamedText(f"the {self.split} set", _select(self.references, parts))
        return Scorer(systems, [references], parts[0].origin.target, self.lowercase)


def _select(items: Sequence[Any], parts: Sequence[NamedPart]) -> list[Any]:
    return [items[row] for part in parts for row in part.rows]


def evaluate(run: Path, model: TrainedModel, text: EvaluationSet, *, device: str, threads: int | None) -> RunEvaluation:
    """Translate and score `text` by the bare search in float32, unless this model and this code have done so before.

    A run is scored only in the network that it was trained in. If that has been edited since, its stored scores hold.
    """
    path = run / FOLDER / f"{text.split}-{text.digest()}.json"
    model_digest = _digest((runs.model_folder(run) / runs.MODEL_RECORD).read_bytes())
    stored = _read_stored(path, model_digest)
    if stored and stored["code"] == _code_digest():
        return stored

    if not _has_network_of(model):
        if stored is None:
            raise NmtError(
                f"{run} was trained with another network than nmt/model/ now has, and has no scores for this text yet.",
                Message("Run ", Call("compare", run, split=text.split), " once with the code that trained it."),
            )
        log.info(f"{run} was trained with another network than nmt/model/ now has, so its stored scores are used.")
        return stored

    translations, log_probs = _translate_and_force(model, text, device, threads)
    scores = {label: _score_subset(text, label, translations, log_probs) for label in text.subsets()}
    evaluation = RunEvaluation(model=model_digest, code=_code_digest(), translations=translations, scores=scores)
    with suppress(NmtError):  # The run may be someone else's, and read-only.
        write_record(path, FORMAT_VERSION, dict(evaluation))
    return evaluation


def _read_stored(path: Path, model_digest: str) -> RunEvaluation | None:
    """The model's evaluation in this file. One that is missing or damaged has to be made again."""
    try:
        stored = cast(RunEvaluation, read_record(path, FORMAT_VERSION, RunEvaluation))
    except NmtError:
        return None
    return stored if stored["model"] == model_digest else None


def _has_network_of(model: TrainedModel) -> bool:
    try:
        return judge(model).is_as_trained
    except NmtError:  # The model was trained with an edit that is gone.
        return False


def _translate_and_force(
    model: TrainedModel, text: EvaluationSet, device: str, threads: int | None
) -> tuple[list[str], list[list[float]]]:
    """The translation of each source, and the log-probability of each piece of its reference."""
    translator = Translator(model, precision="float32", device=device, threads=threads)
    translations: list[str] = []
    log_probs: list[list[float]] = []
    for part in text.parts:  # A model with a choice of languages must be told each part's.
        languages: Any = dict(zip(SIDES, part.origin.languages, strict=True)) if model.vocabulary.targets else {}
        sources, references = _select(text.sources, [part]), _select(text.references, [part])
        translations += translator.translate(sources, bare=True, quiet=True, **languages)
        log_probs += [forced.log_probs for forced in translator.score(sources, references, **languages)]
    return translations, log_probs


def _score_subset(text: EvaluationSet, label: str, translations: list[str], log_probs: list[list[float]]) -> SetScores:
    parts = text.subsets()[label]
    scorer = text.scorer(label, [translations])
    paper = scorer.tokenize == "13a" and scorer.language is not None
    [score] = score_systems(scorer, ignore_progress, paper=paper, confidence=False, sentences=False, differences=0)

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
    return perplexity(loss / count) if count else math.nan


@functools.cache
def _code_digest() -> str:
    """A hash of nmt's source, so that an edit to the model, the search or a metric gets new scores."""
    return _digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]
