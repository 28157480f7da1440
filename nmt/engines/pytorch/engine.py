"""The `Engine` that runs the layers of `nmt.model` in torch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch

from nmt.engines.beams import Beams, Candidates
from nmt.engines.engine import Ids, RunningBatch, Step, StepConstraints
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.cache import KeyValueCache
from nmt.engines.pytorch.candidates import apply_constraints, ensemble_log_probs, top_candidates
from nmt.engines.pytorch.network import InferenceNetwork
from nmt.engines.stepwise import StepwiseBatch
from nmt.model.arrays import load_network
from nmt.model.attention import RecordingAttention
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel

# These two limit a batch on the CPU. The bytes are of its keys and values, if its outputs are as long as its inputs.
_MAX_BEAMS = 1024
_CACHE_BYTES = 72 << 20
_GPU_BATCH_FACTOR = 4  # A batch on a GPU may be this many times as large.
_SCORE_CHUNK_ROWS = 256  # Scoring holds the logits of this many tokens at once.


class TorchEngine:
    """An `Engine` for float32 and bfloat16, on the CPU or a GPU."""

    min_sentences_per_worker = 16
    is_small = False

    def __init__(self, models: Sequence[TrainedModel], device: str, precision: str, threads: int, workers: int) -> None:
        self.device = device
        self.precision = precision
        self.vocab_size = models[0].config.vocab_size
        self.max_positions = min(model.config.max_positions for model in models)
        self.workers = workers if device == "cpu" else 1
        self._vocabulary = models[0].vocabulary
        self._torch_device = torch.device(device)
        self._threads = threads
        self._networks = [InferenceNetwork(load_network(model), self._torch_device, precision) for model in models]
        self._lock = threading.RLock()  # Calls take turns, because torch has one thread count for the whole process.

    def batch_size(self, length: int, beam: int = 1) -> int:
        configs = [network.config for network in self._networks]
        floats_per_token = sum(config.decoder_layers * config.heads * (config.d_k + config.d_v) for config in configs)
        bytes_per_sentence = 4 * floats_per_token * (1 + beam) * length  # This covers the source and every beam.
        factor = 1 if self.device == "cpu" else _GPU_BATCH_FACTOR
        # Each step reads all the weights, so the more there are, the larger a batch must be to repay that.
        budget = factor * max(_CACHE_BYTES, *(network.weight_bytes for network in self._networks))
        return max(1, min(factor * _MAX_BEAMS // beam, budget // bytes_per_sentence))

    @contextmanager
    def using_workers(self, count: int) -> Iterator[None]:
        with (
            self._lock,
            hardware.using_threads(self._threads // count),
            hardware.without_cudnn_attention(self._torch_device),
        ):
            yield

    def start_batch(self) -> AbstractContextManager[RunningBatch]:
        return nullcontext(StepwiseBatch(self, self._vocabulary))

    def start_search(self, sources: Sequence[Ids], beam: int) -> Step:
        with self._inference():
            source = self._to_device(sources)
            capacity = source.grid.numel() * 5 // 4 * beam  # This allows for outputs a quarter longer than the inputs.
            caches = [_encode(network, source, capacity) for network in self._networks]
        position = -1

        def step(beams: Beams, constraints: StepConstraints, width: int) -> Candidates:
            nonlocal position
            position += 1
            inputs = np.stack([beams.last, np.full_like(beams.last, position), beams.parent])
            with self._inference():
                ids, positions, parents = torch.as_tensor(inputs, device=self._torch_device)  # One copy moves all.
                logits = [
                    network.output(network.transformer.decode(ids, positions, cache.advance(parents)))
                    for network, cache in zip(self._networks, caches, strict=True)
                ]
                log_probs = apply_constraints(ensemble_log_probs(logits), constraints)
                return top_candidates(beams, log_probs, width)

        return step

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        with self._inference():
            return self._score(self._to_device(sources), self._to_device(decoder_inputs), labels)

    def _score(self, source: Sequences, target: Sequences, labels: Sequence[Ids]) -> np.ndarray:
        label_chunks = self._to_device(labels).ids.split(_SCORE_CHUNK_ROWS)
        state_chunks = [network.transformer(source, target).split(_SCORE_CHUNK_ROWS) for network in self._networks]
        log_probs = []
        for index, ids in enumerate(label_chunks):
            logits = [
                network.output(states[index]) for network, states in zip(self._networks, state_chunks, strict=True)
            ]
            log_probs.append(ensemble_log_probs(logits).gather(1, ids[:, None]).flatten())
        return torch.cat(log_probs).cpu().numpy()

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        transformer = self._networks[0].transformer
        recorder = RecordingAttention()
        with self._inference():
            transformer(self._to_device(sources), self._to_device(decoder_inputs), recorder)
            # The encoder's layers come first. Each decoder layer then attends to the target, and next to the source.
            to_source = recorder.weights[len(transformer.encoder) + 1 :: 2]
            padded = torch.stack(to_source, 1).float().cpu().numpy()  # [sentences, layers, heads, target, source]
        return [
            weights[:, :, : len(target), : len(source)]
            for weights, source, target in zip(padded, sources, decoder_inputs, strict=True)
        ]

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """The modes that the network runs in. They belong to a thread, and are left before the host's code runs."""
        with (
            torch.inference_mode(),
            torch.autocast(self._torch_device.type, enabled=False),
            hardware.raising_memory_errors(),
        ):
            yield

    def _to_device(self, sentences: Sequence[Ids]) -> Sequences:
        return Sequences.from_lists(sentences).to(self._torch_device)


def _encode(network: InferenceNetwork, source: Sequences, capacity: int) -> KeyValueCache:
    """Run the encoder, and return a cache that holds the source's keys and values."""
    memory = network.transformer.encode(source)
    return KeyValueCache(source, network.transformer.project_keys_values(memory), capacity)
