"""Edits that a researcher might make, and a way to make them in this process."""

import inspect
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from nmt.model import attention, embeddings, layers, linear, norms, transformer


class Edit(NamedTuple):
    """Replacements in the text of a module, and what they cost."""

    module: object
    replacements: dict[str, str]
    training: str = ""  # This names the fast paths of training that have to give way.
    search: tuple[str, bool] = ("fast", True)  # These are the fastest `SearchPaths` that follow the edit.


def apply(monkeypatch, edit):
    """Give each function of the module the code that it has in the edited text."""
    text = Path(edit.module.__file__).read_text("utf-8")
    for old, new in edit.replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    for code in _codes(compile(text, edit.module.__file__, "exec")):
        function = edit.module
        for name in code.co_qualname.split("."):
            function = getattr(function, "__dict__", {}).get(name)
        if inspect.isfunction(function):
            monkeypatch.setattr(function, "__code__", code)


def _codes(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _in_equation_1(old, new, **more):
    return Edit(attention, {old: new} | more, "attention", ("plain", True))


def _gate(value):
    dropout = "self.dropout = nn.Dropout(config.dropout)"
    gate = f"; self.gate = nn.Parameter(Tensor([{value}])[0].clone())"
    return Edit(layers, {dropout: dropout + gate, "x + self.dropout(": "x + self.gate * self.dropout("})


SOFTMAX = "scores.softmax(-1)"
DISTANCE = "(torch.arange(q.size(-2))[:, None] - torch.arange(k.size(-2))).abs()"
ROTATED = "(lambda x, a: x * a.cos() + x.roll(1, -1) * a.sin())({0}, torch.arange({0}.size(-2))[:, None] / 9)"
LOGITS = "F.linear(states, self.weight, self.bias)"
LAST_SUBLAYER = "        x = self.source_residual("

EDITS = {
    "no scale": _in_equation_1(" * self.scale", ""),
    "another scale": Edit(attention, {"1 / math.sqrt(config.d_k)": "1 / config.d_k"}),
    "sigmoid": _in_equation_1(SOFTMAX, "scores.sigmoid()"),
    "window": _in_equation_1("~visible", f"~visible | ({DISTANCE} > 40)"),
    "bias by distance": _in_equation_1(" * self.scale", f" * self.scale - 0.01 * {DISTANCE}"),
    "rotation": _in_equation_1("scores = q @", f"q, k = {ROTATED.format('q')}, {ROTATED.format('k')}; scores = q @"),
    "clamped scores": _in_equation_1("scores = scores.masked_fill", "scores = scores.clamp(-20, 20).masked_fill"),
    "learned span": _in_equation_1(
        "~visible",
        f"~visible | ({DISTANCE} > 1000 * self.span)",
        **{"self.scale = 1": "self.span = nn.Parameter(torch.ones(1)); self.scale = 1"},
    ),
    "tanh": Edit(layers, {"ACTIVATIONS[config.activation]": "Tensor.tanh"}),
    "relu6": Edit(layers, {"ACTIVATIONS[config.activation]": "F.relu6"}),
    "gate at 1": _gate(1),
    "gate at 0": _gate(0),
    "extra sub-layer": Edit(
        layers,
        {
            "self.source_residual = Residual(config)": "self.source_residual = Residual(config); "
            "self.extra, self.extra_residual = FeedForward(config), Residual(config)",
            LAST_SUBLAYER: f"        x = self.extra_residual(x, self.extra)\n{LAST_SUBLAYER}",
        },
    ),
    "no feed-forward": Edit(layers, {"return self.feed_forward_residual(x, self.feed_forward)": "return x"}),
    "sinusoids' base": Edit(embeddings, {"10000**": "100**"}),
    "embedding scale": Edit(embeddings, {"math.sqrt(config.d_model)": "config.d_model**0.45"}),
    "temperature": Edit(embeddings, {LOGITS: f"{LOGITS} / 1.01"}, "loss", ("fast", False)),
    "capped logits": Edit(embeddings, {LOGITS: f"{LOGITS}.clamp(max=15)"}, "loss", ("fast", False)),
    "norm": Edit(norms, {"nn.LayerNorm(config.d_model, config.norm_epsilon,": "nn.LayerNorm(config.d_model, 1e-2,"}),
    "batch norm": Edit(
        norms,
        {"nn.LayerNorm(config.d_model, config.norm_epsilon, bias=config.biases)": "nn.BatchNorm1d(config.d_model)"},
    ),
    "a matrix used directly": Edit(
        layers, {"self.expand(x))))": "F.linear(x, F.normalize(self.expand.weight)))))"}, search=("fast", False)
    ),
    "shared layers": Edit(
        transformer, {"(EncoderLayer(config) for _ in range(config.encoder_layers))": "([EncoderLayer(config)] * 2)"}
    ),
    "only in forward": Edit(
        transformer,
        {"values(self.encode(source, kernel))": "values(2 * self.encode(source, kernel))"},
        search=("uncached", True),
    ),
}

# These leave what a trained model computes as it is.
TRAINING_EDITS = {
    "rare dropout": Edit(attention, {SOFTMAX: f"{SOFTMAX} * (torch.rand(()) > 1e-9 * self.training)"}, "attention"),
    "no gradient for keys": Edit(attention, {"q @ k.transpose": "q @ k.detach().transpose"}, "attention"),
    "dropout before the logits": Edit(
        embeddings, {"F.linear(states,": "F.linear(F.dropout(states, 0.1, self.training),"}, "loss"
    ),
    "initialisation": Edit(linear, {"xavier_uniform_": "xavier_normal_"}),
}
