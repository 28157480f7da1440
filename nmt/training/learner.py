"""One update: the loss and the gradient of each micro-batch, and then a step of the optimiser."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.model.attention import fused_attention
from nmt.model.transformer import Transformer
from nmt.recipe.settings import TrainingSettings
from nmt.system.cores import HeapTrimmer
from nmt.training.compiling import FallbackCompiler
from nmt.training.cpu_attention import MatmulAttention
from nmt.training.cpu_dropout import use_window_dropout
from nmt.training.data import random_streams
from nmt.training.data.batches import Batch, Pairs
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.execution import ExecutionPlan
from nmt.training.loss import FusedLoss
from nmt.training.optimizer import Optimizer

_FLUSH_TINY_VALUES_EVERY = 32  # This counts updates.


class Objective(nn.Module):
    """The network and the loss as one module, which maps a batch to its summed loss."""

    def __init__(self, network: Transformer, criterion: FusedLoss, plan: ExecutionPlan) -> None:
        super().__init__()
        self.network = network
        self.criterion = criterion
        self.plan = plan

    def forward(self, batch: Batch) -> Tensor:
        device_type = self.plan.device.type
        is_mixed_precision = self.plan.dtype != torch.float32
        with torch.autocast(device_type, self.plan.dtype) if is_mixed_precision else nullcontext():
            attention = MatmulAttention() if device_type == "cpu" else fused_attention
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
        self.optimizer = Optimizer(network, settings, plan.dtype)
        self._heap_trimmer = HeapTrimmer()

        criterion = FusedLoss(settings.label_smoothing, plan.loss_chunk_size)
        if plan.device.type == "cpu":
            use_window_dropout(network, network.config.dropout)
        if plan.compiled:
            _compile_in_place(network, criterion)
        self.objective: nn.Module = Objective(network, criterion, plan)
        if group.size > 1:
            self.objective = DistributedDataParallel(self.objective)

    def batches(self, pairs: Pairs) -> list[Batch]:
        """Cut this process's shard of an update into micro-batches, and start copying them to the device."""
        batches = pairs.batches(
            self.plan.micro_batch_tokens, self.plan.multiples, shard=self.group.rank, num_shards=self.group.size
        )
        return [batch.to(self.plan.device) for batch in batches]

    def update(
        self,
        step: int,
        batches: list[Batch],
        target_tokens: int,
        learning_rate: float,
        on_batch_end: Callable[[float], None] | None = None,
    ) -> Tensor:
        """Accumulate the gradients of `batches`, apply them, and return the summed loss.

        `target_tokens` counts the whole update, over all processes. After each micro-batch, `on_batch_end` is called
        with the number of updates made so far, which has a fraction. Nothing here waits for the device.
        """
        self._seed_dropout(step)
        total_loss = torch.zeros((), device=self.plan.device)
        # The gradient is that of the loss per token. DistributedDataParallel divides by the number of processes.
        loss_factor = self.group.size / target_tokens
        for number, batch in enumerate(batches, 1):
            with self._gradient_sync(enabled=number == len(batches)):
                loss = self.objective(batch)
                self.optimizer.backward(loss, loss_factor)
            total_loss += loss.detach()
            if on_batch_end:
                on_batch_end(step - 1 + number / len(batches))

        for row in self.network.output.absent:  # OPUS-MT's decoder starts from this row, which has to stay zero.
            self.network.embeddings.weight.grad[row] = 0  # type: ignore[index]
        self.optimizer.step(learning_rate)

        if self.plan.device.type == "cpu" and step % _FLUSH_TINY_VALUES_EVERY == 0:
            self.optimizer.flush_tiny_values()
        self._heap_trimmer.trim_if_grown()
        return total_loss

    def _gradient_sync(self, enabled: bool) -> AbstractContextManager[None]:
        """A context whose backward pass exchanges gradients with the other processes only if `enabled`."""
        if isinstance(self.objective, DistributedDataParallel) and not enabled:
            return self.objective.no_sync()
        return nullcontext()

    def _seed_dropout(self, step: int) -> None:
        """Make dropout a function of the step and the rank, so that a checkpoint needs no random state."""
        entropy = [self.settings.seed, random_streams.DROPOUT, step, self.group.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.plan.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.plan.device).manual_seed(seed)


def _compile_in_place(network: Transformer, criterion: FusedLoss) -> None:
    """Compile the loss and the network. This goes layer by layer, so that each kind of layer is compiled only once."""
    compiler = FallbackCompiler()
    criterion.softmax_gradient = compiler.compile(criterion.softmax_gradient)
    for layer in (*network.encoder, *network.decoder):
        layer.forward = compiler.compile(layer.forward)
