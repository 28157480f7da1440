"""Runs side by side: the settings that differ, what each cost, and whether its scores differ by more than chance."""

import logging
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt.corpus.parts import WHOLE
from nmt.corpus.prepared import SIDES, data_of
from nmt.errors import Call, Message, NmtError
from nmt.families.loading import open_model
from nmt.scoring.metrics import Scorer
from nmt.scoring.report import report
from nmt.scoring.texts import Text
from nmt.store import runs
from nmt.system import Progress
from nmt.text.languages import best_matches
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)

_FIGURES = [metric + part for metric in ("bleu", "chrf") for part in ("", "_interval", "_p_value")]


def compare(folders: Sequence[Path], split: str, progress: Progress, **where: Any) -> dict[str, Any]:
    """Every run translates the first one's held-out text, with its own search. `where` is the device and threads."""
    for folder in folders:
        if not runs.is_run(folder):
            raise NmtError(
                f"{folder} is not a run.",
                Message(f"Name one under {runs.RUNS}/, or compare files with ", Call("score"), "."),
            )
    data, models = data_of(folders[0]), [open_model(folder) for folder in folders]
    for folder, model in zip(folders, models, strict=True):
        wanted_sides = data.source_language, data.target_language
        for way, codes, own in zip(
            ("from", "into"), wanted_sides, offered_languages(model.vocabulary, model.metadata.languages), strict=True
        ):
            if lacking := [code for code in codes.split(",") if not best_matches(code, own)]:
                raise NmtError(f"{folder} does not translate {way} {lacking[0]}, as {folders[0]} does.")
        if runs.read_run(folder)["data"]["fingerprint"] != data.fingerprint:
            log.warning(
                f"{folder} had other data than {folders[0]}. If that held this {split} set, it scores too high."
            )

    settings = [runs.read_recipe(folder).flat() for folder in folders]
    differing = [key for key in settings[0] if any(own[key] != settings[0][key] for own in settings)]
    if len({runs.read_run(folder)["data"]["fingerprint"] for folder in folders}) == 1:
        differing = [key for key in differing if not key.startswith("data.")]
    found: list[dict[str, Any]] = [
        {"name": str(folder), "settings": {key: own[key] for key in differing}, "parameters": model.config.parameters}
        | _cost(folder)
        for folder, own, model in zip(folders, settings, models, strict=True)
    ]

    (sources, references), parts = data.text(split), data.parts(split)
    systems = []
    for done, model in enumerate(models):
        progress("Translating", done, len(models))
        translator, lines = Translator(model, precision="float32", **where), []
        for part in parts:
            languages: Any = dict(zip(SIDES, part.origin.languages, strict=True)) if model.vocabulary.targets else {}
            lines += translator.translate([sources[row] for row in part.rows], bare=True, quiet=True, **languages)
        systems.append(lines)

    lowercase, sets = any(model.vocabulary.lowercase for model in models), {}
    whole = {WHOLE: (range(len(sources)), parts[0].origin.target)}
    for label, (rows, language) in (whole | {part.label: (part.rows, part.origin.target) for part in parts}).items():
        *texts, wanted = (
            Text(name, lines[rows.start : rows.stop])
            for name, lines in [*zip(map(str, folders), systems, strict=True), (f"the {split} set", references)]
        )
        scorer = Scorer(texts, [wanted], language, lowercase)
        scores = report(scorer, progress, paper=False, confidence=True, sentences=False, differences=0)
        for run, score in zip(found, scores, strict=True):
            run.setdefault("scores", {})[label] = {name: getattr(score, name) for name in _FIGURES}
        sets[label] = {"pairs": len(rows), "signatures": scores[0].signatures}
    return {"runs": found, "split": split, "sets": sets}


def _cost(run: Path) -> dict[str, Any]:
    """`seconds` include validating and saving. The speed is the median of those that were logged."""
    events = runs.read_log(run)
    speeds = [speed for event in events if (speed := event.get("tokens_per_second"))]
    return {
        "finished": (run / runs.MODEL_RECORD).is_file(),
        "updates": events[-1]["step"] if events else None,
        "seconds": events[-1].get("seconds") if events else None,
        "tokens_per_second": round(statistics.median(speeds)) if speeds else None,
    }
