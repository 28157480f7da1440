"""`compare`: runs side by side, with their seeds gathered, and whether their scores differ by more than chance."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmt.corpus.overlap import seen_in_training
from nmt.corpus.prepared import HELD_OUT, PreparedData, open_training_data
from nmt.errors import Argument, Call, Message, NmtError
from nmt.experiments import folders
from nmt.experiments.evaluation import EvaluationSet, RunEvaluation, evaluate
from nmt.experiments.grouping import RunFacts, differing_settings, group_by_seed, group_names
from nmt.experiments.seeds import Measurement, over_seeds
from nmt.experiments.tables import COSTS, Comparison, ComparisonRow, describe_settings
from nmt.families.loading import open_model
from nmt.recipe.sweeps import SEED
from nmt.scoring.report import score_systems
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.system import Progress, ignore_progress
from nmt.text.languages import best_matches
from nmt.training.run import Run
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)

_SPLIT_NAMES = {"valid": "validation", "test": "test"}
_BOOTSTRAP_METRICS = ("bleu", "chrf")

_Scores = dict[str, dict[str, Measurement]]


def compare(
    *names: str | Path,
    split: str = "valid",
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Compare runs, or the runs in a sweep's folder, on the held-out text of the first.

    Runs that differ only in their seed become one row. Each run translates with its own beam and α.
    """
    if split not in HELD_OUT:
        raise NmtError(Message(Argument("split"), f" is {split}."), "Give valid or test.")
    progress = progress or ignore_progress
    paths = _find_runs([Path(name) for name in names])
    data = _open_baseline_data(paths[0])
    models = [open_model(path) for path in paths]
    for path, model in zip(paths, models, strict=True):
        _check_languages(path, model, paths[0], data)
    facts = list(map(RunFacts.read, paths, models))
    text = _unseen_text(data, split, facts)
    text = replace(text, lowercase=any(model.vocabulary.lowercase for model in models))

    evaluations = {}
    for done, (path, model) in enumerate(zip(paths, models, strict=True)):
        progress("Translating", done, len(paths))
        evaluations[path] = evaluate(path, model, text, device=device, threads=threads)

    groups = group_by_seed(facts)
    has_seeds = any(len(group) > 1 for group in groups)
    # Perplexities per piece can be compared only if the pieces are the same.
    has_one_vocabulary = len({model.vocabulary.digest for model in models}) == 1
    metrics = ["perplexity" if has_one_vocabulary else "character_perplexity", "bleu", "paper_bleu", "chrf"]
    scores = _scores_over_seeds([[evaluations[run.folder] for run in group] for group in groups], metrics)
    if not has_seeds and len(groups) > 1:
        _add_bootstrap(scores, text, list(evaluations.values()), progress)

    rows = list(map(_make_row, group_names(groups), groups, differing_settings(groups), scores))
    row_by_run = {run: row for row in rows for run in row.runs}
    summaries = [_summarize_run(run, row_by_run[str(run.folder)], evaluations[run.folder]) for run in facts]
    sets = {
        label: {
            "pairs": sum(len(part.rows) for part in parts),
            "signatures": evaluations[paths[0]]["scores"][label]["signatures"],
        }
        for label, parts in text.subsets().items()
    }
    return Comparison(rows, summaries, split, sets, _notes(rows, text))


def _find_runs(names: Sequence[Path]) -> list[Path]:
    """The runs that are named, and the finished ones in the folders that are named, each once."""
    if not names:
        raise NmtError("There is nothing to compare.", "Name some runs, or the folder of a sweep.")
    found: dict[Path, Path] = {}
    for name in names:
        for run in [name] if runs.is_run(name) else _finished_runs_in(name):
            found.setdefault(run.resolve(), run)
    return list(found.values())


def _finished_runs_in(folder: Path) -> list[Path]:
    inside = folders.runs_in(folder)
    if not inside:
        advice = Message(f"Name one under {runs.RUNS}/, or compare files with ", Call("score"), ".")
        raise NmtError(f"{folder} is not a run, and holds none.", advice)
    unfinished = [run.name for run in inside if not Run(run).is_finished]
    if len(unfinished) == len(inside):
        raise NmtError(f"No run in {folder} has finished.", "Wait for one, or name the runs themselves.")
    if unfinished:
        log.warning(f"These runs of {folder} have not finished, and are left out: {', '.join(unfinished)}.")
    return [run for run in inside if Run(run).is_finished]


def _open_baseline_data(baseline: Path) -> PreparedData:
    runs.read_run(baseline)  # A damaged record has its own advice.
    try:
        return open_training_data(baseline)
    except NmtError as error:
        advice = Message("The first run gives the text. Name another first, or run ", Call("prepare"), " as before.")
        raise NmtError(error.problem, advice) from error


def _check_languages(run: Path, model: TrainedModel, baseline: Path, baseline_data: PreparedData) -> None:
    """Refuse a run whose model lacks one of the languages of the baseline's data."""
    sources, targets = offered_languages(model.vocabulary, model.metadata.languages)
    for code in baseline_data.source_language.split(","):
        if not best_matches(code, sources):
            raise NmtError(f"{run} does not translate from {code}, as {baseline} does.")
    for code in baseline_data.target_language.split(","):
        if not best_matches(code, targets):
            raise NmtError(f"{run} does not translate into {code}, as {baseline} does.")


def _unseen_text(data: PreparedData, split: str, facts: Sequence[RunFacts]) -> EvaluationSet:
    """The first run's held-out text, without the pairs that a run with other data was trained on."""
    text = EvaluationSet.of_split(data, split)
    name = f"the {_SPLIT_NAMES[split]} set of {facts[0].folder}"
    if not text.parts:
        raise NmtError(f"There are no pairs in {name}.", Message("Choose the other set with ", Argument("split"), "."))
    others = {run.data_fingerprint: run.folder for run in reversed(facts) if run.data_fingerprint != data.fingerprint}
    seen_rows: set[int] = set()
    for run in others.values():
        try:
            other_data = open_training_data(run)
        except NmtError as error:
            log.warning(Message(error.problem, f" So it could not be checked whether that data held pairs of {name}."))
            continue
        rows = [row for row, seen in enumerate(seen_in_training(other_data, text.sources, text.references)) if seen]
        if rows:
            log.info(f"{run} was trained on {len(rows):,} of the pairs in {name}. No run is scored on those.")
        seen_rows.update(rows)
    if len(seen_rows) == len(text.sources):
        raise NmtError(f"Another run was trained on every pair of {name}.", "Name that run first.")
    return text.without(seen_rows)


def _scores_over_seeds(groups: Sequence[Sequence[RunEvaluation]], metrics: Sequence[str]) -> list[_Scores]:
    def values(group: Sequence[Any], label: str, metric: str) -> list[float]:
        return [evaluation["scores"][label][metric] for evaluation in group]

    all_scores = []
    for index, group in enumerate(groups):
        scores: _Scores = {}
        for label in group[0]["scores"]:
            scores[label] = {
                metric: over_seeds(values(group, label, metric), values(groups[0], label, metric) if index else None)
                for metric in metrics
                if None not in values(group, label, metric)
            }
        all_scores.append(scores)
    return all_scores


def _add_bootstrap(
    scores: Sequence[_Scores], text: EvaluationSet, evaluations: Sequence[RunEvaluation], progress: Progress
) -> None:
    """Give single runs the intervals and the p-values that come from resampling the sentences."""
    for label in text.subsets():
        scorer = text.scorer(label, [evaluation["translations"] for evaluation in evaluations])
        results = score_systems(scorer, progress, paper=False, confidence=True, sentences=False, differences=0)
        for row_scores, result in zip(scores, results, strict=True):
            for metric in _BOOTSTRAP_METRICS:
                interval, p_value = getattr(result, f"{metric}_interval"), getattr(result, f"{metric}_p_value")
                row_scores[label][metric] = replace(row_scores[label][metric], interval=interval, p_value=p_value)


def _make_row(name: str, group: Sequence[RunFacts], settings: dict[str, Any], scores: _Scores) -> ComparisonRow:
    def mean(cost: str, digits: int | None = None) -> Any:
        known = [value for run in group if (value := getattr(run, cost)) is not None]
        return round(statistics.mean(known), digits) if known else None

    return ComparisonRow(
        name=name,
        runs=[str(run.folder) for run in group],
        seeds=[run.seed for run in group],
        settings=settings,
        parameters=group[0].parameters,
        finished=group[0].finished,
        updates=mean("updates"),
        seconds=mean("seconds", 2),
        tokens_per_second=mean("tokens_per_second"),
        scores=scores,
    )


def _summarize_run(run: RunFacts, row: ComparisonRow, evaluation: RunEvaluation) -> dict[str, Any]:
    """A run's own figures. It has intervals and p-values only if it is a row by itself."""
    scores: dict[str, dict[str, Any]] = {}
    for label, own in evaluation["scores"].items():
        scores[label] = {metric: value for metric, value in own.items() if metric != "signatures"}
        for metric in _BOOTSTRAP_METRICS:
            measurement = row.scores[label][metric]
            scores[label][f"{metric}_interval"] = measurement.interval
            scores[label][f"{metric}_p_value"] = measurement.p_value if len(row.runs) == 1 else None
    summary = {"name": str(run.folder), "seed": run.seed, "settings": row.settings}
    return summary | {cost: getattr(run, cost) for cost in COSTS} | {"scores": scores}


def _notes(rows: Sequence[ComparisonRow], text: EvaluationSet) -> list[str]:
    notes = [f"The scores are on {len(text.sources):,} pairs of the {_SPLIT_NAMES[text.split]} set."]
    if rows[0].settings:
        notes[0] += f" The baseline, {rows[0].name}, has {describe_settings(rows[0].settings)}."
    seeds = [len(row.seeds) for row in rows]
    if max(seeds) == 1:
        note = "Each row has one seed, so the table does not cover the luck of training."
        if len(rows) > 1:
            note = (
                "± is a 95% interval, and p is from a paired bootstrap test against the baseline. With one seed each, "
                "both cover the choice of sentences, and not the luck of training: two seeds of one recipe often "
                f"differ with p < 0.05. Before you trust a difference, train with several values of {SEED}."
            )
        return [*notes, note]

    note = "± is the standard deviation over the seeds."
    if seeds[0] > 1 and max(seeds[1:], default=0) > 1:
        note += (
            " p is from Welch's t-test against the baseline's seeds. It covers the luck of training, and not the "
            "choice of sentences."
        )
    if min(seeds) == 1:
        note += " The luck of a single seed is not known, so a difference to such a row is not tested."
    return [*notes, note]
