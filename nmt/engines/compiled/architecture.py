"""The Transformer, written as programs for the core. It repeats `nmt.model`, and is tested against that."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmt.engines.compiled.packing import head_order, heads_per_vector, pack_matrices, padded_order, padded_size, reorder
from nmt.engines.compiled.program import HEADS, LOGITS, MIXED, NORMED, STATE, WIDE, OperationSpec, Program
from nmt.engines.compiled.structures import ACTIVATIONS, LANES, SOURCE, TARGET, OperationKind
from nmt.engines.engine import Ids
from nmt.errors import NmtError
from nmt.store.models import TrainedModel
from nmt.store.positions import position_table, relative_buckets


class ModelPrograms:
    """Every program that is run for one model, or for an ensemble, whose members take turns with the buffers.

    The core trusts every id and length, so each goes through `check_source` or `check_target` first.
    """

    def __init__(self, models: Sequence[TrainedModel], core: ctypes.CDLL) -> None:
        self.vocab_size = models[0].config.vocab_size
        self.max_positions = min(model.config.max_positions for model in models)
        self._source_vocab_size = min(model.config.source_vocab_size or self.vocab_size for model in models)
        networks = []
        self.cache_layers = 0
        for model in models:
            networks.append(NetworkOperations(model, core, first_cache_layer=self.cache_layers))
            self.cache_layers += model.config.decoder_layers
        self.slot_words = max(network.slot_words for network in networks)

        logit_count = padded_size(models[0].config.vocab_size)
        to_logits = _decode_to_logits(networks, logit_count)
        self.d_model = models[-1].config.d_model  # An ensemble's last member leaves its states in the buffer.
        advance = OperationSpec(
            OperationKind.ADVANCE,
            read=to_logits[-1].out,
            out=STATE,
            inputs=logit_count,
            outputs=padded_size(self.d_model),
        )
        self.encode = Program([spec for network in networks for spec in network.encoder])
        self.step = Program([*to_logits, advance])
        self.score = Program([*to_logits, replace(advance, kind=OperationKind.PICK)])
        self.attend = Program(networks[0].decoder)
        self.weight_bytes_per_step = sum(
            spec.inputs * spec.outputs for spec in to_logits if spec.kind == OperationKind.MATMUL
        )

    def check_source(self, ids: Ids) -> None:
        _check_range([len(ids)], 1, self.max_positions + 1)
        _check_range(ids, 0, self._source_vocab_size)

    def check_target(self, ids: Ids, length: int) -> None:
        """Check ids of the target's vocabulary, of which the decoder is sure to read `length`."""
        _check_range([length], 1, self.max_positions + 1)
        _check_range(ids, 0, self.vocab_size)


def _check_range(values: Sequence[int], start: int, end: int) -> None:
    """Raise an error unless every value is in `range(start, end)`."""
    if min(values) < start or max(values) >= end:
        raise NmtError(
            f"An id or a length lies outside {start} to {end - 1}, which is what the model's weights have room for.",
            "Its vocabulary does not belong to it: restore the folder from a copy.",
        )


def _decode_to_logits(networks: Sequence["NetworkOperations"], logit_count: int) -> list[OperationSpec]:
    """The operations that run every network's decoder and, in an ensemble, average the probabilities."""
    specs = []
    for network in networks:
        specs += network.decoder + network.output
        if len(networks) > 1:
            mix = OperationSpec(
                OperationKind.MIX,
                read=LOGITS,
                out=MIXED,
                inputs=logit_count,
                outputs=logit_count,
                constant=1 / len(networks),
                adds=network is not networks[0],
                finishes=network is networks[-1],
            )
            specs.append(mix)
    return specs


class _DistanceBias(NamedTuple):
    """T5's term of the attention scores, for each distance from the query to the key."""

    table: np.ndarray  # [2 * reach + 1, groups of heads * LANES]
    reach: int  # Greater distances count as this one.


class NetworkOperations:
    """The operations of one model's `encoder`, `decoder` and `output` projection.

    Its keys and values take the layers of the caches from `first_cache_layer` on.
    """

    def __init__(self, model: TrainedModel, core: ctypes.CDLL, first_cache_layer: int) -> None:
        self._model = model
        self._config = config = model.config
        self._matrices = pack_matrices(model, core)
        self._first_cache_layer = first_cache_layer
        self._state_width = padded_size(config.d_model)
        self.key_width = len(head_order(config.heads, config.d_k))
        self.value_width = len(head_order(config.heads, config.d_v))
        # A slot of a cache holds a token's keys and values in bfloat16, two to a 32-bit word, or its cell in float32.
        cell_words = self._state_width if config.decoder == "ssru" else 0
        self.slot_words = max((self.key_width + self.value_width) // 2, cell_words)

        positions = self._position_table()
        self.encoder = self._encoder(positions)
        self.decoder = self._decoder(positions)
        self.output = [*self._final_norm("decoder_norm"), self._logits()]

    def _encoder(self, positions: np.ndarray | None) -> list[OperationSpec]:
        """The encoder's stack, followed by each decoder layer's keys and values for its output."""
        config = self._config
        embeddings = "embeddings.source_weight" if config.source_vocab_size else "embeddings.weight"
        specs = [self._embed(embeddings, positions)]
        distance_bias = self._distance_bias("encoder")
        for layer in range(config.encoder_layers):
            # The encoder's layers all use the first layer of the source's cache, which is overwritten below.
            specs += self._self_attention(f"encoder.{layer}", SOURCE, self._first_cache_layer, distance_bias)
            specs += self._feed_forward(f"encoder.{layer}")
        specs += self._final_norm("encoder_norm")
        for layer in range(config.decoder_layers):
            specs.append(self._matmul(f"decoder.{layer}.source_attention.key_value", STATE, WIDE))
            specs.append(self._store_kv(SOURCE, self._first_cache_layer + layer, skip=0))
        return specs

    def _decoder(self, positions: np.ndarray | None) -> list[OperationSpec]:
        specs = [replace(self._embed("embeddings.weight", positions), zero_start=self._config.zero_start)]
        distance_bias = self._distance_bias("decoder")
        for layer in range(self._config.decoder_layers):
            cache_layer = self._first_cache_layer + layer
            if self._config.decoder == "ssru":
                specs += self._ssru(f"decoder.{layer}", cache_layer)
            else:
                specs += self._self_attention(f"decoder.{layer}", TARGET, cache_layer, distance_bias)
            specs += self._source_attention(f"decoder.{layer}", cache_layer)
            specs += self._feed_forward(f"decoder.{layer}")
        return specs

    def _self_attention(
        self, name: str, view: int, cache_layer: int, distance_bias: _DistanceBias | None
    ) -> list[OperationSpec]:
        return self._residual(
            f"{name}.self_residual",
            self._project_queries(f"{name}.self_attention.project"),
            self._store_kv(view, cache_layer, skip=self.key_width),  # The queries come first, and are as wide as keys.
            self._attend(view, cache_layer, distance_bias),
            self._matmul(f"{name}.self_attention.output", HEADS, STATE),
        )

    def _ssru(self, name: str, cache_layer: int) -> list[OperationSpec]:
        recur = OperationSpec(
            OperationKind.RECUR, read=WIDE, gates=HEADS, outputs=self._state_width, view=TARGET, layer=cache_layer
        )
        return self._residual(
            f"{name}.self_residual",
            self._matmul(f"{name}.ssru.value", STATE, WIDE),
            self._matmul(f"{name}.ssru.forget", STATE, HEADS),
            recur,
        )

    def _source_attention(self, name: str, cache_layer: int) -> list[OperationSpec]:
        return self._residual(
            f"{name}.source_residual",
            self._project_queries(f"{name}.source_attention.query"),
            self._attend(SOURCE, cache_layer),
            self._matmul(f"{name}.source_attention.output", HEADS, STATE),
        )

    def _feed_forward(self, name: str) -> list[OperationSpec]:
        expand = self._matmul(f"{name}.feed_forward.expand", STATE, WIDE)
        contract = self._matmul(f"{name}.feed_forward.contract", WIDE, STATE)
        contract.activation = ACTIVATIONS.index(self._config.activation)  # A matmul activates its inputs.
        contract.gated = self._config.gated
        return self._residual(f"{name}.feed_forward_residual", expand, contract)

    def _residual(self, name: str, *sublayer: OperationSpec) -> list[OperationSpec]:
        """A sub-layer with its norm. Its last operation adds to the state, which makes the residual connection."""
        specs = [*sublayer[:-1], replace(sublayer[-1], adds=True)]
        if self._config.norm == "pre":
            specs = [replace(spec, read=NORMED) if spec.read == STATE else spec for spec in specs]
            return [self._norm(f"{name}.norm", NORMED), *specs]
        return [*specs, self._norm(f"{name}.norm", STATE)]

    def _final_norm(self, name: str) -> list[OperationSpec]:
        """The norm at the top of a pre-norm stack. A post-norm stack ends in a norm already."""
        return [self._norm(name, STATE)] if self._config.norm == "pre" else []

    def _embed(self, name: str, positions: np.ndarray | None) -> OperationSpec:
        matrix = self._matrices[name]
        return OperationSpec(
            OperationKind.EMBED,
            out=STATE,
            outputs=self._state_width,
            weights=matrix.weights,
            scales=matrix.scales,
            table=positions,
            constant=math.sqrt(self._config.d_model) if self._config.scale_embeddings else 1,
        )

    def _norm(self, name: str, out: int) -> OperationSpec:
        order = padded_order(self._config.d_model)
        return OperationSpec(
            OperationKind.NORM,
            read=STATE,
            out=out,
            inputs=self._config.d_model,
            outputs=self._state_width,
            scales=self._copy_weight(f"{name}.weight", order),
            bias=self._copy_weight(f"{name}.bias", order),
            constant=self._config.norm_epsilon,
            centres=self._config.norm_kind == "layer",
        )

    def _matmul(self, name: str, read: int, out: int, tied_to: str | None = None) -> OperationSpec:
        """The linear map of this name. Its scales and its bias are copies, which the caller may change."""
        matrix = self._matrices[f"{tied_to or name}.weight"]
        outputs, inputs = matrix.weights.shape
        return OperationSpec(
            OperationKind.MATMUL,
            read=read,
            out=out,
            inputs=inputs,
            outputs=outputs,
            weights=matrix.weights,
            scales=matrix.scales.copy(),
            bias=self._copy_weight(f"{name}.bias", matrix.row_order),
        )

    def _project_queries(self, name: str) -> OperationSpec:
        """A projection whose first outputs are queries, with the 1/√d_k of eq. 1 folded into them."""
        spec = self._matmul(name, STATE, WIDE)
        assert spec.scales is not None and spec.bias is not None
        if self._config.scale_attention:
            spec.scales[: self.key_width] /= math.sqrt(self._config.d_k)
            spec.bias[: self.key_width] /= math.sqrt(self._config.d_k)
        return spec

    def _logits(self) -> OperationSpec:
        """The output projection, which gives -∞ for padding and for the vocabulary's absent ids."""
        spec = self._matmul("output", STATE, LOGITS, tied_to="embeddings" if self._config.tied else None)
        assert spec.scales is not None and spec.bias is not None
        spec.scales *= self._config.output_scale
        spec.bias[self._config.vocab_size :] = -np.inf
        spec.bias[list(self._model.vocabulary.absent)] = -np.inf
        return spec

    def _store_kv(self, view: int, cache_layer: int, skip: int) -> OperationSpec:
        width = self.key_width + self.value_width
        return OperationSpec(OperationKind.STORE_KV, read=WIDE, inputs=width, view=view, layer=cache_layer, skip=skip)

    def _attend(self, view: int, cache_layer: int, distance_bias: _DistanceBias | None = None) -> OperationSpec:
        spec = OperationSpec(
            OperationKind.ATTEND,
            read=WIDE,
            out=HEADS,
            inputs=self.key_width,
            outputs=self.value_width,
            view=view,
            layer=cache_layer,
            heads=self._config.heads,
        )
        if distance_bias is not None:
            spec.table = distance_bias.table
            spec.reach = distance_bias.reach
        return spec

    def _position_table(self) -> np.ndarray | None:
        """The row that is added to the embedding at each position, unless the model has relative positions."""
        if self._config.positions == "relative":
            return None
        table = position_table(self._config, self._model.weights)
        return reorder(table, padded_order(self._config.d_model), axis=1)

    def _distance_bias(self, stack: str) -> _DistanceBias | None:
        """The bias of the encoder or the decoder, with the heads in their lanes, if positions are relative."""
        config = self._config
        if config.positions != "relative":
            return None
        reach = min(config.relative_distance, config.max_positions)
        buckets = relative_buckets(config, np.arange(-reach, reach + 1), stack == "decoder")
        by_head = self._copy_weight(f"{stack}_relative.weight", buckets)  # [distances, heads]
        group_size = heads_per_vector(config.heads)
        groups = np.arange(config.heads).reshape(-1, group_size)
        head_of_lane = np.tile(groups, LANES // group_size).ravel()
        return _DistanceBias(reorder(by_head, head_of_lane, axis=1), reach)

    def _copy_weight(self, name: str, order: np.ndarray) -> np.ndarray:
        """A copy of a weight in the given order, or zeros for a bias that the model lacks."""
        if name not in self._model.weights:
            return np.zeros(len(order), np.float32)
        return reorder(self._model.weights[name], order).copy()
