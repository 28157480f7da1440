"""`train`: starting or resuming a run, and bringing it to its final model."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import torch

from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.devices import choose_device
from nmt.errors import Argument, Call, Message, NmtError
from nmt.families.loading import load_model
from nmt.store import runs
from nmt.store.claims import claim_run
from nmt.training import distributed
from nmt.training.callbacks import Callback, CallbackList
from nmt.training.callbacks.checkpoints import CheckpointCallback
from nmt.training.callbacks.collapse import CollapseCallback
from nmt.training.callbacks.log import LogCallback
from nmt.training.callbacks.progress import ProgressCallback
from nmt.training.callbacks.tensorboard import TensorBoardCallback
from nmt.training.callbacks.time_budget import TimeBudgetCallback
from nmt.training.callbacks.validation import ValidationCallback
from nmt.training.data.batches import count_updates
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.events import ProgressListener, TrainResult, Validation
from nmt.training.execution import explaining_memory
from nmt.training.probing import probe_training
from nmt.training.run import Run
from nmt.training.running import follower, resuming
from nmt.training.running.assignment import Assignment
from nmt.training.running.budget import TimeBudget
from nmt.training.running.checks import check_disk, check_same_code
from nmt.training.running.cpu_contention import yielding_cores
from nmt.training.running.forgetting import ParentValidator, report_forgetting
from nmt.training.running.host import using_device
from nmt.training.running.request import TrainingRequest
from nmt.training.running.summary import log_summary
from nmt.training.stopping import Abandoned, DivergenceError
from nmt.training.trainer import Trainer
from nmt.training.validation import Validator

log = logging.getLogger(__name__)


def train(
    recipe: str | Path | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    start_from: str | Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
    devices: int = 1,
    threads: int | None = None,
    progress: ProgressListener | None = None,
) -> TrainResult:
    """Train a model, or resume the run that the same arguments began.

    `recipe` is a file, the name of a shipped recipe, or a run to resume. Without one, `minutes` and the data decide.
    On Ctrl-C, SIGTERM or SIGUSR1 the run is saved, and then KeyboardInterrupt or SystemExit is raised.
    """
    if devices < 1:
        raise NmtError(Message(Argument("devices"), f" is {devices}."), "Give 1 or more.")
    launched = distributed.group_from_launcher(devices, has_own_folder=bool(out))
    starts_followers = devices > 1 and launched == SINGLE_PROCESS
    group = ProcessGroup(rank=0, size=devices, local_rank=0, local_size=devices) if starts_followers else launched
    own_device = distributed.device_for_process(group, choose_device(device))
    request = TrainingRequest(recipe, data, out, overrides, start_from, minutes)
    run = request.run
    if group.rank > 0:
        follower.follow(group, own_device)
        return TrainResult(run.folder, final=None)

    if not out and request.names_a_sweep:
        log.info(Message("This is only the baseline of a sweep. ", Call("sweep", recipe), " trains all its rows."))
    threads = max(1, (threads or hardware.core_count()) // group.local_size)
    with ExitStack() as stack:
        stack.enter_context(using_device(own_device))
        stack.enter_context(yielding_cores(threads))
        # A launcher's processes meet first, so that they hear of it if the leader cannot begin.
        stack.enter_context(distributed.connected(launched, own_device))
        stack.enter_context(claim_run(run.folder))
        resuming.check_folder(run)
        request.data.check()
        torch.set_num_threads(threads)

        resolved = request.resolve_recipe(own_device, group)
        step = resuming.resume_step(run, resolved, request.data)
        if step is None:
            launched.broadcast(None)  # The run is finished, so the followers get no assignment.
            result = TrainResult(run.folder, run.final_validation(), run.first_validation())
            report_forgetting(result, resolved, request.data)
            return result
        if step:
            checkpoint = load_model(runs.checkpoint_folder(run.folder, step))
            check_same_code(run, checkpoint, resolved.training)
        config = checkpoint.config if step else request.config(resolved)
        check_disk(run.folder, config, resolved.training, count_updates(request.data, resolved.training))
        probe = probe_training(replace(config, **resolved.model.dropouts()), resolved.training.label_smoothing)
        changes = resuming.changes_after(run, step, resolved)
        if run.is_finished:
            run.reopen(step)
        run.write_record(request.data, request.budget.minutes, request.budget.has_fitted_warmup, probe)
        earlier_seconds = run.rewind(step)
        run.log_changes(changes, earlier_seconds)
        run.write_recipe(resolved)
        if starts_followers:
            stack.enter_context(distributed.with_followers(group, own_device, follower.__name__))
        assignment = group.broadcast(Assignment(run, resolved, request.data.folder, step, threads))
        trainer = assignment.build_trainer(group, own_device)
        result = _train_as_leader(trainer, run, request.budget, earlier_seconds, progress)
    report_forgetting(result, resolved, request.data)
    return result


def _train_as_leader(
    trainer: Trainer, run: Run, budget: TimeBudget, earlier_seconds: float, listener: ProgressListener | None
) -> TrainResult:
    """Give the trainer its callbacks, let it make the updates, and store the final model."""
    recipe, stop = trainer.recipe, trainer.stop
    progress = ProgressCallback(listener, trainer.state, stop, trainer.execution.compiled)
    validator = Validator(trainer.updates.data, recipe, trainer.learner, progress.show_activity)

    with ExitStack() as stack:
        stack.enter_context(explaining_memory(trainer.execution.device))
        stack.enter_context(stop.catching_signals())
        chosen: list[Callback] = [LogCallback(run, earlier_seconds), progress]
        if recipe.training.tensorboard:
            chosen.append(stack.enter_context(closing(TensorBoardCallback(run.folder))))
        if budget.has_estimated:
            chosen.append(TimeBudgetCallback(run, recipe, budget.deadline, budget.max_steps, validator.target_tokens))
        # The checkpoint comes first, so that nothing which happens in a validation can cost it.
        chosen.append(CheckpointCallback(run, trainer.step, validator.check_finite, progress.show_activity))
        chosen.append(ValidationCallback(validator))
        chosen.append(CollapseCallback(run, recipe, trainer.updates.steps))
        callbacks = CallbackList(chosen)

        log_summary(run.folder, trainer)
        before = run.first_validation()
        parent_validator = ParentValidator(trainer, before, progress.show_activity)
        if recipe.training.start_from and trainer.step == 0:
            model = trainer.snapshot().model
            before = validator.validate(model, step=0, beam=recipe.decoding.beam)
            if before:
                before = replace(before, parent=parent_validator.validate(model, step=0))
                callbacks.on_validation(before)
        trainer.fit(callbacks)
        with suppress(Abandoned), stop.interruptible():
            trainer.replace_weights(run.average_checkpoints(trainer.recipe.training, trainer.step).weights)  # §6.1
        if stop.requested:
            saved = f"and saved after update {trainer.step:,}" if trainer.step else "before the first update"
            log.info("Stopped, %s. The same command resumes %s.", saved, run.folder)
            raise stop.exception()
        final = _finish(trainer, run, validator, parent_validator, callbacks)
        if final is None:
            log.info("The final model is saved in %s, without a validation score.", run.folder)
            if stop.requested:
                raise stop.exception()
    return TrainResult(run.folder, final, before)


def _finish(
    trainer: Trainer, run: Run, validator: Validator, parent_validator: ParentValidator, callbacks: Callback
) -> Validation | None:
    """Store the final model, and then validate it."""
    model = trainer.snapshot().model
    run.save_final_model(trainer.recipe, model)
    try:
        validation = validator.validate(model, trainer.step, model.metadata.beam)
    except DivergenceError:
        run.unfinish()
        raise
    if validation:
        validation = replace(validation, is_final=True, parent=parent_validator.validate(model, trainer.step))
        callbacks.on_validation(validation)
    return validation
