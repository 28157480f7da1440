"""The model card that goes with an export to Hugging Face."""

from pathlib import Path

import yaml

from nmt import __version__
from nmt.families import get_family
from nmt.store import runs
from nmt.store.models import TrainedModel
from nmt.text.languages import base_language
from nmt.vocabulary.direction import Direction

_USE = """## Use

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

name = "."  # this folder, or its name on the hub
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
batch = tokenizer(["One sentence for each item."], return_tensors="pt", padding=True)
print(tokenizer.batch_decode(model.generate(**batch), skip_special_tokens=True))
```"""


def model_card(model: TrainedModel) -> str:
    """Markdown: what the model is and how to use it, with the scores and the recipe if it comes from a run."""
    config, metadata = model.config, model.metadata
    languages = [tag for tag in (metadata.source_language, metadata.target_language) if tag]
    header = {
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "tags": ["translation", get_family(config.family).model_type],
    }
    if languages:
        header["language"] = [base_language(tag) for tag in languages]
    if metadata.licence:
        header["license"] = metadata.licence
    sections = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# Translation from {' to '.join(languages)}" if len(languages) == 2 else "# Translation model",
        f"A Transformer of {config.parameters:,} parameters: {config.encoder_layers} encoder and "
        f"{config.decoder_layers} decoder layers, d_model {config.d_model}, d_ff {config.d_ff}, {config.heads} heads, "
        f"and a vocabulary of {config.vocab_size:,} pieces. Exported by nmt {__version__}.",
        _USE + _languages_note(model),
    ]
    if model.folder:
        run = model.folder.parent.parent if model.folder.parent.name == runs.CHECKPOINTS else model.folder
        sections += _scores(run, model.folder)
        if (recipe := run / runs.RECIPE).is_file():
            sections += ["## Recipe", f"```yaml\n{recipe.read_text('utf-8', 'replace').strip()}\n```"]
    return "\n\n".join(sections) + "\n"


def _languages_note(model: TrainedModel) -> str:
    vocabulary = model.vocabulary
    if vocabulary.tags_target:
        return "\n\nSet the tokenizer's `src_lang`, and give `generate` the target's tag as `forced_bos_token_id`."
    if not vocabulary.targets:
        return ""
    direction = Direction(vocabulary, default=model.metadata.languages)
    any_pair = vocabulary.pairs[0] if vocabulary.pairs else (None, vocabulary.targets[0])
    language_tokens = direction.language_tokens() if direction.target else vocabulary.language_tokens(*any_pair)
    prompt = "".join(vocabulary.source_pieces(language_tokens.source_prefix)).replace("▁", " ").strip()
    return f"\n\nStart each sentence with the prompt or tag for its languages, such as `{prompt}`, and a space."


def _scores(run: Path, folder: Path) -> list[str]:
    """Only those of the very weights that are exported: the final model's, or a checkpoint's own validation."""
    events = runs.read_log(run)
    if folder == run:
        own = [event for event in events if event["event"] == "final"]
    else:
        valid = [event for event in events if event["event"] == "valid"]
        own = [event for event in valid if runs.checkpoint_folder(run, event["step"]) == folder]
    if not own:
        return []
    scores = map(own[-1].get, ("bleu", "chrf", "perplexity"))
    row = " | ".join(f"{score:.2f}" if isinstance(score, int | float) else "not measured" for score in scores)
    return [
        "## Scores",
        "On validation data, as measured by nmt during training. The search in transformers differs a little.",
        f"| Updates | BLEU | chrF | Perplexity |\n|---|---|---|---|\n| {own[-1]['step']:,} | {row} |",
    ]
