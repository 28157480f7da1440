"""Measuring a model on the validation set."""

import gc
import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from statistics import fmean

import torch
from torch.nn import functional as F

from nmt.corpus.parts import NamedPart
from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.errors import Message, NmtError
from nmt.model.arrays import load_network
from nmt.recipe.settings import Recipe
from nmt.scoring import default_tokenizer, score
from nmt.scoring.report import Score
from nmt.scoring.tokenizers import reference_language
from nmt.store.models import TrainedModel
from nmt.text.normalizing import normalize
from nmt.training.data.batches import Batch, Pairs, Sentences
from nmt.training.events import Validation
from nmt.training.execution import summarize_error
from nmt.training.learner import Learner
from nmt.training.loss import logits_and_labels
from nmt.training.stopping import Abandoned, DivergenceError, divergence_error
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

_SAMPLES = 3
_LINES_AT_ONCE = 512
_TOKENS_AT_ONCE = 2048
_MAX_EXPONENT = 700  # Above this, `math.exp` overflows.


class ValidationPart:
    """The pairs that are taken from one part of the validation set, as text and as ids."""

    def __init__(self, part: NamedPart, sources: list[str], references: list[str], data: PreparedData, recipe: Recipe):
        count = min(len(part.rows), recipe.training.validation_pairs or len(part.rows))
        rows = [part.rows[index * len(part.rows) // count] for index in range(count)]
        self.label = part.label
        self.direction = part.origin.direction
        self.sources = [sources[row] for row in rows]
        self.references = [references[row] for row in rows]
        self.language_options = data.language_options([part])
        self._language = reference_language(self.references, part.origin.target)
        self._tokenizer = default_tokenizer(self._language)

        direction = Direction(data.vocabulary, default=part.origin.languages)

        def encode(lines: list[str], target: bool) -> Sentences:
            encoded = (direction.encode(normalize(line, target=target), target=target) for line in lines)
            return Sentences.from_lists([ids[: recipe.model.max_positions - 1] for ids in encoded])

        self.pairs = Pairs(encode(self.sources, target=False), encode(self.references, target=True), data.vocabulary)

    @property
    def has_references(self) -> bool:
        return any(line.strip() for line in self.references)

    def score(self, translations: list[str], references: list[str]) -> Score:
        lowercase = self.pairs.vocabulary.lowercase
        return score(translations, references, target=self._language, lowercase=lowercase, tokenize=self._tokenizer)


def validation_parts(data: PreparedData, recipe: Recipe) -> list[ValidationPart]:
    sources, references = data.text("valid")
    return [ValidationPart(part, sources, references, data, recipe) for part in data.parts("valid") if part.rows]


class Validator:
    """Reads the validation set when it is made, so that nothing in that set can end a run late."""

    def __init__(
        self,
        data: PreparedData,
        recipe: Recipe,
        learner: Learner,
        show_activity: Callable[[str], None],
    ) -> None:
        self._learner = learner
        self._show_activity = show_activity
        self._parts = validation_parts(data, recipe)
        self.target_tokens = sum(part.pairs.target_tokens for part in self._parts)

    def validate(self, model: TrainedModel, step: int, beam: int) -> Validation | None:
        """The loss, and the scores of the bare search in float32. There are none after a stop or a failure.

        Only a model that has diverged raises an error. Anything else that goes wrong here leaves the run to go on.
        """
        try:
            with self._learner.stop.interruptible():
                losses = [self._loss(model, self._batches(part), step) for part in self._parts]
                return self._summarize(self._translate(model, beam), losses, step, beam)
        except Abandoned:
            return None
        except DivergenceError:
            raise
        except Exception as error:
            cause = (
                error.problem if isinstance(error, NmtError) else f"{type(error).__name__}: {summarize_error(error)}."
            )
            log.warning(Message(f"The validation after {step:,} updates failed, and is left out. ", cause))
        gc.collect()  # The error's traceback may hold memory that the next update needs.
        return None

    def check_finite(self, model: TrainedModel, step: int) -> None:
        """Raise an error if the model's loss on a single pair is not finite. Too little memory must not cost a save."""
        first = self._parts[0]
        with suppress(MemoryError), hardware.raising_memory_errors():
            self._loss(model, first.pairs.batches(sys.maxsize, num_shards=len(first.sources)), step)

    def _batches(self, part: ValidationPart) -> Iterator[Batch]:
        for batch in part.pairs.batches(min(_TOKENS_AT_ONCE, self._learner.plan.micro_batch_tokens)):
            self._show_activity("validating")
            yield batch

    def _translate(self, model: TrainedModel, beam: int) -> list[list[str]]:
        """The translations of each part."""
        translator = Translator(
            model,
            device=str(self._learner.plan.device),
            precision="float32",
            threads=torch.get_num_threads(),
            workers=1,
            quiet=True,
        )
        translations = []
        for part in self._parts:
            lines: list[str] = []
            for start in range(0, len(part.sources), _LINES_AT_ONCE):
                self._show_activity("validating")
                chunk = part.sources[start : start + _LINES_AT_ONCE]
                lines += translator.translate(chunk, beam=beam, bare=True, quiet=True, **part.language_options)
            translations.append(lines)
        return translations

    @torch.no_grad()
    def _loss(self, model: TrainedModel, batches: Iterable[Batch], step: int) -> float:
        """The summed cross-entropy of the plain network, without smoothing."""
        network = load_network(model, self._learner.plan.device)
        chunk_size = self._learner.plan.loss_chunk_size
        total = 0.0
        for batch in batches:
            batch = batch.to(self._learner.plan.device)
            states = network(batch.source, batch.target)
            for chunk in zip(states.split(chunk_size), batch.labels.split(chunk_size), strict=True):
                total += F.cross_entropy(*logits_and_labels(network.output, *chunk), reduction="sum").item()
        if not math.isfinite(total):
            raise divergence_error(step)
        return total

    def _summarize(self, by_part: list[list[str]], losses: list[float], step: int, beam: int) -> Validation:
        sources = [line for part in self._parts for line in part.sources]
        references = [line for part in self._parts for line in part.references]
        translations = [line for lines in by_part for line in lines]
        is_monotonous = 10 * _count_distinct(translations) < _count_distinct(references)
        if is_monotonous:
            log.warning(
                "The model gives nearly the same output for every input. Early in warm-up that is normal. "
                "If it lasts, lower training.learning_rate or raise training.warmup_steps."
            )
        scores = self._score_directions(by_part)
        loss = sum(losses) / self.target_tokens
        rows = list(zip(sources, translations, references, strict=True))
        return Validation(
            step=step,
            loss=loss,
            perplexity=perplexity(loss),
            bleu=fmean(each.bleu for each in scores),
            chrf=fmean(each.chrf for each in scores),
            beam=beam,
            signature=" ".join(dict.fromkeys(each.signatures["bleu"] for each in scores)),
            samples=rows[:: max(1, len(rows) // _SAMPLES)][:_SAMPLES],
            parts=self._score_parts(by_part, losses) if len(self._parts) > 1 else {},
            is_monotonous=is_monotonous,
        )

    def _score_directions(self, by_part: list[list[str]]) -> list[Score]:
        """A score for each direction, over all of its parts, with the tokenizer of its own target language."""
        scores = []
        for direction in dict.fromkeys(part.direction for part in self._parts if part.has_references):
            indices = [index for index, part in enumerate(self._parts) if part.direction == direction]
            translations = [line for index in indices for line in by_part[index]]
            references = [line for index in indices for line in self._parts[index].references]
            scores.append(self._parts[indices[0]].score(translations, references))
        return scores

    def _score_parts(self, by_part: list[list[str]], losses: list[float]) -> dict[str, dict[str, float]]:
        results = {}
        for part, translations, loss in zip(self._parts, by_part, losses, strict=True):
            if part.has_references:
                scores = part.score(translations, part.references)
                results[part.label] = {
                    "pairs": len(translations),
                    "loss": loss / part.pairs.target_tokens,
                    "bleu": scores.bleu,
                    "chrf": scores.chrf,
                }
        return results


def perplexity(mean_loss: float) -> float:
    return math.exp(min(mean_loss, _MAX_EXPONENT))


def _count_distinct(lines: list[str]) -> int:
    """How many lines differ by more than their length. An output that loops is cut at another place for each source."""
    return 1 + sum(not later.startswith(line) for line, later in pairwise(sorted(lines)))
