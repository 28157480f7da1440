"""How to train a model on a given device: the precision, the kernels and the size of a micro-batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from nmt.engines.probing.cases import probe_length
from nmt.engines.pytorch import hardware
from nmt.errors import NmtError
from nmt.recipe.settings import TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.data.batches import NO_ROUNDING, BatchMultiples
from nmt.training.memory import memory_needs
from nmt.training.probing import check_fast_paths

# These are fractions of the memory that the parameters leave. The rest is for the allocator's gaps.
_ACTIVATION_MEMORY_FRACTION = 0.6
_LOGIT_MEMORY_FRACTION = 0.2
_MICRO_BATCH_MULTIPLE = 256
_LOSS_CHUNK_MULTIPLE = 64
_MAX_CPU_MICRO_BATCH = 2560  # Larger micro-batches fall out of the cache.
_MAX_GPU_MICRO_BATCH = 32_768  # This counts padding, so an update's short pairs are not padded like its longest.
_MAX_CPU_LOSS_CHUNK = 512
_MAX_GPU_LOSS_CHUNK = 8192
_MAX_CAUSE_LENGTH = 300


@dataclass(frozen=True)
class ExecutionPlan:
    """The choices that suit training to a device."""

    device: torch.device
    dtype: torch.dtype
    micro_batch_tokens: int
    loss_chunk_size: int  # The logits of this many tokens exist at once.
    multiples: BatchMultiples
    compiled: bool
    # These two fast paths give way to the plain ones if they do not follow an edit to `nmt/model/`.
    fast_attention: bool
    fused_loss: bool

    @property
    def bypassed(self) -> list[str]:
        """The names of the fast paths that are not used."""
        is_used = {"the attention of training": self.fast_attention, "the fused loss": self.fused_loss}
        return [name for name, used in is_used.items() if not used]

    def __str__(self) -> str:
        kernels = "attention as batched products" if self.device.type == "cpu" else "fused attention"
        if not self.fast_attention:
            kernels = "plain attention"
        if self.device.type == "cpu":
            kernels += ", windowed dropout"
        elif self.device.type == "cuda":
            kernels += ", compiled layers" if self.compiled else ", not compiled (no Triton or C compiler)"
        kernels += ", fused loss and Adam" if self.fused_loss else ", plain loss, fused Adam"
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{dtype}, {kernels}, up to {self.micro_batch_tokens:,} tokens at once"


def plan_execution(
    config: ModelConfig, settings: TrainingSettings, device: torch.device, processes: int = 1, longest: int = 0
) -> ExecutionPlan:
    """Choose whatever the recipe leaves open about training a model of `config` on `device`, before it is loaded.

    `longest` counts the pieces of the longest sentence that it will be trained on, if that is known.
    """
    dtype = choose_dtype(settings.precision, device, config)
    length = probe_length(config, longest)
    fast_attention, fused_loss = check_fast_paths(config, settings.label_smoothing, device, length)
    needs = memory_needs(config, dtype, device, processes)
    spare_bytes = available_memory(device) - needs.fixed
    tokens = _round_down(_ACTIVATION_MEMORY_FRACTION * spare_bytes / needs.per_token, _MICRO_BATCH_MULTIPLE)
    logit_rows = _round_down(_LOGIT_MEMORY_FRACTION * spare_bytes / needs.per_logit_row, _LOSS_CHUNK_MULTIPLE)
    is_cpu = device.type == "cpu"
    max_tokens = min(tokens, _MAX_CPU_MICRO_BATCH if is_cpu else _MAX_GPU_MICRO_BATCH)
    return ExecutionPlan(
        device=device,
        dtype=dtype,
        micro_batch_tokens=settings.micro_batch_tokens or max_tokens,
        loss_chunk_size=min(logit_rows, _MAX_CPU_LOSS_CHUNK if is_cpu else _MAX_GPU_LOSS_CHUNK),
        multiples=_choose_multiples(dtype, device),
        compiled=hardware.can_compile(device),
        fast_attention=fast_attention,
        fused_loss=fused_loss,
    )


def available_memory(device: torch.device) -> int:
    """What is free on a GPU. For a CPU it is all the memory, so that a run's plan does not vary from day to day."""
    return hardware.free_memory(device) if device.type == "cuda" else hardware.host_memory()


def _round_down(count: float, multiple: int) -> int:
    """The greatest multiple that does not exceed `count`, but at least one."""
    return max(1, int(count // multiple)) * multiple


def _choose_multiples(dtype: torch.dtype, device: torch.device) -> BatchMultiples:
    if dtype == torch.float32:
        return NO_ROUNDING
    if device.type == "cpu":  # oneDNN, which runs bfloat16, compiles a kernel for each size that it meets.
        return BatchMultiples(tokens=32, sentences=4, length=2)
    return BatchMultiples(tokens=8, sentences=2, length=8)  # Tensor cores need multiples of eight.


def choose_dtype(precision: str, device: torch.device, config: ModelConfig) -> torch.dtype:
    """The dtype that `precision` names, or the best for `auto`. One that would be emulated or overflow is refused."""
    fast = hardware.fast_precisions(device, [config])
    if precision == "auto":
        precision = fast[-1]
    if precision not in fast:
        raise NmtError(
            f"training.precision is {precision}, {hardware.why_not(precision, device)}.",
            f"Use auto or {' or '.join(fast)}.",
        )
    return getattr(torch, precision)


@contextmanager
def explaining_memory(device: torch.device) -> Iterator[None]:
    """Turn running out of memory into an error, where smaller micro-batches cannot help."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not hardware.is_out_of_memory(error):
            raise
        raise NmtError(
            f"{device} ran out of memory, and smaller micro-batches do not help.",
            "Free some of its memory, and the same command resumes from the last checkpoint. Or take a smaller model.",
        ) from error


def summarize_error(error: BaseException) -> str:
    """The first paragraph of an error from torch, on one line. The rest is stacks and advice for torch's developers."""
    first_paragraph = str(error).strip().split("\n\n")[0]
    return " ".join(first_paragraph.split())[:_MAX_CAUSE_LENGTH].rstrip(".")
