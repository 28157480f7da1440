"""The optimiser and its learning rate (§5.3)."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from nmt.model.linear import Linear
from nmt.model.transformer import Transformer
from nmt.recipe.settings import Recipe, TrainingSettings, parse_refits
from nmt.training.muon import Muon

_SCALE_DOUBLES_EVERY = 2000
_VANISHED = 1e-30  # far too small to matter, and 170 decays of 0.9 above the subnormal numbers


def warmup_steps(settings: TrainingSettings, steps: int) -> int:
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
        start = warmup
        for refit, length in parse_refits(recipe.training.refits):  # each time, it heads for zero from where it is
            if step <= refit:
                steps = length
                break
            if refit > start:
                start, peak = refit, peak * (length + 1 - refit) / (length + 1 - start)
        return peak * (steps + 1 - step) / (steps + 1 - start)
    return peak * (warmup / step) ** 0.5


class Optimizer:
    """Adam, or Muon with Adam. It skips an update whose gradient is not finite, without waiting for the device."""

    def __init__(self, network: Transformer, settings: TrainingSettings, dtype: torch.dtype) -> None:
        self.settings, self.parameters = settings, dict(network.named_parameters())
        layers = [module for module in network.modules() if isinstance(module, Linear) and settings.optimizer == "muon"]
        self.muon = Muon(layers, settings, dtype if dtype == torch.bfloat16 else torch.float32)
        taken = {layer.weight for layer in layers}
        rest = [parameter for parameter in self.parameters.values() if parameter not in taken]
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in rest if parameter.dim() > 1]},
            {"params": [parameter for parameter in rest if parameter.dim() == 1], "weight_decay": 0.0},
        ]
        betas, epsilon = (settings.adam_beta1, settings.adam_beta2), settings.adam_epsilon
        self.adam = torch.optim.AdamW(groups, betas=betas, eps=epsilon, weight_decay=settings.weight_decay, fused=True)
        device = rest[0].device
        for parameter in rest:  # made now, so that `state` has the same entries before the first step as after
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self.adam.state[parameter] = {"step": torch.zeros((), device=device), **moments}
        # float16 gradients underflow unless the loss is scaled up. The scale halves on overflow, and creeps back.
        self.scaling = dtype == torch.float16
        self.loss_scale = torch.tensor(2.0**14, device=device)
        self.skipped, self.skipped_in_a_row = torch.zeros((), device=device), torch.zeros((), device=device)

    def step(self, rate: float) -> None:
        """Apply the gradients and clear them."""
        gradients = [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]
        if self.scaling:
            torch._foreach_div_(gradients, self.loss_scale)
        norm = torch.nn.utils.get_total_norm(gradients, foreach=None if gradients[0].is_mps else True)
        finite = norm.isfinite()
        if self.settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self.parameters.values(), self.settings.clip_norm, norm)
        for group in self.adam.param_groups:
            group["lr"] = rate
        if not finite.is_mps or finite:  # the fused kernel of MPS takes no flag
            self.adam.found_inf = None if finite.is_mps else (~finite).float()  # type: ignore[attr-defined]
            self.adam.step()
        self.muon.step(rate, finite)
        self.skipped.add_(~finite)
        self.skipped_in_a_row.add_(1).mul_(~finite)
        if self.scaling:
            self.loss_scale.mul_(torch.where(finite, 2 ** (1 / _SCALE_DOUBLES_EVERY), 0.5)).clamp_(min=1)
        for parameter in self.parameters.values():
            parameter.grad = None

    @torch.no_grad()
    def zero_vanished(self) -> None:
        """The moments and weights of a unit that never fires decay until they are subnormal, and rounding holds them
        there. Intel processors multiply such numbers so slowly that a whole update takes several times as long.

        `torch.set_flush_denormal` would miss the threads that exist already, and change our caller's arithmetic.
        """
        for tensor in (*self.parameters.values(), *self.state().values()):
            tensor.masked_fill_(tensor.abs() < _VANISHED, 0)

    def state(self) -> dict[str, Tensor]:
        """The live tensors, by name."""
        momenta = {layer.weight: momentum for layer, momentum in zip(self.muon.layers, self.muon.momenta, strict=True)}
        state = {"loss_scale": self.loss_scale}
        for name, parameter in self.parameters.items():
            own = {"momentum": momenta[parameter]} if parameter in momenta else self.adam.state[parameter]
            state |= {f"{name}.{kind}": tensor for kind, tensor in own.items()}
        return state

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
