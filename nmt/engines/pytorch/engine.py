"""The `Engine` that runs the layers of `nmt.model` in torch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from nmt.engines.beams import Beams, Candidates
from nmt.engines.datastore import DatastoreBuilder
from nmt.engines.engine import ForcedPair, Ids, RunningBatch, SteeringPair, Step, StepConstraints
from nmt.engines.pytorch import batch_sizes, hardware
from nmt.engines.pytorch.attention import RecordingAttention
from nmt.engines.pytorch.candidates import ConstraintMask, ensemble_log_probs, top_candidates, upload
from nmt.engines.pytorch.network import InferenceNetwork
from nmt.engines.pytorch.search_paths import choose_search_paths
from nmt.engines.pytorch.voting import DatastoreVoting
from nmt.engines.stepwise import StepwiseBatch
from nmt.errors import Argument, Message, NmtError
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel

_SCORE_CHUNK_ROWS = 256  # Scoring holds the logits of this many tokens at once.


class TorchEngine:
    """An `Engine` for floating-point numbers, on the CPU or a GPU."""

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
        self._networks = [
            InferenceNetwork.load(model, choose_search_paths(model), self._torch_device, precision) for model in models
        ]
        # These fast paths have given way to an edited network.
        self.bypassed = list(dict.fromkeys(name for network in self._networks for name in network.paths.bypassed))
        self._lock = threading.RLock()  # Calls take turns, because torch has one thread count for the whole process.
        self.datastores = DatastoreBuilder(models, self._force, self.batch_size)

    @property
    def cached_bytes(self) -> int:
        return self.datastores.cached_bytes

    def batch_size(self, length: int, beam: int = 1) -> int:
        configs = [network.config for network in self._networks]
        if self._torch_device.type == "cuda":
            free_bytes = hardware.free_memory(self._torch_device)
            return batch_sizes.fitting_memory(configs, self.precision, length, beam, free_bytes)
        return batch_sizes.fitting_cache(configs, self.precision, length, beam)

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

    def start_search(self, sources: Sequence[Ids], beam: int, neighbours: Sequence[Sequence[SteeringPair]]) -> Step:
        voting = self._start_voting(neighbours) if any(neighbours) else None
        with self._inference():
            source = self._to_device(sources)
            capacity = source.grid.numel() * 5 // 4 * beam  # This allows for outputs a quarter longer than the inputs.
            decoders = [network.start_decoding(source, capacity) for network in self._networks]
        apply_constraints = ConstraintMask()
        position = -1

        def step(beams: Beams, constraints: StepConstraints, width: int) -> Candidates:
            nonlocal position
            position += 1
            inputs = np.stack([beams.last, np.full_like(beams.last, position), beams.parent])
            with self._inference():
                ids, positions, parents = upload(inputs, self._torch_device)  # One copy moves all.
                states = [decode(ids, positions, parents) for decode in decoders]
                log_probs = self._log_probs(states)
                if voting:
                    log_probs = voting(log_probs, states[-1], beams.sentence)
                candidates = top_candidates(beams, apply_constraints(log_probs, constraints), width)
            self._check_range(candidates.log_prob)
            return candidates

        return step

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        with self._inference():
            return self._pick(self._states(sources, decoder_inputs), labels)

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        transformer = self._networks[0].transformer
        recorder = RecordingAttention()
        with self._inference():
            transformer(self._to_device(sources), self._to_device(decoder_inputs), recorder)
            to_source = recorder.weights["cross"]
            padded = torch.stack(to_source, 1).float().cpu().numpy()  # [sentences, layers, heads, target, source]
        return [
            weights[:, :, : len(target), : len(source)]
            for weights, source, target in zip(padded, sources, decoder_inputs, strict=True)
        ]

    def _start_voting(self, neighbours: Sequence[Sequence[SteeringPair]]) -> DatastoreVoting:
        builder = self.datastores
        datastores = builder.build(neighbours)
        with self._inference():
            return DatastoreVoting(datastores, builder.standardizer, builder.rule, self._torch_device)

    def _force(self, pairs: Sequence[ForcedPair]) -> tuple[np.ndarray, np.ndarray]:
        """The last network's states for the pairs, and the log-probabilities of their labels."""
        with self._inference():
            states = self._states([pair.source for pair in pairs], [pair.decoder_input for pair in pairs])
            return states[-1].float().cpu().numpy(), self._pick(states, [pair.labels for pair in pairs])

    def _states(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[Tensor]:
        """Each network's last states under teacher forcing."""
        source, target = self._to_device(sources), self._to_device(decoder_inputs)
        return [network.states(source, target) for network in self._networks]

    def _log_probs(self, states: Sequence[Tensor]) -> Tensor:
        """The distribution of the next piece, given each network's states."""
        return ensemble_log_probs([network.output(x) for network, x in zip(self._networks, states, strict=True)])

    def _pick(self, states: list[Tensor], labels: Sequence[Ids]) -> np.ndarray:
        """The log-probability of each label."""
        chunks = zip(*(x.split(_SCORE_CHUNK_ROWS) for x in (self._to_device(labels).ids, *states)), strict=True)
        picked = [self._log_probs(chunk).gather(1, ids[:, None]).flatten() for ids, *chunk in chunks]
        log_probs = torch.cat(picked).cpu().numpy()
        self._check_range(log_probs)
        return log_probs

    def _check_range(self, log_probs: np.ndarray) -> None:
        """Raise an error if the network has overflowed float16, which would otherwise give empty translations."""
        if self.precision == "float16" and np.isnan(log_probs).any():
            advice = Message("Give ", Argument("precision", "float32"), ".")
            raise NmtError("This model computes numbers that are too large for float16.", advice)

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
