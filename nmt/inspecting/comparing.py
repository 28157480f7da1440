"""Runs side by side: the settings that differ, what each cost, and whether its scores differ by more than chance."""

import logging
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nmt.corpus.parts import WHOLE_SPLIT, NamedPart
from nmt.corpus.prepared import SIDES, PreparedData, open_training_data
from nmt.errors import Call, Message, NmtError
from nmt.families.loading import open_model
from nmt.scoring.metrics import Scorer
from nmt.scoring.report import score_systems
from nmt.scoring.texts import NamedText
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.system import Progress
from nmt.text.languages import best_matches
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)

_SCORE_FIELDS = ("bleu", "bleu_interval", "bleu_p_value", "chrf", "chrf_interval", "chrf_p_value")


class _ScoredSubset(NamedTuple):
    """Rows of the held-out text that get scores of their own."""

    rows: range
    target_language: str

    def select(self, name: str, lines: Sequence[str]) -> NamedText:
        return NamedText(name, lines[self.rows.start : self.rows.stop])


def compare_runs(
    folders: Sequence[Path], split: str, progress: Progress, *, device: str, threads: int | None
) -> dict[str, Any]:
    """Have every run translate the first run's held-out text with its own search settings, and compare them.

    The result is ready to be written as JSON. It has a summary of each of the `runs`, the `split`, and the `sets`
    that were scored: the whole split, and each of its parts.
    """
    _check_are_runs(folders)
    data = open_training_data(folders[0])
    models = [open_model(folder) for folder in folders]
    for folder, model in zip(folders, models, strict=True):
        _check_languages(folder, model, folders[0], data)
        if _data_fingerprint(folder) != data.fingerprint:
            log.warning(
                f"{folder} had other data than {folders[0]}. If that held this {split} set, it scores too high."
            )

    summaries = [
        _summarize_run(folder, model, settings)
        for folder, model, settings in zip(folders, models, _differing_settings(folders), strict=True)
    ]

    sources, references = data.text(split)
    parts = data.parts(split)
    translations_by_run = []
    for done, model in enumerate(models):
        progress("Translating", done, len(models))
        translations_by_run.append(_translate_parts(model, sources, parts, device, threads))

    subsets = {WHOLE_SPLIT: _ScoredSubset(range(len(sources)), parts[0].origin.target)}
    for part in parts:
        subsets[part.label] = _ScoredSubset(part.rows, part.origin.target)
    lowercase = any(model.vocabulary.lowercase for model in models)
    sets = {}
    for label, subset in subsets.items():
        systems = [subset.select(str(run), lines) for run, lines in zip(folders, translations_by_run, strict=True)]
        scorer = Scorer(systems, [subset.select(f"the {split} set", references)], subset.target_language, lowercase)
        scores = score_systems(scorer, progress, paper=False, confidence=True, sentences=False, differences=0)
        for summary, score in zip(summaries, scores, strict=True):
            summary["scores"][label] = {name: getattr(score, name) for name in _SCORE_FIELDS}
        sets[label] = {"pairs": len(subset.rows), "signatures": scores[0].signatures}
    return {"runs": summaries, "split": split, "sets": sets}


def _check_are_runs(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not runs.is_run(folder):
            advice = Message(f"Name one under {runs.RUNS}/, or compare files with ", Call("score"), ".")
            raise NmtError(f"{folder} is not a run.", advice)


def _check_languages(run: Path, model: TrainedModel, baseline: Path, baseline_data: PreparedData) -> None:
    """Refuse a run whose model lacks one of the languages of the baseline's data."""
    sources, targets = offered_languages(model.vocabulary, model.metadata.languages)
    for code in baseline_data.source_language.split(","):
        if not best_matches(code, sources):
            raise NmtError(f"{run} does not translate from {code}, as {baseline} does.")
    for code in baseline_data.target_language.split(","):
        if not best_matches(code, targets):
            raise NmtError(f"{run} does not translate into {code}, as {baseline} does.")


def _translate_parts(
    model: TrainedModel, sources: Sequence[str], parts: Sequence[NamedPart], device: str, threads: int | None
) -> list[str]:
    """Translate held-out text part by part, since a model with a choice of languages must be told each part's."""
    translator = Translator(model, precision="float32", device=device, threads=threads)
    translations: list[str] = []
    for part in parts:
        languages: Any = dict(zip(SIDES, part.origin.languages, strict=True)) if model.vocabulary.targets else {}
        translations += translator.translate([sources[row] for row in part.rows], bare=True, quiet=True, **languages)
    return translations


def _data_fingerprint(run: Path) -> str:
    return runs.read_run(run)["data"]["fingerprint"]


def _differing_settings(folders: Sequence[Path]) -> list[dict[str, Any]]:
    """Each run's values for the recipe keys on which the runs disagree."""
    recipes = [runs.read_recipe(folder).flat() for folder in folders]
    keys = [key for key, value in recipes[0].items() if any(recipe[key] != value for recipe in recipes)]
    if len({_data_fingerprint(folder) for folder in folders}) == 1:
        # The runs had the same data, however their recipes named it.
        keys = [key for key in keys if not key.startswith("data.")]
    return [{key: recipe[key] for key in keys} for recipe in recipes]


def _summarize_run(run: Path, model: TrainedModel, settings: dict[str, Any]) -> dict[str, Any]:
    """A run's size and cost, with `scores` yet to be filled in.

    `seconds` includes validating and saving. The speed is the median of the speeds that were logged.
    """
    entries = runs.read_log(run)
    speeds = [entry["tokens_per_second"] for entry in entries if entry.get("tokens_per_second")]
    return {
        "name": str(run),
        "settings": settings,
        "parameters": model.config.parameters,
        "finished": (run / runs.MODEL_RECORD).is_file(),
        "updates": entries[-1]["step"] if entries else None,
        "seconds": entries[-1].get("seconds") if entries else None,
        "tokens_per_second": round(statistics.median(speeds)) if speeds else None,
        "scores": {},
    }
