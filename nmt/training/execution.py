"""How to train a model on a given device: the precision, the kernels and the size of a micro-batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from nmt.engines.pytorch import hardware
from nmt.errors import Argument, Message, NmtError
from nmt.recipe.settings import TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.data.batches import NO_ROUNDING, BatchMultiples

# A parameter has its weight, its gradient, Adam's two moments, and the copies made while computing and saving.
_BYTES_PER_PARAMETER = 20
_ACTIVATION_MEMORY_FRACTION = 0.6  # Activations may fill this much of the memory that the parameters leave.
_MICRO_BATCH_MULTIPLE = 256
_MAX_CPU_MICRO_BATCH = 2560  # Larger micro-batches fall out of the cache.
_CPU_LOSS_CHUNK = 512
_MAX_LOSS_CHUNK = 8192
_MIN_FLOAT16_CAPABILITY = (7, 0)  # Older NVIDIA GPUs have no tensor cores.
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

    def __str__(self) -> str:
        if self.device.type == "cpu":
            kernels = "attention as batched products, windowed dropout"
        elif self.device.type != "cuda":
            kernels = "fused attention"
        elif self.compiled:
            kernels = "fused attention, compiled layers"
        else:
            kernels = "fused attention, not compiled (no Triton or C compiler)"
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{dtype}, {kernels}, fused loss and Adam, up to {self.micro_batch_tokens:,} tokens at once"


def plan_execution(config: ModelConfig, settings: TrainingSettings, device: torch.device) -> ExecutionPlan:
    """Choose whatever the recipe leaves open about training a model of `config` on `device`."""
    dtype = choose_dtype(settings.precision, device)
    max_tokens = _tokens_that_fit(config, dtype, device)
    if device.type == "cpu":
        max_tokens = min(max_tokens, _MAX_CPU_MICRO_BATCH)
        loss_chunk_size = _CPU_LOSS_CHUNK
    else:
        loss_chunk_size = min(max_tokens, _MAX_LOSS_CHUNK)
    return ExecutionPlan(
        device=device,
        dtype=dtype,
        micro_batch_tokens=settings.micro_batch_tokens or max_tokens,
        loss_chunk_size=loss_chunk_size,
        multiples=_choose_multiples(dtype, device),
        compiled=hardware.can_compile(device),
    )


def _tokens_that_fit(config: ModelConfig, dtype: torch.dtype, device: torch.device) -> int:
    """Estimate the largest micro-batch whose activations fit in the device's memory."""
    # These count the values that the backward pass needs for one source and one target token, rounded up.
    attention_values = 4 * config.heads * max(config.d_k, config.d_v) + 6 * config.d_model
    encoder_values = config.encoder_layers * (attention_values + 2 * config.d_ff)
    decoder_values = config.decoder_layers * 2 * (attention_values + config.d_ff)
    bytes_per_value = 4 if dtype == torch.float32 else 3  # Mixed precision keeps some of them in float32.
    bytes_per_token = (encoder_values + decoder_values) * bytes_per_value

    free_bytes = hardware.total_memory(device) - _BYTES_PER_PARAMETER * config.parameters
    tokens = int(_ACTIVATION_MEMORY_FRACTION * free_bytes / bytes_per_token)
    return max(1, tokens // _MICRO_BATCH_MULTIPLE) * _MICRO_BATCH_MULTIPLE


def _choose_multiples(dtype: torch.dtype, device: torch.device) -> BatchMultiples:
    if dtype == torch.float32:
        return NO_ROUNDING
    if device.type == "cpu":  # oneDNN, which runs bfloat16, compiles a kernel for each size that it meets.
        return BatchMultiples(tokens=32, sentences=4, length=2)
    return BatchMultiples(tokens=8, sentences=2, length=8)  # Tensor cores need multiples of eight.


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The dtype that `precision` names, or the best native one for `auto`. An emulated dtype is refused."""
    native = {"float32": torch.float32}  # Each later entry is preferred to those before it.
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= _MIN_FLOAT16_CAPABILITY:
        native["float16"] = torch.float16
    if hardware.has_native_bfloat16(device):
        native["bfloat16"] = torch.bfloat16
    if precision == "auto":
        return list(native.values())[-1]
    if precision not in native:
        raise NmtError(
            f"training.precision is {precision}, which {hardware.device_name(device)} would only emulate, slowly.",
            f"Use auto or {' or '.join(native)}.",
        )
    return native[precision]


def check_memory(config: ModelConfig, device: torch.device, replicas: int) -> None:
    """Refuse a model whose `replicas` cannot fit on the device, before the system kills the process for it."""
    needed_bytes = _BYTES_PER_PARAMETER * config.parameters * replicas
    total_bytes = hardware.total_memory(device)
    if needed_bytes > total_bytes:
        raise NmtError(
            f"Training {config.parameters:,} parameters takes about {needed_bytes / 1e9:,.1f} GB, "
            f"and {device} has {total_bytes / 1e9:,.1f} GB.",
            "Lower model.d_model, model.d_ff or model.layers.",
        )


@contextmanager
def explaining_memory(plan: ExecutionPlan, settings: TrainingSettings) -> Iterator[None]:
    """Turn running out of memory into an error that advises a micro-batch of half the size."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not hardware.is_out_of_memory(error):
            raise
        half = max(1, min(plan.micro_batch_tokens, settings.batch_tokens) // 2)
        advice = Message(
            "Try again with ",
            Argument("overrides", [f"training.micro_batch_tokens={half}"]),
            ": the run resumes from the last checkpoint, and the updates stay the same size.",
        )
        raise NmtError(f"{plan.device} ran out of memory.", advice) from error


def summarize_error(error: BaseException) -> str:
    """The first paragraph of an error from torch, on one line. The rest is stacks and advice for torch's developers."""
    first_paragraph = str(error).strip().split("\n\n")[0]
    return " ".join(first_paragraph.split())[:_MAX_CAUSE_LENGTH].rstrip(".")
