"""The model card that goes with an export to Hugging Face."""

from pathlib import Path
from typing import Any

import yaml

from nmt import __version__
from nmt.errors import NmtError
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.text.languages import base_language
from nmt.vocabulary.direction import Direction

_USAGE = """## Use

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

name = "."  # this folder, or its name on the hub
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
batch = tokenizer(["One sentence for each item."], return_tensors="pt", padding=True)
print(tokenizer.batch_decode(model.generate(**batch), skip_special_tokens=True))
```"""


def model_card(model: TrainedModel, model_type: str) -> str:
    """Markdown that says what the model is and how to use it, with its scores and recipe if it comes from a run."""
    languages = [tag for tag in (model.metadata.source_language, model.metadata.target_language) if tag]
    paragraphs = [
        _front_matter(model, model_type, languages),
        f"# Translation from {' to '.join(languages)}" if len(languages) == 2 else "# Translation model",
        _architecture(model.config),
        _USAGE,
        *_language_instructions(model),
    ]
    if model.folder:
        is_checkpoint = model.folder.parent.name == runs.CHECKPOINTS
        run = model.folder.parent.parent if is_checkpoint else model.folder
        paragraphs += _scores_section(run, model.folder)
        paragraphs += _recipe_section(run)
    return "\n\n".join(paragraphs) + "\n"


def _front_matter(model: TrainedModel, model_type: str, languages: list[str]) -> str:
    """The YAML block from which the hub reads a model's metadata."""
    fields = {
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "tags": ["translation", model_type],
    }
    if languages:
        fields["language"] = [base_language(tag) for tag in languages]
    if model.metadata.licence:
        fields["license"] = model.metadata.licence
    return f"---\n{yaml.safe_dump(fields)}---"


def _architecture(config: ModelConfig) -> str:
    return (
        f"A Transformer of {config.parameters:,} parameters: {config.encoder_layers} encoder and "
        f"{config.decoder_layers} decoder layers, d_model {config.d_model}, d_ff {config.d_ff}, {config.heads} heads, "
        f"and a vocabulary of {config.vocab_size:,} pieces. Exported by nmt {__version__}."
    )


def _language_instructions(model: TrainedModel) -> list[str]:
    """A paragraph on how to choose the languages, or none if the model has no language tags."""
    vocabulary = model.vocabulary
    if vocabulary.tags_target:
        return ["Set the tokenizer's `src_lang`, and give `generate` the target's tag as `forced_bos_token_id`."]
    if not vocabulary.targets:
        return []
    direction = Direction(vocabulary, default=model.metadata.languages)
    if direction.target:
        example = direction.language_tokens()
    elif vocabulary.pairs:
        example = vocabulary.language_tokens(*vocabulary.pairs[0])
    else:
        example = vocabulary.language_tokens(None, vocabulary.targets[0])
    prompt = "".join(vocabulary.source_pieces(example.source_prefix)).replace("▁", " ").strip()
    return [f"Start each sentence with the prompt or tag for its languages, such as `{prompt}`, and a space."]


def _scores_section(run: Path, model_folder: Path) -> list[str]:
    """The paragraphs with the model's validation scores, or none if the run's log has no scores for it."""
    validation = _logged_validation(run, model_folder)
    if validation is None:
        return []
    scores = " | ".join(_format_score(validation.get(name)) for name in ("bleu", "chrf", "perplexity"))
    return [
        "## Scores",
        "On validation data, as measured by nmt during training. The search in transformers differs a little.",
        f"| Updates | BLEU | chrF | Perplexity |\n|---|---|---|---|\n| {validation['step']:,} | {scores} |",
    ]


def _logged_validation(run: Path, model_folder: Path) -> dict[str, Any] | None:
    """The latest validation of the very weights that are exported, which are the final model's or a checkpoint's."""
    for entry in reversed(runs.read_log(run)):
        if entry["event"] == "final" and model_folder == run:
            return entry
        if entry["event"] == "valid" and model_folder == runs.checkpoint_folder(run, entry["step"]):
            return entry
    return None


def _format_score(score: object) -> str:
    return f"{score:.2f}" if isinstance(score, int | float) else "not measured"


def _recipe_section(run: Path) -> list[str]:
    """The paragraphs with the recipe that the run was trained under, or none if that is not known."""
    from nmt.recipe.reading import dump_recipe  # This loads yaml, which a model without a run can do without.

    try:
        recipe = dump_recipe(runs.read_recipe(run))
    except NmtError:
        return []
    changes = [change.as_sentence() for change in runs.read_changes(run)]
    return ["## Recipe", f"```yaml\n{recipe}```", *changes]
