"""How many sentences torch searches at once. A CPU's batch is sized for its cache, and a GPU's for its free memory."""

from collections.abc import Sequence

from nmt.engines.rules import EXTRA_LENGTH
from nmt.families import get_family
from nmt.store.config import ModelConfig

_BYTES_PER_VALUE = {"float32": 4, "bfloat16": 2, "float16": 2}

_MAX_CPU_BEAMS = 1024
_CPU_CACHE_BYTES = 72 << 20  # These are of the keys and values, if the outputs are as long as the inputs.

_MAX_GPU_BEAMS = 8192  # The search keeps its books on the host, in a time that grows with this.
_GPU_MEMORY_FRACTION = 0.8  # The rest is left for the allocator's gaps, and for the kernels' own workspace.


def fitting_cache(configs: Sequence[ModelConfig], precision: str, length: int, beam: int) -> int:
    """The number of sentences of this length that a CPU decodes fastest together."""
    floats_per_token = sum(config.decoder_layers * config.heads * (config.d_k + config.d_v) for config in configs)
    bytes_per_sentence = 4 * floats_per_token * (1 + beam) * length  # This covers the source and every beam.
    # Each step reads all the weights, so the more there are, the larger a batch must be to repay that.
    weight_bytes = max(config.parameters for config in configs) * _BYTES_PER_VALUE[precision]
    return max(1, min(_MAX_CPU_BEAMS // beam, max(_CPU_CACHE_BYTES, weight_bytes) // bytes_per_sentence))


def fitting_memory(configs: Sequence[ModelConfig], precision: str, length: int, beam: int, free_bytes: int) -> int:
    """The number of sentences of this length that fit in `free_bytes`, even if every beam runs on to the length cap."""
    bytes_per_sentence = sum(_peak_bytes(config, _BYTES_PER_VALUE[precision], length, beam) for config in configs)
    return max(1, min(_MAX_GPU_BEAMS // beam, int(_GPU_MEMORY_FRACTION * free_bytes / bytes_per_sentence)))


def cpu_batch_bytes(config: ModelConfig, length: int, beam: int, sentences: int) -> int:
    """The most memory that a CPU's batch takes in float32, if there are this many sentences of this length."""
    batch_size = min(sentences, fitting_cache([config], "float32", length, beam))
    return int(batch_size * _peak_bytes(config, _BYTES_PER_VALUE["float32"], length, beam))


def _peak_bytes(config: ModelConfig, bytes_per_value: int, length: int, beam: int) -> float:
    """The most memory that one sentence takes in one network, whether in the encoder or in the last decoding step."""
    key_and_value = config.heads * (config.d_k + config.d_v)
    source_cache = config.decoder_layers * key_and_value * length
    target_tokens = beam * (get_family(config.family).length_factor * length + EXTRA_LENGTH)

    encoder_layer = length * (4 * config.d_ff + 8 * config.d_model + 4 * config.heads * length)
    encoding = (encoder_layer + 2 * source_cache) * bytes_per_value  # The cache is a padded copy of the projections.

    target_cache = 1.5 * config.decoder_layers * key_and_value * target_tokens  # It grows by half at a time.
    gathered = key_and_value * target_tokens  # One layer at a time copies the rows that each beam sees.
    logits = beam * config.vocab_size * (bytes_per_value + 4 + 4)  # They are widened, and then normalised.
    decoding = (source_cache + target_cache + gathered) * bytes_per_value + logits
    return max(encoding, decoding)
