"""Every recipe key, with its type, range, default and meaning. The defaults are those of the paper's base model."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

AUGMENTATIONS = ("capitals", "title_case", "no_final_mark", "typos", "copied_spans")
GAINS = ("sublayer_gain", "embedding_gain", "counted_gain")
# These keys of the model act only in training, so fine-tuning may change them.
DROPOUTS = ("dropout", "attention_dropout", "activation_dropout")

PositiveInt = Annotated[int, Meta(ge=1)]
PositiveFloat = Annotated[float, Meta(gt=0)]
Probability = Annotated[float, Meta(ge=0, lt=1)]
Depth = Annotated[int, Meta(ge=1, lt=1000)]
Width = Annotated[int, Meta(ge=1, lt=100_000)]
Gain = Annotated[float, Meta(gt=0, lt=100)]
Factor = Annotated[float, Meta(gt=0, le=2**24)]


def key(default: Any, meaning: str) -> Any:
    """Declare a recipe key. `make docs` puts its meaning into the manual."""
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True)
class DataSettings:
    corpus: str | None = key(None, "The named corpus that the data is prepared from.")
    folder: str | None = key(None, "The folder of the prepared data. If null, it is `prepared/<corpus>`.")
    vocab_size: PositiveInt | None = key(
        None, "The number of pieces to learn when preparing. Training uses the size that the data has."
    )
    lowercase: bool = key(False, "Whether to lowercase both languages when preparing.")
    max_length: PositiveInt = key(256, "Preparing drops a pair with more pieces than this on either side.")
    max_ratio: Annotated[float, Meta(ge=1)] | None = key(
        None, "Preparing drops a pair whose lengths differ by more than this ratio. If null, the ratio is 2.5."
    )


@dataclass(frozen=True)
class StackSettings:
    """The model's keys that a `ModelConfig` holds in another form."""

    layers: Depth = key(6, "The number of layers in each stack, N.")
    decoder_layers: Depth | None = key(None, "The number of layers in the decoder. If null, it is `layers`.")
    positions: Literal["sinusoidal", "learned", "relative", "pretrained"] = key(
        "sinusoidal",
        "How positions are encoded. `relative` is as in T5. Fine-tuning writes `pretrained` for a model's own way.",
    )


@dataclass(frozen=True)
class NetworkSettings:
    """The model's keys that a `ModelConfig` inherits. A key that is declared here reaches the network as it is."""

    decoder: Literal["attention", "ssru"] = key(
        "attention",
        "How the decoder follows its own output. `ssru` is the recurrent unit of Firefox's models. It comes with their "
        "form of the sinusoids and their zero first input, so that it can be exported.",
    )
    d_model: Width = key(512, "The width of every layer's input and output.")
    d_ff: Annotated[int, Meta(ge=1, lt=1_000_000)] = key(2048, "The inner width of the feed-forward networks.")
    heads: Annotated[int, Meta(ge=1, lt=10_000)] = key(8, "The number of attention heads, h.")
    d_k: Width | None = key(None, "The width of a head's queries and keys. If null, it is `d_model / heads`.")
    d_v: Width | None = key(None, "The width of a head's values. If null, it is `d_model / heads`.")
    dropout: Probability = key(0.1, "The dropout on the outputs of sub-layers and on the sums of embeddings.")
    attention_dropout: Probability = key(0.0, "The dropout on the weights of attention.")
    activation_dropout: Probability = key(0.0, "The dropout on the activations of the feed-forward networks.")
    activation: Literal["relu", "swish", "gelu", "gelu_tanh"] = key(
        "relu", "The activation of the feed-forward networks."
    )
    gated: bool = key(False, "Whether a second projection multiplies the activations. With `swish`, that is SwiGLU.")
    norm: Literal["post", "pre"] = key(
        "post", "Whether to normalise after the residual sum, as the paper does, or before the sub-layer."
    )
    norm_kind: Literal["layer", "rms"] = key("layer", "Whether the norms are LayerNorm or RMSNorm, which has no bias.")
    norm_epsilon: Factor = key(1e-5, "The ε that the norms add to the variance.")
    biases: bool = key(True, "Whether the linear maps and the norms inside the stacks have biases.")
    scale_attention: bool = key(True, "Whether the scores of attention are divided by √d_k.")
    scale_embeddings: bool = key(True, "Whether the embeddings are multiplied by √d_model.")
    tied: bool = key(True, "Whether the output projection uses the embedding matrix.")
    output_bias: bool = key(False, "Whether the logits have a bias.")
    max_positions: Annotated[int, Meta(ge=8, lt=100_000)] = key(1024, "The longest sequence that the model takes.")


@dataclass(frozen=True)
class ModelSettings(NetworkSettings, StackSettings):
    def dropouts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in DROPOUTS}


@dataclass(frozen=True)
class TrainingSettings:
    start_from: str | None = key(None, "A model to fine-tune. Its architecture replaces the recipe's.")
    steps: PositiveInt | None = key(100_000, "The number of updates to make. Setting it clears `passes`.")
    passes: Annotated[float, Meta(gt=0, lt=1e9)] | None = key(
        None, "The number of passes (epochs) over the data. Setting it clears `steps`."
    )
    batch_tokens: PositiveInt = key(25_000, "The tokens in an update on each side, on average, whatever the hardware.")
    batching: Literal["length", "random"] = key(
        "length", "Whether a batch takes pairs of similar length, as in the paper, or pairs at random."
    )
    batches_per_update: PositiveInt = key(
        8, "An update sums this many batches, each of its own length, as the paper's eight GPUs may have done."
    )
    weights: str | None = key(
        None, "How often the pairs of each part are sampled, as in `own=10,web=0.5`. A part that is not named has 1."
    )
    language_temperature: Annotated[float, Meta(ge=1)] = key(
        2.0, "A direction is sampled in proportion to its size to the power of 1 / this, which lifts small languages."
    )
    optimizer: Literal["adam", "muon"] = key(
        "adam", "The optimiser. `muon` updates the matrices of the layers with Muon, and everything else with Adam."
    )
    schedule: Literal["inverse_sqrt", "linear"] = key(
        "inverse_sqrt", "How the learning rate falls after the warm-up: as in eq. 3, or linearly to zero."
    )
    learning_rate: PositiveFloat | None = key(
        None, "The peak learning rate. If null, it is that of eq. 3, `(d_model * warmup_steps) ** -0.5`."
    )
    warmup_steps: PositiveInt | None = key(
        4000, "The number of updates over which the rate rises. If null, it is a tenth of the run."
    )
    refits: str | None = key(
        None, "A timed run writes this. `300=1000` means that until update 300, the schedule aimed at 1,000 updates."
    )
    adam_beta1: Probability = key(0.9, "Adam's β₁.")
    adam_beta2: Probability = key(0.98, "Adam's β₂.")
    adam_epsilon: PositiveFloat = key(1e-9, "Adam's ε.")
    muon_momentum: Probability = key(0.95, "Muon's momentum.")
    muon_iterations: Annotated[int, Meta(ge=1, lt=100)] = key(
        5, "The Newton-Schulz iterations in a step of Muon. Fewer are quicker."
    )
    label_smoothing: Probability = key(0.1, "The share of the target that is spread evenly over the vocabulary.")
    weight_decay: Annotated[float, Meta(ge=0)] = key(0.0, "The decoupled weight decay of the matrices, as in AdamW.")
    clip_norm: PositiveFloat | None = key(None, "A gradient with a larger norm is scaled down to this norm.")
    subword_dropout: Probability = key(
        0.0,
        "The probability that a piece is split in two. Under a linear schedule, the last tenth of the run has none.",
    )
    capitals: Probability = key(0.0, "The share of pairs that are put in capitals.")
    title_case: Probability = key(0.0, "The share of pairs in which every word is given a capital.")
    no_final_mark: Probability = key(0.0, "The share of pairs that lose their final punctuation.")
    typos: Probability = key(0.0, "The share of pairs whose source gets a typing error.")
    copied_spans: Probability = key(
        0.0, "The share of pairs that get a number, an address, a placeholder or rare characters to copy."
    )
    sublayer_gain: Gain = key(1.0, "A factor on the initial weights of each sub-layer's last matrix.")
    embedding_gain: Gain = key(1.0, "A factor on the initial embeddings.")
    counted_gain: Annotated[float, Meta(ge=0, lt=100)] = key(
        0.0, "Each initial embedding gains a vector of this length, from counts of its neighbours and its translations."
    )
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = key(
        1, "The seed of the initial weights, the order of the batches and the dropout."
    )
    precision: Literal["auto", "float32", "bfloat16", "float16"] = key(
        "auto", "The type of the matrix products. Weights stay in float32. `auto` takes the fastest that is native."
    )
    micro_batch_tokens: PositiveInt | None = key(
        None, "The most tokens that are in memory at once. If null, it is fitted to the device."
    )
    validate_every: PositiveInt | None = key(
        None, "The number of updates between validations. If null, it is a quarter of the run, from 100 to 5,000."
    )
    validation_pairs: PositiveInt | None = key(
        None, "Validation takes this many evenly spaced pairs of each part. If null, it takes all."
    )
    save_every: PositiveInt | None = key(
        None,
        "The number of updates between checkpoints. One is also saved before each validation and every ten minutes.",
    )
    keep_checkpoints: Annotated[int, Meta(ge=2)] = key(
        2, "How many of the latest checkpoints to keep, besides the best one and those to average."
    )
    average_last: PositiveInt = key(1, "The final model is the mean of this many checkpoints, `save_every` apart.")
    tensorboard: bool = key(False, "Whether to copy the log to `RUN/tensorboard`. It needs the extra `tensorboard`.")


@dataclass(frozen=True)
class DecodingSettings:
    beam: Annotated[int, Meta(ge=1, lt=1000)] = key(4, "The model's default beam size.")
    alpha: Annotated[float, Meta(ge=0, lt=10)] = key(0.6, "The model's default exponent of the length penalty, α.")


@dataclass(frozen=True)
class Recipe:
    data: DataSettings = field(default_factory=DataSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    decoding: DecodingSettings = field(default_factory=DecodingSettings)

    @property
    def data_folder(self) -> Path | None:
        if self.data.folder:
            return Path(self.data.folder).expanduser()
        if self.data.corpus:
            return Path("prepared", self.data.corpus)
        return None

    def flat(self) -> dict[str, Any]:
        """Every value under its full name, such as `model.d_model`."""
        return {f"{section}.{name}": value for section, keys in asdict(self).items() for name, value in keys.items()}

    def conflict(self) -> str | None:
        """A sentence on the first keys that contradict each other, or None if none do."""
        model, training = self.model, self.training
        if model.d_model % model.heads != 0 and not (model.d_k and model.d_v):
            divisors = [heads for heads in range(1, model.d_model + 1) if model.d_model % heads == 0]
            nearest = sorted(sorted(divisors, key=lambda heads: abs(heads - model.heads))[:2])
            return (
                f"model.heads is {model.heads}, which does not divide model.d_model ({model.d_model}). "
                f"Try {' or '.join(map(str, nearest))}, or set model.d_k and model.d_v."
            )
        if model.decoder == "ssru" and model.positions == "relative":
            return "model.positions is relative, which needs self-attention, but model.decoder is ssru. Use sinusoidal."
        if model.positions == "pretrained" and not training.start_from:
            return "model.positions is pretrained, but there is no training.start_from. Use sinusoidal or learned."
        if (training.steps is None) == (training.passes is None):
            return "give the run's length as either training.steps or training.passes."
        try:
            parse_refits(training.refits)
        except ValueError:
            return "training.refits is not as a run wrote it. Set it to null."
        if training.average_last > 1 and training.save_every is None:
            return "training.average_last needs training.save_every, the updates between the checkpoints to average."
        return None


class Refit(NamedTuple):
    """Up to update `until`, a timed run planned to make `steps` updates."""

    until: int
    steps: int


def parse_weights(text: str, max_weight: float = 1e6) -> dict[str, float]:
    """Read text such as `own=10, web=0.5`. Anything else raises `ValueError`."""
    entries = [re.split("[=:]", entry) for entry in text.strip().strip("{}").split(",") if entry.strip()]
    weights = {name.strip(): float(weight) for name, weight in entries}
    if len(weights) < len(entries) or not all(0 <= weight <= max_weight for weight in weights.values()):
        raise ValueError(text)
    return weights


def parse_refits(text: str | None) -> list[Refit]:
    """Read text such as `300=1000, 530=950`, whose updates must rise. Anything else raises `ValueError`."""
    refits = [Refit(int(until), int(steps)) for until, steps in parse_weights(text or "", 1e12).items()]
    if refits != sorted(refits) or any(refit.until >= refit.steps for refit in refits):
        raise ValueError(text)
    return refits
