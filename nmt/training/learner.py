"""One update: the loss and the gradient of each micro-batch, and then a step of the optimiser."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.engines.probing.verdict import is_source_edited
from nmt.engines.pytorch import hardware
from nmt.errors import Argument, Message, NmtError
from nmt.model.attention import plain_attention
from nmt.model.ssru import SSRUDecoderLayer
from nmt.model.transformer import Transformer
from nmt.recipe.settings import TrainingSettings
from nmt.system.cores import HeapTrimmer
from nmt.training.compiling import FallbackCompiler
from nmt.training.cpu_dropout import use_window_dropout
from nmt.training.data import random_streams
from nmt.training.data.batches import Batch, Pairs
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.execution import ExecutionPlan
from nmt.training.loss import FusedLoss, PlainLoss
from nmt.training.optimizer import Optimizer
from nmt.training.probing import fast_kernel
from nmt.training.stopping import Abandoned, StopRequest

log = logging.getLogger(__name__)

_FLUSH_TINY_VALUES_EVERY = 32  # This counts updates.

BatchListener = Callable[[float], None]  # It takes the number of updates made so far, which has a fraction.


class Objective(nn.Module):
    """The network and the loss as one module, which maps a batch to its summed loss."""

    def __init__(self, network: Transformer, criterion: FusedLoss | PlainLoss, plan: ExecutionPlan) -> None:
        super().__init__()
        self.network = network
        self.criterion = criterion
        self.plan = plan

    def forward(self, batch: Batch) -> Tensor:
        device_type = self.plan.device.type
        is_mixed_precision = self.plan.dtype != torch.float32
        with torch.autocast(device_type, self.plan.dtype) if is_mixed_precision else nullcontext():
            attention = fast_kernel(self.plan.device) if self.plan.fast_attention else plain_attention
            states = self.network(batch.source, batch.target, attention)  # [target tokens, d_model]
            return self.criterion(self.network.output, states, batch.labels, batch.loss_mask)


class Learner:
    """Makes one update: the forward pass, the backward pass, and the optimiser's step."""

    def __init__(
        self,
        network: Transformer,
        settings: TrainingSettings,
        plan: ExecutionPlan,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.network = network.to(plan.device).train()
        self.settings = settings
        self.plan = plan
        self.group = group
        self.stop = StopRequest()
        self.optimizer = Optimizer(network, settings, plan.dtype)
        self._heap_trimmer = HeapTrimmer()

        loss_class = FusedLoss if plan.fused_loss else PlainLoss
        self._criterion = loss_class(settings.label_smoothing, plan.loss_chunk_size)
        if plan.device.type == "cpu":
            use_window_dropout(network)
        if plan.compiled:
            _compile_in_place(network, self._criterion)
        self.objective: nn.Module = Objective(network, self._criterion, plan)
        if group.size > 1:
            # An edit may leave a parameter unused, which torch would wait for.
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=is_source_edited())
            # The buffers are constant. If each forward pass exchanged them, one process could not repeat its own.
            self.objective.broadcast_buffers = False

    def update(
        self, step: int, pairs: Pairs, learning_rate: float, on_batch_end: BatchListener | None = None
    ) -> Tensor:
        """Learn from this process's shard of `pairs`, and return its summed loss. Nothing here waits for the device.

        If the run is asked to stop before the gradient is whole, this raises `Abandoned`, and no weight has changed.
        """
        loss = self._accumulate_within_memory(step, pairs, on_batch_end)
        for row in self.network.output.absent:  # OPUS-MT's decoder starts from this row, which has to stay zero.
            self.network.embeddings.weight.grad[row] = 0  # type: ignore[index]
        self.optimizer.step(learning_rate)

        if self.plan.device.type == "cpu" and step % _FLUSH_TINY_VALUES_EVERY == 0:
            self.optimizer.flush_tiny_values()
        self._heap_trimmer.trim_if_grown()
        return loss

    def _accumulate_within_memory(self, step: int, pairs: Pairs, on_batch_end: BatchListener | None) -> Tensor:
        """Whenever memory runs out, begin the update again with micro-batches of half the size, and keep that size."""
        while True:
            batches = pairs.batches(self.plan.micro_batch_tokens, self.plan.multiples, self.group.rank, self.group.size)
            tokens = min(self.plan.micro_batch_tokens, max(batch.padded_tokens for batch in batches))
            try:
                return self._accumulate(step, batches, pairs.target_tokens, on_batch_end)
            except (RuntimeError, MemoryError) as error:
                if not hardware.is_out_of_memory(error) or tokens <= pairs.longest:
                    raise
            self.network.zero_grad()
            gc.collect()  # The failed pass may have left its tensors in reference cycles.
            self._criterion.chunk_size = max(1, min(self._criterion.chunk_size, tokens) // 2)
            self.plan = replace(self.plan, micro_batch_tokens=tokens // 2, loss_chunk_size=self._criterion.chunk_size)
            log.warning(
                f"{self.plan.device} ran out of memory, so a micro-batch now has up to {tokens // 2:,} tokens. "
                "The updates stay the same size."
            )

    def _accumulate(
        self, step: int, batches: list[Batch], target_tokens: int, on_batch_end: BatchListener | None
    ) -> Tensor:
        """Sum the gradients of `batches`, and return their loss. `target_tokens` counts those of all processes."""
        self._seed_dropout(step)
        total_loss = torch.zeros((), device=self.plan.device)
        # The gradient is that of the loss per token. DistributedDataParallel divides by the number of processes.
        loss_factor = self.group.size / target_tokens
        for number, batch in enumerate(batches, 1):
            if self.group.size == 1:
                with self.stop.interruptible():
                    loss = self.objective(batch.to(self.plan.device))
                    self.optimizer.backward(loss, loss_factor)
            else:
                loss = self._pass_in_group(batch, loss_factor, is_last=number == len(batches))
            total_loss += loss.detach()
            if on_batch_end:
                on_batch_end(step - 1 + number / len(batches))
        return total_loss

    def _pass_in_group(self, batch: Batch, loss_factor: float, is_last: bool) -> Tensor:
        """The forward and the backward pass of one of several processes. Only the last exchanges gradients."""
        assert isinstance(self.objective, DistributedDataParallel)
        with nullcontext() if is_last else self.objective.no_sync():
            loss = self.objective(batch.to(self.plan.device))
            # This cannot come first, since in a run's second update the processes meet in their first forward pass.
            self._vote_on_stopping(is_last)
            with _exchanging(batch) if is_last else nullcontext():
                self.optimizer.backward(loss, loss_factor)
        return loss

    def _vote_on_stopping(self, is_last: bool) -> None:
        """Raise `Abandoned` in all processes together, if any of them was asked to stop.

        Their numbers of micro-batches differ, so a process that has come to its last keeps voting until all have.
        """
        while True:
            is_stopping, any_has_more = self.group.any(self.stop.requested, not is_last)
            if is_stopping:
                raise Abandoned
            if not is_last or not any_has_more:
                return

    def _seed_dropout(self, step: int) -> None:
        """Make dropout a function of the step and the rank, so that a checkpoint needs no random state."""
        entropy = [self.settings.seed, random_streams.DROPOUT, step, self.group.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.plan.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.plan.device).manual_seed(seed)


@contextmanager
def _exchanging(batch: Batch) -> Iterator[None]:
    """The backward pass in which processes exchange gradients. One process cannot repeat it, so a failure is final."""
    try:
        with hardware.raising_memory_errors():
            yield
    except MemoryError as error:
        setting = Argument("overrides", [f"training.micro_batch_tokens={max(1, batch.padded_tokens // 2)}"])
        raise NmtError(
            "Memory ran out while the processes were exchanging gradients.",
            Message("Try again with ", setting, ": the run resumes from the last checkpoint, with the same updates."),
        ) from error


def _compile_in_place(network: Transformer, criterion: FusedLoss | PlainLoss) -> None:
    """Compile the loss and the network. This goes layer by layer, so that each kind of layer is compiled only once."""
    compiler = FallbackCompiler()
    if isinstance(criterion, FusedLoss):
        criterion.softmax_gradient = compiler.compile(criterion.softmax_gradient)
    for layer in (*network.encoder, *network.decoder):
        if not isinstance(layer, SSRUDecoderLayer):  # Its loop would be compiled anew for every length.
            layer.forward = compiler.compile(layer.forward)
