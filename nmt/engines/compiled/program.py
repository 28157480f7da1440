"""The architecture, as lists of the core's operations. It is `model/` once more, and is tested against it."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nmt.engines.compiled.library import ACTIVATIONS, LANES, OWN, SOURCE, Kind, Operation
from nmt.engines.compiled.packing import arranged, by_lanes, in_order, pack, padded
from nmt.store.models import TrainedModel
from nmt.store.positions import position_table, relative_buckets

BUFFERS = STATE, NORMED, WIDE, HEADS, LOGITS, MIXED = range(6)

Spec = dict[str, Any]  # an operation's fields, with arrays for its pointers


class Program:
    """Operations in the core's form, and the room that they need."""

    def __init__(self, specs: list[Spec]) -> None:
        self._arrays = specs  # the core has only their addresses
        fields = [{k: v.ctypes.data if isinstance(v, np.ndarray) else v for k, v in spec.items()} for spec in specs]
        self.operations = (Operation * len(specs))(*(Operation(**each) for each in fields))
        self.widths = [max([op.outputs for op in self.operations if op.out == buffer], default=0) for buffer in BUFFERS]
        self.most_inputs = max(op.inputs for op in self.operations if op.kind == Kind.PRODUCT)


class Programs:
    """Everything that is run on one model, or on an ensemble, whose members take turns with the buffers."""

    def __init__(self, models: Sequence[TrainedModel], core: ctypes.CDLL) -> None:
        networks: list[NetworkProgram] = []
        for model in models:
            networks.append(NetworkProgram(model, core, sum(network.config.decoder_layers for network in networks)))
        logits, columns = [], padded(models[0].config.vocab_size)
        for network in networks:
            logits += network.decoder + network.output
            if len(networks) > 1:
                place = {"adds": network is not networks[0], "finishes": network is networks[-1]}
                sizes = {"inputs": columns, "outputs": columns, "constant": 1 / len(networks)}
                logits.append({"kind": Kind.MIX, "read": LOGITS, "out": MIXED, **sizes, **place})
        last = {"read": logits[-1]["out"], "inputs": columns}
        self.encode = Program([spec for network in networks for spec in network.encoder])
        self.step = Program([*logits, {"kind": Kind.CHOOSE, **last}])
        self.score = Program([*logits, {"kind": Kind.PICK, **last}])
        self.attend = Program(networks[0].decoder)
        self.layers = sum(network.config.decoder_layers for network in networks)
        self.slot_words = max(network.keys + network.values for network in networks) // 2
        self.step_bytes = sum(spec["weights"].size for spec in logits if spec["kind"] == Kind.PRODUCT)


class NetworkProgram:
    """One model's operations. Its keys and values take the caches' layers from `first_layer` on."""

    def __init__(self, model: TrainedModel, core: ctypes.CDLL, first_layer: int) -> None:
        self.model, self.config, self.matrices = model, model.config, pack(model, core)
        config, self.width = model.config, padded(model.config.d_model)
        self.keys, self.values = len(by_lanes(config.heads, config.d_k)), len(by_lanes(config.heads, config.d_v))
        layers, positions = range(config.decoder_layers), self.positions()

        source_matrix = "embeddings.source_weight" if config.source_vocab_size else "embeddings.weight"
        self.encoder, distances = self.embed(source_matrix, positions), self.distances("encoder")
        for name in (f"encoder.{layer}" for layer in range(config.encoder_layers)):
            self.encoder += self.self_attention(name, SOURCE, first_layer, distances) + self.feed_forward(name)
        self.encoder += self.top_norm("encoder_norm")
        for layer in layers:  # the first layer's room has served the encoder until now
            self.encoder += [self.product(f"decoder.{layer}.source_attention.key_value", STATE, WIDE)]
            self.encoder += [self.keep(SOURCE, first_layer + layer, skip=0)]

        self.decoder, distances = self.embed("embeddings.weight", positions), self.distances("decoder")
        for layer in layers:
            self.decoder += self.self_attention(f"decoder.{layer}", OWN, first_layer + layer, distances)
            self.decoder += self.source_attention(f"decoder.{layer}", first_layer + layer)
            self.decoder += self.feed_forward(f"decoder.{layer}")
        self.output = [*self.top_norm("decoder_norm"), self.logits()]

    def self_attention(self, name: str, view: int, layer: int, distances: Spec) -> list[Spec]:
        return self.residual(
            f"{name}.self_residual",
            self.queries(f"{name}.self_attention.project"),
            self.keep(view, layer, skip=self.keys),
            self.attend(view, layer) | distances,
            self.product(f"{name}.self_attention.output", HEADS, STATE),
        )

    def source_attention(self, name: str, layer: int) -> list[Spec]:
        return self.residual(
            f"{name}.source_residual",
            self.queries(f"{name}.source_attention.query"),
            self.attend(SOURCE, layer),
            self.product(f"{name}.source_attention.output", HEADS, STATE),
        )

    def feed_forward(self, name: str) -> list[Spec]:
        activation = {"activation": ACTIVATIONS.index(self.config.activation), "gated": self.config.gated}
        return self.residual(
            f"{name}.feed_forward_residual",
            self.product(f"{name}.feed_forward.expand", STATE, WIDE),
            self.product(f"{name}.feed_forward.contract", WIDE, STATE) | activation,
        )

    def residual(self, name: str, *sublayer: Spec) -> list[Spec]:
        first, *middle, last = *sublayer[:-1], sublayer[-1] | {"adds": True}
        if self.config.norm == "pre":
            return [self.norm(f"{name}.norm", NORMED), first | {"read": NORMED}, *middle, last]
        return [first, *middle, last, self.norm(f"{name}.norm", STATE)]

    def top_norm(self, name: str) -> list[Spec]:
        return [self.norm(name, STATE)] if self.config.norm == "pre" else []

    def embed(self, name: str, positions: Spec) -> list[Spec]:
        weights, scales, _ = self.matrices[name]
        factor = math.sqrt(self.config.d_model) if self.config.scale_embeddings else 1
        fields = {"out": STATE, "outputs": self.width, "weights": weights, "scales": scales, "constant": factor}
        return [{"kind": Kind.EMBED, **fields, **positions}]

    def norm(self, name: str, out: int) -> Spec:
        config, order = self.config, in_order(self.config.d_model)
        arrays = {"scales": self.array(f"{name}.weight", order), "bias": self.array(f"{name}.bias", order)}
        kind = {"kind": Kind.NORM, "centres": config.norm_kind == "layer", "constant": config.norm_epsilon}
        return {**kind, "read": STATE, "out": out, "inputs": config.d_model, "outputs": self.width, **arrays}

    def product(self, name: str, read: int, out: int, matrix: str | None = None) -> Spec:
        weights, scales, order = self.matrices[f"{matrix or name}.weight"]
        sizes = {"read": read, "out": out, "outputs": len(weights), "inputs": weights.shape[1]}
        arrays = {"weights": weights, "scales": scales.copy(), "bias": self.array(f"{name}.bias", order)}
        return {"kind": Kind.PRODUCT, **sizes, **arrays}

    def queries(self, name: str) -> Spec:
        """A projection whose first outputs are queries. It takes in the 1/√d_k of eq. 1."""
        spec = self.product(name, STATE, WIDE)
        for field in ("scales", "bias") if self.config.scale_attention else ():
            spec[field][: self.keys] /= math.sqrt(self.config.d_k)
        return spec

    def logits(self) -> Spec:
        spec = self.product("output", STATE, LOGITS, "embeddings" if self.config.tied else None)
        spec["scales"] *= self.config.output_scale
        spec["bias"][self.config.vocab_size :] = spec["bias"][list(self.model.vocabulary.absent)] = -np.inf
        return spec

    def keep(self, view: int, layer: int, skip: int) -> Spec:
        place = {"view": view, "layer": layer}
        return {"kind": Kind.KEEP, "read": WIDE, "skip": skip, "inputs": self.keys + self.values, **place}

    def attend(self, view: int, layer: int) -> Spec:
        sizes = {"inputs": self.keys, "outputs": self.values, "heads": self.config.heads}
        return {"kind": Kind.ATTEND, "read": WIDE, "out": HEADS, "view": view, "layer": layer, **sizes}

    def positions(self) -> Spec:
        if self.config.positions == "relative":
            return {}
        table = position_table(self.config, self.model.weights)
        return {"table": arranged(table, in_order(self.config.d_model), 1)}

    def distances(self, stack: str) -> Spec:
        """T5's score for each distance from the query to the key, with the heads in their lanes."""
        if self.config.positions != "relative":
            return {}
        heads, reach = self.config.heads, min(self.config.relative_distance, self.config.max_positions)
        buckets = relative_buckets(self.config, np.arange(-reach, reach + 1), stack == "decoder")
        groups = np.arange(heads).reshape(-1, math.gcd(heads, LANES))
        lanes = np.tile(groups, LANES // groups.shape[1]).ravel()
        return {"table": arranged(self.array(f"{stack}_relative.weight", buckets), lanes, 1), "reach": reach}

    def array(self, name: str, order: np.ndarray) -> np.ndarray:
        """A copy of the weight in the given order. Zeros for a bias that the model lacks."""
        if name not in self.model.weights:
            return np.zeros(len(order), np.float32)
        return arranged(self.model.weights[name], order).copy()
