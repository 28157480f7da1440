"""How good the model is, on pairs it does not learn from."""

import logging
import math
import sys
from collections.abc import Iterable
from dataclasses import asdict
from itertools import pairwise, takewhile

import torch

from nmt.corpus.parts import NamedPart
from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError, named
from nmt.model.arrays import load_network
from nmt.recipe import Recipe
from nmt.scoring import default_tokenizer, score
from nmt.scoring.report import Score
from nmt.scoring.tokenizers import language_of
from nmt.store.models import TrainedModel
from nmt.text.normalizing import normalize
from nmt.training.data.batches import Batch, Pairs, Sentences
from nmt.training.execution import ExecutionPlan
from nmt.training.loss import FusedLoss
from nmt.training.running.events import Validation
from nmt.training.running.member import diverged
from nmt.training.running.reporting import Reporter
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

_SAMPLES = 3
_LINES_AT_ONCE = 512


class _Set:
    """The pairs that are taken from one part of the validation set."""

    def __init__(self, part: NamedPart, text: tuple[list[str], list[str]], data: PreparedData, recipe: Recipe):
        vocabulary = data.vocabulary
        count = min(len(part.rows), recipe.training.validation_pairs or len(part.rows))
        chosen = [part.rows[index * len(part.rows) // count] for index in range(count)]
        self.label, (self.sources, self.references) = part.label, ([side[i] for i in chosen] for side in text)
        self.language = language_of(self.references, part.origin.target)
        self.tokenize = default_tokenizer(self.language)
        self.languages, direction = data.asking_for([part]), Direction(vocabulary, usual=part.origin.languages)
        sides = (self.sources, False), (self.references, True)
        encoded = ([direction.encode(normalize(line, target=t), target=t) for line in lines] for lines, t in sides)
        source, target = (Sentences.of([ids[: recipe.model.max_positions - 1] for ids in side]) for side in encoded)
        self.pairs = Pairs(source, target, vocabulary)

    def scores(self, translations: list[str], references: list[str]) -> Score:
        lowercase = self.pairs.vocabulary.lowercase
        return score(translations, references, target=self.language, lowercase=lowercase, tokenize=self.tokenize)


class Validator:
    """Reads and checks the pairs at once, so that nothing in them can end a run late."""

    def __init__(self, data: PreparedData, recipe: Recipe, plan: ExecutionPlan, reporter: Reporter) -> None:
        text, self.plan, self.reporter = data.text("valid"), plan, reporter
        self.sets = [_Set(part, text, data, recipe) for part in data.parts("valid") if part.rows]
        if not any(line.strip() for each in self.sets for line in each.references):
            raise NmtError(f"{data.folder} has no validation text. Prepare it with {named('valid')} or more pairs.")
        self.target_tokens = sum(each.pairs.target_tokens for each in self.sets)

    def __call__(self, model: TrainedModel, event: str, step: int, beam: int) -> Validation | None:
        """Score in float32, by the path that `nmt score` takes, and report it. A stop cuts it short, and gives None."""
        with self.reporter.pausing("validating") as status:

            def goes_on(_: object) -> bool:
                self.reporter.tell(status)
                return not self.reporter.member.stop.requested

            tokens = min(2048, self.plan.micro_batch_tokens)
            losses = [self._loss(model, takewhile(goes_on, each.pairs.batches(tokens)), step) for each in self.sets]
            translator = Translator(
                model, device=str(self.plan.device), precision="float32", threads=torch.get_num_threads(), workers=1
            )
            translations: list[list[str]] = [[] for _ in self.sets]
            for each, done in zip(self.sets, translations, strict=True):
                for start in takewhile(goes_on, range(0, len(each.sources), _LINES_AT_ONCE)):
                    lines = each.sources[start : start + _LINES_AT_ONCE]
                    done += translator.translate(lines, beam=beam, bare=True, quiet=True, **each.languages)
                if len(done) < len(each.sources):
                    return None
            result = self._score(translations, step, losses, beam)
            unlogged = {"samples"} if result.parts else {"samples", "parts"}
            self.reporter.log(event, **{name: value for name, value in asdict(result).items() if name not in unlogged})
            self.reporter.tell(result)
        return result

    def check_finite(self, model: TrainedModel, step: int) -> None:
        first = self.sets[0]
        self._loss(model, first.pairs.batches(sys.maxsize, shares=len(first.sources)), step)  # on one pair

    def _score(self, found: list[list[str]], step: int, losses: list[float], beam: int) -> Validation:
        sets = list(zip(self.sets, found, losses, strict=True))
        rows = [row for each, own, _ in sets for row in zip(each.sources, own, each.references, strict=True)]
        _, translations, references = map(list, zip(*rows, strict=True))
        if _distinct(translations) * 10 < _distinct(references):
            log.warning(
                "The model gives nearly the same output for every input. Early in warm-up that is normal. "
                "If it lasts, lower training.learning_rate or raise training.warmup_steps."
            )
        parts = {}
        for each, own, loss in sets if len(sets) > 1 else ():
            if any(map(str.strip, each.references)):
                scores, loss = each.scores(own, each.references), loss / each.pairs.target_tokens
                parts[each.label] = {"pairs": len(own), "loss": loss, "bleu": scores.bleu, "chrf": scores.chrf}
        scores, loss = self.sets[0].scores(translations, references), sum(losses) / self.target_tokens
        samples, perplexity = rows[:: max(1, len(rows) // _SAMPLES)][:_SAMPLES], math.exp(min(loss, 700))
        signature = scores.signatures["bleu"]
        return Validation(step, loss, perplexity, scores.bleu, scores.chrf, beam, signature, samples, parts)

    @torch.no_grad()
    def _loss(self, model: TrainedModel, batches: Iterable[Batch], step: int) -> float:
        network = load_network(model).to(self.plan.device)
        loss, total = FusedLoss(0.0, chunk=self.plan.loss_chunk), 0.0
        for batch in batches:
            batch = batch.to(self.plan.device)
            total += loss(network.output, network(batch.source, batch.target), batch.labels, batch.counted).item()
        if not math.isfinite(total):
            raise diverged(step)
        return total


def _distinct(lines: list[str]) -> int:
    """How many differ by more than their length: one output that loops is cut at another place for each source."""
    return 1 + sum(not later.startswith(line) for line, later in pairwise(sorted(lines)))
