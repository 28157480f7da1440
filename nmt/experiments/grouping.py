"""Which runs are seeds of one experiment, and how the experiments differ."""

import os
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt.recipe.sweeps import SEED
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.store.probes import Probe, TrainingProbe, is_standard, same_network, same_training
from nmt.training.run import Run

# These say how often a run reports and how much it keeps, and do not change the model that it ends with.
_BOOKKEEPING_KEYS = {
    f"training.{key}" for key in ("validate_every", "validation_pairs", "keep_checkpoints", "tensorboard")
}
# A timed run fits these to the speed that it happens to reach.
_FITTED_KEYS = {"training.steps", "training.refits"}


@dataclass(frozen=True)
class RunFacts:
    """What a run's folder says about it."""

    folder: Path
    seed: int
    settings: dict[str, Any]  # These are the recipe's keys but the seed, and whatever else makes the experiment.
    data_fingerprint: str
    probe: Probe | None
    training_probe: TrainingProbe | None
    parameters: int
    finished: bool
    updates: int | None
    seconds: float | None  # This includes validating and saving.
    tokens_per_second: int | None  # This is the median of the speeds that were logged.

    @classmethod
    def read(cls, folder: Path, model: TrainedModel) -> "RunFacts":
        run = Run(folder)
        record = run.record
        settings = {
            key: value for key, value in runs.read_recipe(folder).flat().items() if key not in _BOOKKEEPING_KEYS
        }
        settings["minutes"] = record["minutes"]
        fitted = _FITTED_KEYS if record["minutes"] else set()
        settings |= dict.fromkeys(fitted)
        if run.has_fitted_warmup:
            settings["training.warmup_steps"] = None
        changes = [change for change in runs.read_changes(folder) if change.key not in _BOOKKEEPING_KEYS | fitted]
        settings["resumed"] = "; ".join(change.as_phrase() for change in changes) or None
        settings["network"] = "standard" if is_standard(model.probe) else "edited"
        entries = runs.read_log(folder)
        speeds = [entry["tokens_per_second"] for entry in entries if entry.get("tokens_per_second")]
        return cls(
            folder=folder,
            seed=settings.pop(SEED),
            settings=settings,
            data_fingerprint=record["data"]["fingerprint"],
            probe=model.probe,
            training_probe=run.probe,
            parameters=model.parameters,
            finished=run.is_finished,
            updates=entries[-1]["step"] if entries else None,
            seconds=entries[-1].get("seconds") if entries else None,
            tokens_per_second=round(statistics.median(speeds)) if speeds else None,
        )

    def is_another_seed_of(self, other: "RunFacts") -> bool:
        """Whether both are finished, and differ in nothing but the seed. The same data may go by several names."""
        if not (self.finished and other.finished) or self.seed == other.seed:
            return False
        return self.has_recipe_and_data_of(other) and self.has_code_of(other)

    def has_recipe_and_data_of(self, other: "RunFacts") -> bool:
        keys = (key for key in self.settings if not key.startswith("data."))
        has_same_settings = all(self.settings[key] == other.settings[key] for key in keys)
        return has_same_settings and self.data_fingerprint == other.data_fingerprint

    def has_code_of(self, other: "RunFacts") -> bool:
        """Whether the probes of two runs of one recipe agree."""
        return same_network(self.probe, other.probe) and same_training(self.training_probe, other.training_probe)


def group_by_seed(all_runs: Sequence[RunFacts]) -> list[list[RunFacts]]:
    """Gather the seeds of each experiment. A seed that occurs twice is no new sample, and so starts another group."""
    groups: list[list[RunFacts]] = []
    for run in all_runs:
        matching = [group for group in groups if all(map(run.is_another_seed_of, group))]
        in_same_folder = [group for group in matching if group[0].folder.parent == run.folder.parent]
        if matching:
            (in_same_folder or matching)[0].append(run)
        else:
            groups.append([run])
    return groups


def differing_settings(groups: Sequence[Sequence[RunFacts]]) -> list[dict[str, Any]]:
    """Each group's values for the keys on which the groups disagree."""
    firsts = [group[0] for group in groups]
    rows = [run.settings | {"code": _code_number(run, firsts)} for run in firsts]
    data_names = {(run.settings["data.folder"], run.data_fingerprint) for run in firsts}
    if len(data_names) > len({folder for folder, _ in data_names}):  # A folder has been prepared anew.
        rows = [row | {"data.fingerprint": run.data_fingerprint[:8]} for row, run in zip(rows, firsts, strict=True)]
    keys = [key for key, value in rows[0].items() if any(row[key] != value for row in rows)]
    if len({run.data_fingerprint for run in firsts}) == 1:
        keys = [key for key in keys if not key.startswith("data.")]
    return [{key: row[key] for key in keys} for row in rows]


def _code_number(run: RunFacts, all_runs: Sequence[RunFacts]) -> int:
    """Among the runs that nothing but an edit tells apart, the first code is number 1, the next is 2, and so on."""
    versions: list[RunFacts] = []
    for other in filter(run.has_recipe_and_data_of, all_runs):
        if not any(map(other.has_code_of, versions)):
            versions.append(other)
    return next((number for number, other in enumerate(versions, 1) if run.has_code_of(other)), 1)


def group_names(groups: Sequence[Sequence[RunFacts]]) -> list[str]:
    """A name for each group, without the folder that they all lie in, and without the seed that a sweep adds."""
    common = os.path.commonpath([os.path.abspath(run.folder.parent) for group in groups for run in group])
    full_names = [[os.path.relpath(run.folder, common) for run in group] for group in groups]
    names = [", ".join(dict.fromkeys(re.sub(r"-seed-\d+$", "", name) for name in group)) for group in full_names]
    return [name if names.count(name) == 1 else ", ".join(full) for name, full in zip(names, full_names, strict=True)]
