"""What fine-tuning forgets: the scores on the parent's validation set, before the first update and after the last."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.errors import Argument, Call, Message, NmtError
from nmt.recipe.reading import with_values
from nmt.recipe.settings import Recipe
from nmt.store.models import TrainedModel
from nmt.store.runs import ParentScores, run_of
from nmt.training.events import TrainResult, Validation
from nmt.training.trainer import Trainer
from nmt.training.validation import Validator

log = logging.getLogger(__name__)

_MAX_PAIRS = 500  # These are shared among the parts, and taken at even distances.
_NOTABLE_FALL = 1.0  # A smaller fall, in BLEU and in chrF, may be noise.


class ParentValidator:
    """Scores a model on its parent's data. Without a parent whose data is known and still there, it gives no scores."""

    def __init__(self, trainer: Trainer, before: Validation | None, show_activity: Callable[[str], None]) -> None:
        """`before` is the first validation of a run that is resumed."""
        self._trainer = trainer
        self._show_activity = show_activity
        self._data: PreparedData | None = None
        if (start_from := trainer.recipe.training.start_from) and trainer.step == 0:
            self._data = _data_of_parent(start_from)
        elif start_from and before and before.parent:
            self._data = _same_data_again(start_from, before.parent)

    def validate(self, model: TrainedModel, step: int) -> ParentScores | None:
        data, recipe = self._data, self._trainer.recipe
        if data is None:
            return None
        try:
            pairs = min(_MAX_PAIRS, recipe.training.validation_pairs or _MAX_PAIRS)
            pairs_per_part = max(1, pairs // max(1, len(data.parts("valid"))))
            sampled = with_values(recipe, {"training.validation_pairs": pairs_per_part})
            # The model's vocabulary may have more characters than the parent's, and other ids with them.
            validator = Validator(
                replace(data, vocabulary=model.vocabulary), sampled, self._trainer.learner, self._show_activity
            )
        except NmtError as error:
            log.warning(Message("The parent's validation set cannot be read. ", error.problem))
            return None
        # The model may be fine-tuned for other languages. With several, the validator names those of each part.
        source, target = (None, None) if data.is_multilingual else (data.source_language, data.target_language)
        metadata = replace(model.metadata, source_language=source, target_language=target)
        scores = validator.validate(replace(model, metadata=metadata), step, beam=1)
        if scores is None:
            return None
        count = sum(min(len(part.rows), pairs_per_part) for part in data.parts("valid"))
        return ParentScores(str(data.folder), data.fingerprint, count, scores.loss, scores.bleu, scores.chrf)


def _data_of_parent(name: str) -> PreparedData | None:
    if run := run_of(Path(name)):
        with suppress(NmtError):
            return open_training_data(run)
    return None


def _same_data_again(name: str, first: ParentScores) -> PreparedData | None:
    """The data that gave the first scores. The parent may be gone by now, or the whole project may have moved."""
    with suppress(NmtError):
        data = PreparedData.open(first.data)
        if data.fingerprint == first.fingerprint:
            return data
    moved = _data_of_parent(name)
    return moved if moved and moved.fingerprint == first.fingerprint else None


def report_forgetting(result: TrainResult, recipe: Recipe, data: PreparedData) -> None:
    """Say how a fine-tuned model does on its parent's data, or that this is not known, and how to forget less."""
    parent = recipe.training.start_from
    if not parent:
        return
    before = result.before.parent if result.before else None
    after = result.final.parent if result.final else None
    if not (before and after):
        cause = "the last validation on its data did not end" if before else "its validation data is unknown or gone"
        log.info(
            f"What the model has forgotten of {parent} was not checked, because {cause}. To check it, score both "
            "models on text of the parent's kind. To forget less, mix pairs of that kind into the data."
        )
        return

    folder = _short_path(Path(after.data))
    finding = (
        f"On {after.pairs:,} validation pairs of {folder}, the data of {parent}, BLEU went from {before.bleu:.2f} to "
        f"{after.bleu:.2f}, and chrF from {before.chrf:.2f} to {after.chrf:.2f}."
    )
    has_fallen = max(before.bleu - after.bleu, before.chrf - after.chrf) >= _NOTABLE_FALL
    if not has_fallen or after.fingerprint == data.fingerprint:
        log.info(finding)
    elif folder.name in (part.origin.name for part in data.parts("train")):
        log.info(f"{finding} That data is mixed in already, and training.weights sets its share.")
    else:
        log.warning(Message(f"{finding} ", _advice_to_mix(parent, folder, data)))


def _advice_to_mix(parent: str, parent_folder: Path, data: PreparedData) -> Message:
    """How to train on both sets. Each folder becomes a part of its own name, and the new one must not be drowned."""
    folder = _short_path(data.folder)
    prepare = Call("prepare", parent_folder, folder, vocabulary=parent, out=f"{folder}-mixed")
    advice = Message("To forget less, mix that data back in with ", prepare, ", and fine-tune on the result.")
    try:
        ratio = round(PreparedData.open(parent_folder).pairs / data.pairs)
    except NmtError:
        return advice
    if ratio <= 1:
        return advice
    # A folder such as `prepared/en-de` has the name of a direction, and a weight on that would lift both parts.
    is_direction = any(part.origin.direction == folder.name for part in data.parts("train"))
    name, weight = (parent_folder.name, 1 / ratio) if is_direction else (folder.name, ratio)
    weights = Argument("overrides", [f"training.weights={name}={weight:.3g}"])
    return Message(advice, " Add ", weights, " to give both an equal share.")


def _short_path(path: Path) -> Path:
    """The path from the current folder, if it lies below that."""
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
