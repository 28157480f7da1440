"""The standard network in numpy: what the compiled core and the exports compute, and an unedited `nmt/model/` too.

An edit is recognised by how it differs from this. So this shares no code with the others, and an experiment must leave
it as it is.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from nmt.engines.probing.cases import LOUDNESS, RESULTS, ProbeCase, probe_weight
from nmt.store.config import ModelConfig

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "swish": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "gelu": lambda x: x * (1 + np.vectorize(math.erf, [np.float32])(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


@lru_cache(32)
def standard_result(config: ModelConfig, case: ProbeCase, loudness: float = LOUDNESS) -> np.ndarray:
    """The log-probabilities of the case's last labels, under the probe's weights."""
    return _ReferenceNetwork(config, loudness).result(case)


class _ReferenceNetwork:
    """It takes one pair at a time, as [length, d_model]."""

    def __init__(self, config: ModelConfig, loudness: float) -> None:
        self.config = config
        self.weights = {
            name: probe_weight(config, name, shape, loudness) for name, shape in config.weight_shapes.items()
        }

    def result(self, case: ProbeCase) -> np.ndarray:
        config, log_probs = self.config, []
        matrix = self.weights["embeddings.weight" if config.tied else "output.weight"]
        for source, target, labels in zip(case.sources, case.targets, case.labels, strict=True):
            memory = self.stack("encoder", config.encoder_layers, source)
            states = self.stack("decoder", config.decoder_layers, target, memory)
            logits = states * config.output_scale @ matrix.T + self.weights.get("output.bias", 0)
            log_probs.append(logits[range(len(labels)), labels] - np.logaddexp.reduce(logits, 1))
        return np.concatenate(log_probs)[-RESULTS:]

    def stack(self, stack: str, layers: int, ids: Sequence[int], memory: np.ndarray | None = None) -> np.ndarray:
        x, bias = self.embed(stack, ids), self.self_attention_bias(stack, len(ids))
        for layer in range(layers):
            name = f"{stack}.{layer}"
            if stack == "decoder" and self.config.decoder == "ssru":
                x = self.residual(f"{name}.self_residual", x, self.ssru, f"{name}.ssru")
            else:
                x = self.residual(f"{name}.self_residual", x, self.self_attention, f"{name}.self_attention", bias)
            if memory is not None:
                x = self.residual(
                    f"{name}.source_residual", x, self.source_attention, f"{name}.source_attention", memory
                )
            x = self.residual(f"{name}.feed_forward_residual", x, self.feed_forward, f"{name}.feed_forward")
        return self.norm(f"{stack}_norm", x) if self.config.norm == "pre" else x

    def embed(self, stack: str, ids: Sequence[int]) -> np.ndarray:
        config, width = self.config, self.config.d_model
        has_own_matrix = stack == "encoder" and config.source_vocab_size
        x = self.weights["embeddings.source_weight" if has_own_matrix else "embeddings.weight"].take(ids, 0)
        if config.scale_embeddings:
            x *= math.sqrt(width)
        if stack == "decoder" and config.zero_start:
            x[0] = 0
        position, feature = np.ogrid[: len(ids), :width]
        if config.positions == "learned":
            x += self.weights["embeddings.positions"][: len(ids)]
        elif config.positions == "sinusoidal":
            x += np.sin(position / 10000 ** (feature // 2 * 2 / width) + feature % 2 * math.pi / 2)
        elif config.positions in ("marian", "m2m"):
            is_cosine, frequency = np.divmod(feature, width // 2)
            first = 2 if config.positions == "m2m" else 0
            x += np.sin((position + first) / 10000 ** (frequency / (width // 2 - 1)) + is_cosine * math.pi / 2)
        return x

    def self_attention_bias(self, stack: str, length: int) -> np.ndarray:
        """The term of the scores that hides later keys from the decoder, and holds any relative positions."""
        offsets = np.arange(length) - np.arange(length)[:, None]  # [queries, keys]
        bias = np.zeros(offsets.shape, np.float32)
        if self.config.positions == "relative":
            buckets = np.array([self.bucket(stack, offset) for offset in range(1 - length, length)])
            bias = self.weights[f"{stack}_relative.weight"].T[:, buckets[offsets + length - 1]]
        return np.where(offsets > 0, np.float32(-np.inf), bias) if stack == "decoder" else bias

    def bucket(self, stack: str, offset: int) -> int:
        count = self.config.relative_buckets // (2 if stack == "encoder" else 1)
        first = count if stack == "encoder" and offset > 0 else 0
        distance, exact = abs(offset), count // 2
        if distance < exact:
            return first + distance
        share = math.log(distance / exact, self.config.relative_distance / exact)
        return first + min(count - 1, exact + int(share * (count - exact) + 1e-9))

    def residual(self, name: str, x: np.ndarray, sublayer: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
        if self.config.norm == "pre":
            return x + sublayer(self.norm(f"{name}.norm", x), *arguments)
        return self.norm(f"{name}.norm", x + sublayer(x, *arguments))

    def self_attention(self, x: np.ndarray, name: str, bias: np.ndarray) -> np.ndarray:
        width = self.config.heads * self.config.d_k
        q, k, v = np.split(self.linear(f"{name}.project", x), [width, 2 * width], 1)
        return self.linear(f"{name}.output", self.attend(q, k, v, bias))

    def ssru(self, x: np.ndarray, name: str) -> np.ndarray:
        forget = (1 + np.tanh(self.linear(f"{name}.forget", x) / 2)) / 2
        cells = (1 - forget) * self.linear(f"{name}.value", x)
        for position in range(1, len(x)):
            cells[position] += forget[position] * cells[position - 1]
        return np.maximum(cells, 0)

    def source_attention(self, x: np.ndarray, name: str, memory: np.ndarray) -> np.ndarray:
        k, v = np.split(self.linear(f"{name}.key_value", memory), [self.config.heads * self.config.d_k], 1)
        return self.linear(f"{name}.output", self.attend(self.linear(f"{name}.query", x), k, v, 0))

    def attend(self, q: np.ndarray, k: np.ndarray, v: np.ndarray, bias: np.ndarray | int) -> np.ndarray:
        if self.config.scale_attention:
            q = q / math.sqrt(self.config.d_k)
        q, k, v = (x.reshape(len(x), self.config.heads, -1).swapaxes(0, 1) for x in (q, k, v))
        scores = q @ k.swapaxes(1, 2) + bias
        weights = np.exp(scores - scores.max(2, keepdims=True))
        heads = weights @ v / weights.sum(2, keepdims=True)
        return heads.swapaxes(0, 1).reshape(q.shape[1], -1)

    def feed_forward(self, x: np.ndarray, name: str) -> np.ndarray:
        inner = self.linear(f"{name}.expand", x)
        activated = _ACTIVATIONS[self.config.activation](inner[:, : self.config.d_ff])
        if self.config.gated:
            activated *= inner[:, self.config.d_ff :]
        return self.linear(f"{name}.contract", activated)

    def norm(self, name: str, x: np.ndarray) -> np.ndarray:
        if self.config.norm_kind == "layer":
            x = x - x.mean(1, keepdims=True)
        x = x / np.sqrt((x * x).mean(1, keepdims=True) + self.config.norm_epsilon)
        return x * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0)

    def linear(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)
