"""Every recipe key, with its type, range and meaning. The defaults are the paper's base model."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

AUGMENTATIONS = "capitals", "title_case", "no_final_mark", "typos", "copied_spans"
GAINS = "sublayer_gain", "embedding_gain"


def key(
    default: Any, meaning: str, *, least: float | None = None, above: float | None = None, below: float | None = None
) -> Any:
    return field(default=default, metadata={"meaning": meaning, "least": least, "above": above, "below": below})


def read_weights(text: str, most: float = 1e6) -> dict[str, float]:
    """From `own=10, web=0.5`. Anything else raises `ValueError`."""
    entries = [re.split("[=:]", entry) for entry in text.strip().strip("{}").split(",") if entry.strip()]
    weights = {name.strip(): float(weight) for name, weight in entries}
    if len(weights) < len(entries) or not all(0 <= weight <= most for weight in weights.values()):
        raise ValueError(text)
    return weights


def read_refits(text: str | None) -> list[tuple[int, int]]:
    """From `300=1000, 530=950`: updates in order, each with a length beyond it. Anything else raises `ValueError`."""
    refits = [(int(step), int(steps)) for step, steps in read_weights(text or "", 1e12).items()]
    if refits != sorted(refits) or any(step >= steps for step, steps in refits):
        raise ValueError(text)
    return refits


@dataclass(frozen=True)
class DataSettings:
    corpus: str | None = key(None, "The named corpus that `nmt prepare RECIPE` prepares.")
    folder: str | None = key(None, "Where the prepared data lies. Null: `prepared/<corpus>`.")
    vocab_size: int | None = key(None, "Pieces that `prepare` learns. Training uses the data's own size.", least=1)
    lowercase: bool = key(False, "Have `prepare` lowercase both languages.")
    max_length: int = key(256, "`prepare` drops pairs with more pieces on a side.", least=1)
    max_ratio: float | None = key(None, "`prepare` drops pairs with a larger length ratio. Null: its default.", least=1)


@dataclass(frozen=True)
class ModelSettings:
    layers: int = key(6, "Layers in each stack, N.", least=1, below=1000)
    decoder_layers: int | None = key(
        None, "Layers in the decoder, where that differs. Null: `layers`.", least=1, below=1000
    )
    d_model: int = key(512, "Width of every layer's input and output.", least=1, below=100_000)
    d_ff: int = key(2048, "Inner width of the feed-forward networks.", least=1, below=1_000_000)
    heads: int = key(8, "Attention heads, h.", least=1, below=10_000)
    d_k: int | None = key(None, "Width of a head's queries and keys. Null: `d_model / heads`.", least=1, below=100_000)
    d_v: int | None = key(None, "Width of a head's values. Null: `d_model / heads`.", least=1, below=100_000)
    dropout: float = key(0.1, "Dropout on sub-layer outputs and on embedding sums.", least=0, below=1)
    norm: Literal["post", "pre"] = key("post", "Normalise after the residual sum, as the paper does, or before.")
    positions: Literal["sinusoidal", "learned"] = key("sinusoidal", "How positions are encoded.")
    max_positions: int = key(1024, "The longest sequence that the model takes.", least=8, below=100_000)


@dataclass(frozen=True)
class TrainingSettings:
    start_from: str | None = key(None, "A model to fine-tune (`nmt train --from`). Its shape replaces the recipe's.")
    steps: int | None = key(100_000, "Updates to make. Setting it clears `passes`.", least=1)
    passes: float | None = key(None, "Passes over the data to make. Setting it clears `steps`.", above=0, below=1e9)
    batch_tokens: int = key(25_000, "Tokens per update on each side, on average, whatever the hardware.", least=1)
    batching: Literal["length", "random"] = key(
        "length", "An update takes pairs of similar length, as in the paper, or pairs at random."
    )
    weights: str | None = key(None, "How often each part's pairs are drawn, as in `own=10,web=0.5`. Others have 1.")
    language_temperature: float = key(
        2.0, "A direction's share goes by this root of its size, which lifts small languages.", least=1
    )
    optimizer: Literal["adam", "muon"] = key(
        "adam", "`muon` updates the layers' matrices with Muon, the rest with Adam."
    )
    schedule: Literal["inverse_sqrt", "linear"] = key(
        "inverse_sqrt", "The rate's fall after warm-up: eq. 3, or to zero."
    )
    learning_rate: float | None = key(
        None, "The peak rate. Null: eq. 3's, `(d_model * warmup_steps) ** -0.5`.", above=0
    )
    warmup_steps: int | None = key(4000, "Updates over which the rate rises. Null: a tenth of the run.", least=1)
    refits: str | None = key(None, "Written by a timed run: `300=1000` says that up to update 300, `steps` was 1,000.")
    adam_beta1: float = key(0.9, "Adam's β₁.", least=0, below=1)
    adam_beta2: float = key(0.98, "Adam's β₂.", least=0, below=1)
    adam_epsilon: float = key(1e-9, "Adam's ε.", above=0)
    muon_momentum: float = key(0.95, "Muon's momentum.", least=0, below=1)
    muon_iterations: int = key(5, "Newton-Schulz iterations in a step of Muon. Fewer are quicker.", least=1, below=100)
    label_smoothing: float = key(0.1, "The share of the target spread evenly over the vocabulary.", least=0, below=1)
    weight_decay: float = key(0.0, "Decoupled decay of the matrices, as in AdamW.", least=0)
    clip_norm: float | None = key(None, "Scale down a gradient whose norm is larger.", above=0)
    subword_dropout: float = key(
        0.0, "The chance that a piece is split in two. It stops for the last tenth of a linear run.", least=0, below=1
    )
    capitals: float = key(0.0, "The share of pairs that are put in capitals.", least=0, below=1)
    title_case: float = key(0.0, "The share in which every word starts with a capital.", least=0, below=1)
    no_final_mark: float = key(0.0, "The share that lose their final punctuation.", least=0, below=1)
    typos: float = key(0.0, "The share whose source gets a typing error.", least=0, below=1)
    copied_spans: float = key(
        0.0, "The share that get a number, address, placeholder or rare characters to copy.", least=0, below=1
    )
    sublayer_gain: float = key(1.0, "Scales the first weights of each sub-layer's last matrix.", above=0, below=100)
    embedding_gain: float = key(1.0, "Scales the first embeddings.", above=0, below=100)
    seed: int = key(1, "Decides the first weights, the batch order and the dropout.", least=0, below=2**32)
    precision: Literal["auto", "float32", "bfloat16", "float16"] = key(
        "auto", "The type of the products; weights stay float32. `auto`: the fastest that is native."
    )
    micro_batch_tokens: int | None = key(None, "Most tokens in memory at once. Null: fitted to the device.", least=1)
    validate_every: int | None = key(
        None, "Updates between validations. Null: a quarter of the run, from 100 to 5,000.", least=1
    )
    validation_pairs: int | None = key(
        None, "Validate on this many evenly spaced pairs of each part. Null: on all.", least=1
    )
    save_every: int | None = key(
        None,
        "Updates between checkpoints. Each validation saves one too, and so does every tenth minute.",
        least=1,
    )
    keep_checkpoints: int = key(2, "The latest checkpoints to keep, besides the best and those to average.", least=2)
    average_last: int = key(1, "The final model is the mean of this many checkpoints, `save_every` apart.", least=1)
    tensorboard: bool = key(False, "Copy the log to `RUN/tensorboard` (extra `tensorboard`).")

    def idle_keys(self) -> dict[str, str]:
        """Those that have no effect, each with the reason."""
        idle = dict.fromkeys(GAINS, "the weights come from another model") if self.start_from else {}
        if self.optimizer != "muon":
            idle |= dict.fromkeys(("muon_momentum", "muon_iterations"), "training.optimizer is not muon")
        return idle


@dataclass(frozen=True)
class DecodingSettings:
    beam: int = key(4, "The model's default beam size.", least=1, below=1000)
    alpha: float = key(0.6, "The model's default length penalty.", least=0, below=10)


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
        return Path("prepared", self.data.corpus) if self.data.corpus else None

    def flat(self) -> dict[str, Any]:
        """Every value under its full name, such as `model.d_model`."""
        return {f"{section}.{name}": value for section, keys in asdict(self).items() for name, value in keys.items()}

    def conflict(self) -> str | None:
        """What is wrong between keys, if anything."""
        model, training = self.model, self.training
        if model.d_model % model.heads and not (model.d_k and model.d_v):
            divisors = [heads for heads in range(1, model.d_model + 1) if model.d_model % heads == 0]
            nearest = sorted(sorted(divisors, key=lambda heads: abs(heads - model.heads))[:2])
            return (
                f"model.heads is {model.heads}, which does not divide model.d_model ({model.d_model}). "
                f"Try {' or '.join(map(str, nearest))}, or set model.d_k and model.d_v."
            )
        if (training.steps is None) == (training.passes is None):
            return "give the run's length as either training.steps or training.passes."
        try:
            read_refits(training.refits)
        except ValueError:
            return "training.refits is not as a run wrote it. Set it to null."
        if training.average_last > 1 and training.save_every is None:
            return "training.average_last needs training.save_every, the updates between the checkpoints to average."
        return None
