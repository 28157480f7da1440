"""One update: the loss and gradient of each micro-batch, then a step of the optimiser."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.engines.pytorch.hardware import is_out_of_memory
from nmt.model.attention import fused_attention
from nmt.model.transformer import Transformer
from nmt.recipe.settings import TrainingSettings
from nmt.system.cores import Heap
from nmt.training.cpu_paths import ProductAttention, use_window_dropout
from nmt.training.data.batches import Batch, Pairs
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.execution import ExecutionPlan, cause_of
from nmt.training.loss import FusedLoss
from nmt.training.optimizer import Optimizer

log = logging.getLogger(__name__)

_ZERO_VANISHED_EVERY = 32


class Objective(nn.Module):
    """A batch's summed loss."""

    def __init__(self, network: Transformer, loss: FusedLoss, plan: ExecutionPlan) -> None:
        super().__init__()
        self.network, self.loss, self.plan = network, loss, plan

    def forward(self, batch: Batch) -> Tensor:
        device, dtype = self.plan.device.type, self.plan.dtype
        with torch.autocast(device, dtype) if dtype != torch.float32 else nullcontext():
            attention = ProductAttention() if device == "cpu" else fused_attention
            states = self.network(batch.source, batch.target, attention)
            return self.loss(self.network.output, states, batch.labels, batch.counted)


class Learner:
    def __init__(
        self,
        network: Transformer,
        settings: TrainingSettings,
        plan: ExecutionPlan,
        group: ProcessGroup = SINGLE_PROCESS,
    ):
        self.network, self.settings, self.plan, self.group = network.to(plan.device).train(), settings, plan, group
        self.optimizer, self._heap = Optimizer(network, settings, plan.dtype), Heap()
        loss = FusedLoss(settings.label_smoothing, plan.loss_chunk)
        if plan.device.type == "cpu":
            use_window_dropout(network, network.config.dropout)
        if plan.compiled:  # layer by layer, so that each kind is compiled once
            compiled = _Compiler()
            loss.softmax_gradient = compiled(loss.softmax_gradient)
            for layer in (*network.encoder, *network.decoder):
                layer.forward = compiled(layer.forward)
        self.objective: nn.Module = Objective(network, loss, plan)
        if group.size > 1:
            self.objective = DistributedDataParallel(self.objective)

    def batches(self, pairs: Pairs) -> list[Batch]:
        """This process's share of an update, on its way to the device."""
        share = pairs.batches(self.plan.micro_batch_tokens, self.plan.multiples, self.group.rank, self.group.size)
        return [batch.to(self.plan.device) for batch in share]

    def update(
        self, step: int, batches: list[Batch], tokens: int, rate: float, tick: Callable[[float], None] | None = None
    ) -> Tensor:
        """Learn from `batches`, out of an update of `tokens` target tokens. Returns their summed loss.

        `tick` hears how far the run has come, in fractions of a step. Nothing here waits for the device.
        """
        self._seed(step)
        total = torch.zeros((), device=self.plan.device)
        weight = self.group.size / tokens  # DistributedDataParallel takes the mean over processes
        for done, batch in enumerate(batches, 1):
            waits = isinstance(self.objective, DistributedDataParallel) and done < len(batches)
            with self.objective.no_sync() if waits else nullcontext():  # type: ignore[operator]
                loss = self.objective(batch)
                (loss * (weight * self.optimizer.loss_scale if self.optimizer.scaling else weight)).backward()
            total += loss.detach()
            if tick:
                tick(step - 1 + done / len(batches))
        for row in self.network.output.absent:  # OPUS-MT's decoder starts from this row, which has to stay zero
            self.network.embeddings.weight.grad[row] = 0  # type: ignore[index]
        self.optimizer.step(rate)
        if self.plan.device.type == "cpu" and step % _ZERO_VANISHED_EVERY == 0:
            self.optimizer.zero_vanished()
        self._heap.tidy()
        return total

    def _seed(self, step: int) -> None:
        """Dropout is a function of the step, so a checkpoint needs no random state."""
        seed = int(np.random.SeedSequence([self.settings.seed, 2, step, self.group.rank]).generate_state(1)[0])
        if self.plan.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.plan.device).manual_seed(seed)


class _Compiler:
    """Compiles functions for all sizes. Once that has failed for one, all run as they are."""

    works = True

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from torch._dynamo import config as dynamo
        from torch._functorch import config as autograd
        from torch.fx.experimental import _config as tracing

        compiled = torch.compile(function, dynamic=True)

        def call(*arguments: Any) -> Any:
            if not self.works:
                return function(*arguments)
            try:
                with (  # torch compiles within a call, so our settings hold only for that long
                    dynamo.patch(optimize_ddp=False),  # gradients already leave layer by layer
                    tracing.patch(use_duck_shape=False),  # type: ignore[attr-defined]  # sizes may be equal by chance
                    autograd.patch(force_non_lazy_backward_lowering=True),  # so that it fails here, if at all
                ):
                    return compiled(*arguments)
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                self.works, cause = False, cause_of(error)
            result = function(*arguments)  # if the fault is the function's own, it is raised here
            log.warning(
                f"torch.compile failed ({cause}), so training goes on uncompiled, and slower. It needs a C compiler "
                "and Python's headers. TORCHDYNAMO_DISABLE=1 skips the attempt."
            )
            return result

        return call
