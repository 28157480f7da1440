"""The optimiser and its learning rate (§5.3)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nmt.model.linear import Linear
from nmt.model.transformer import Transformer
from nmt.recipe.settings import Recipe, TrainingSettings, parse_refits
from nmt.training.muon import Muon

# Gradients in float16 underflow unless the loss is scaled up. The scale halves on overflow, and then creeps back.
_INITIAL_LOSS_SCALE = 2.0**14
_LOSS_SCALE_BACKOFF = 0.5
_LOSS_SCALE_GROWTH = 2 ** (1 / 2000)  # This doubles the scale in 2,000 updates.

_TINY = 1e-30  # This is far too small to matter, and yet 170 decays of 0.9 above the subnormal numbers.


def warmup_steps(settings: TrainingSettings, steps: int) -> int:
    """The length of the warm-up in a run of `steps` updates. It is a tenth of the run unless the recipe sets it."""
    return settings.warmup_steps or max(1, steps // 10)


def learning_rate(step: int, steps: int, recipe: Recipe) -> float:
    """Rise linearly to a peak, then fall as 1/√step (eq. 3) or, departing from the paper, linearly to zero.

    `step` counts updates from 1, however many batches feed each one.
    """
    warmup = warmup_steps(recipe.training, steps)
    peak = recipe.training.learning_rate or (recipe.model.d_model * warmup) ** -0.5
    if step <= warmup:
        return peak * step / warmup
    if recipe.training.schedule == "linear":
        return _linear_decay(step, steps, warmup, peak, recipe.training.refits)
    return peak * (warmup / step) ** 0.5


def _linear_decay(step: int, steps: int, warmup: int, peak: float, refits: str | None) -> float:
    """The rate on a line from the peak to zero, which it would reach one step after the last.

    A time budget may have changed the length of the run on the way, as `refits` records. After each change, the rate
    heads for the new end from the value that it had reached.
    """
    start_step = warmup
    start_rate = peak
    last_step = steps
    for refit in parse_refits(refits):
        if step <= refit.until:
            last_step = refit.steps
            break
        if refit.until > start_step:
            start_rate = start_rate * (refit.steps + 1 - refit.until) / (refit.steps + 1 - start_step)
            start_step = refit.until
    return start_rate * (last_step + 1 - step) / (last_step + 1 - start_step)


class Optimizer:
    """Adam, or Muon for the linear layers and Adam for the rest.

    An update whose gradient is not finite is skipped. That is decided on the device, so nothing waits for it.
    """

    def __init__(self, network: Transformer, settings: TrainingSettings, dtype: torch.dtype) -> None:
        self.settings = settings
        self.parameters = dict(network.named_parameters())

        muon_layers = []
        if settings.optimizer == "muon":
            muon_layers = [module for module in network.modules() if isinstance(module, Linear)]
        self.muon = Muon(muon_layers, settings, torch.bfloat16 if dtype == torch.bfloat16 else torch.float32)
        muon_weights = {layer.weight for layer in muon_layers}
        adam_parameters = [parameter for parameter in self.parameters.values() if parameter not in muon_weights]
        self.adam = _build_adam(adam_parameters, settings)

        device = adam_parameters[0].device
        self.scales_loss = dtype == torch.float16
        self.loss_scale = torch.tensor(_INITIAL_LOSS_SCALE, device=device)
        self.skipped = torch.zeros((), device=device)
        self.skipped_in_a_row = torch.zeros((), device=device)

    def backward(self, loss: Tensor, factor: float) -> None:
        """Accumulate the gradients of `loss * factor`. In float16 they are scaled up, until `step` scales them back."""
        multiplier = factor * self.loss_scale if self.scales_loss else factor
        (loss * multiplier).backward()

    def step(self, learning_rate: float) -> None:
        """Apply the gradients, unless any of them is not finite, and then clear them."""
        gradients = [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]
        if self.scales_loss:
            torch._foreach_div_(gradients, self.loss_scale)
        norm = torch.nn.utils.get_total_norm(gradients, foreach=None if gradients[0].is_mps else True)
        is_finite = norm.isfinite()
        if self.settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self.parameters.values(), self.settings.clip_norm, norm)

        self._step_adam(learning_rate, is_finite)
        self.muon.step(learning_rate, is_finite)

        # These are arithmetic, since an `if` on a tensor would wait for the device.
        self.skipped.add_(~is_finite)
        self.skipped_in_a_row.add_(1).mul_(~is_finite)
        if self.scales_loss:
            self.loss_scale.mul_(torch.where(is_finite, _LOSS_SCALE_GROWTH, _LOSS_SCALE_BACKOFF)).clamp_(min=1)
        for parameter in self.parameters.values():
            parameter.grad = None

    def _step_adam(self, learning_rate: float, is_finite: Tensor) -> None:
        for group in self.adam.param_groups:
            group["lr"] = learning_rate
        if not is_finite.is_mps:
            # The fused kernel changes nothing while this flag is set.
            self.adam.found_inf = (~is_finite).float()  # type: ignore[attr-defined]
            self.adam.step()
        elif is_finite:  # The fused kernel of MPS takes no such flag.
            self.adam.step()

    @torch.no_grad()
    def flush_tiny_values(self) -> None:
        """Set to zero the weights and moments that are about to become subnormal numbers.

        The moments and weights of a unit that never fires decay until they are subnormal, and rounding holds them
        there. Intel CPUs multiply such numbers so slowly that a whole update takes several times as long.
        `torch.set_flush_denormal` would miss the threads that exist already, and change our caller's arithmetic.
        """
        for tensor in (*self.parameters.values(), *self.state().values()):
            tensor.masked_fill_(tensor.abs() < _TINY, 0)

    def state(self) -> dict[str, Tensor]:
        """The optimiser's tensors by name. They are not copies, so the next step changes them."""
        momenta = {layer.weight: momentum for layer, momentum in zip(self.muon.layers, self.muon.momenta, strict=True)}
        state = {"loss_scale": self.loss_scale}
        for name, parameter in self.parameters.items():
            if parameter in momenta:
                state[f"{name}.momentum"] = momenta[parameter]
            else:
                for key, tensor in self.adam.state[parameter].items():
                    state[f"{name}.{key}"] = tensor
        return state

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore, one at a time, the tensors that `state` returned when a checkpoint was saved."""
        for name, tensor in self.state().items():
            tensor.copy_(torch.from_numpy(state[name]))


def _build_adam(parameters: list[nn.Parameter], settings: TrainingSettings) -> torch.optim.AdamW:
    """AdamW that decays the matrices, but not the biases and the gains of the norms."""
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.dim() > 1]},
        {"params": [parameter for parameter in parameters if parameter.dim() <= 1], "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(
        groups,
        betas=(settings.adam_beta1, settings.adam_beta2),
        eps=settings.adam_epsilon,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    # Torch would create the state during the first step, but a checkpoint needs the same entries before it as after.
    for parameter in parameters:
        adam.state[parameter] = {
            "step": torch.zeros((), device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return adam
