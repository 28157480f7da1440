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
from nmt.store.probes import Probe, is_standard, same_network

# These say how often a run reports and how much it keeps, and do not change the model that it ends with.
_BOOKKEEPING_KEYS = {
    f"training.{key}" for key in ("validate_every", "validation_pairs", "keep_checkpoints", "tensorboard")
}
# A timed run fits these to the speed that it happens to reach.
_FITTED_KEYS = {f"training.{key}" for key in ("steps", "warmup_steps", "refits")}


@dataclass(frozen=True)
class RunFacts:
    """What a run's folder says about it."""

    folder: Path
    seed: int
    settings: dict[str, Any]  # These are the recipe's keys but the seed, and whatever else makes the experiment.
    data_fingerprint: str
    probe: Probe | None
    parameters: int
    finished: bool
    updates: int | None
    seconds: float | None  # This includes validating and saving.
    tokens_per_second: int | None  # This is the median of the speeds that were logged.

    @classmethod
    def read(cls, folder: Path, model: TrainedModel) -> "RunFacts":
        record = runs.read_run(folder)
        settings = {
            key: value for key, value in runs.read_recipe(folder).flat().items() if key not in _BOOKKEEPING_KEYS
        }
        settings["minutes"] = record["minutes"]
        fitted = _FITTED_KEYS if record["minutes"] else set()
        settings |= dict.fromkeys(fitted)
        changes = [change for change in runs.read_changes(folder) if change.key not in _BOOKKEEPING_KEYS | fitted]
        settings["resumed"] = "; ".join(f"{change} at update {change.step}" for change in changes) or None
        settings["network"] = "standard" if is_standard(model.probe) else "edited"
        entries = runs.read_log(folder)
        speeds = [entry["tokens_per_second"] for entry in entries if entry.get("tokens_per_second")]
        return cls(
            folder=folder,
            seed=settings.pop(SEED),
            settings=settings,
            data_fingerprint=record["data"]["fingerprint"],
            probe=model.probe,
            parameters=model.parameters,
            finished=is_finished(folder),
            updates=entries[-1]["step"] if entries else None,
            seconds=entries[-1].get("seconds") if entries else None,
            tokens_per_second=round(statistics.median(speeds)) if speeds else None,
        )

    def is_another_seed_of(self, other: "RunFacts") -> bool:
        """Whether both are finished, and differ in nothing but the seed. The same data may go by several names."""
        if not (self.finished and other.finished) or self.seed == other.seed:
            return False
        keys = (key for key in self.settings if not key.startswith("data."))
        has_same_settings = all(self.settings[key] == other.settings[key] for key in keys)
        has_same_data = self.data_fingerprint == other.data_fingerprint
        return has_same_settings and has_same_data and same_network(self.probe, other.probe)


def is_finished(run: Path) -> bool:
    return (run / runs.MODEL_RECORD).is_file()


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
    keys = [key for key, value in firsts[0].settings.items() if any(run.settings[key] != value for run in firsts)]
    if len({run.data_fingerprint for run in firsts}) == 1:
        keys = [key for key in keys if not key.startswith("data.")]
    return [{key: run.settings[key] for key in keys} for run in firsts]


def group_names(groups: Sequence[Sequence[RunFacts]]) -> list[str]:
    """A name for each group, without the folder that they all lie in, and without the seed that a sweep adds."""
    common = os.path.commonpath([os.path.abspath(run.folder.parent) for group in groups for run in group])
    full_names = [[os.path.relpath(run.folder, common) for run in group] for group in groups]
    names = [", ".join(dict.fromkeys(re.sub(r"-seed-\d+$", "", name) for name in group)) for group in full_names]
    return [name if names.count(name) == 1 else ", ".join(full) for name, full in zip(names, full_names, strict=True)]
