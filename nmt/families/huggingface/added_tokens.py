"""Reading and writing the tokens that a tokenizer of transformers has besides its SentencePiece model."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from nmt.errors import NmtError
from nmt.families.base import Json
from nmt.families.huggingface.files import ADDED_TOKENS, SPECIAL_TOKENS, TOKENIZER, TOKENIZER_CONFIG, read_json
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.added import AddedToken
from nmt.vocabulary.imported import ImportedVocabulary

NumberedTokens = dict[int, AddedToken]

# No fine-tuner added these. They come with the family, or fill the rows between the tokens of an export.
_BUILT_IN = re.compile(r"</?s>|<pad>|<unk>|<mask>|<extra_id_\d+>|<unused \d+>")
_SWITCHES = ("special", "normalized", "lstrip", "rstrip", "single_word")
_HEAD_BYTES = 1 << 20


def read_numbered_tokens(folder: Path) -> NumberedTokens:
    """Every token to which one of the tokenizer's files gives an id, in the order of those ids.

    Each version of transformers writes other files. Where they disagree, the newest kind of file holds.
    """
    tokens: NumberedTokens = {}
    contents = set()
    for name in (TOKENIZER, TOKENIZER_CONFIG, ADDED_TOKENS):
        try:
            for entry in _entries(folder, name):
                number, content = int(entry["id"]), entry["content"]
                if number < 0 or not isinstance(content, str):
                    raise ValueError(content)
                if number not in tokens and content not in contents:
                    switches = {"normalized": not entry.get("special")} | entry
                    tokens[number] = AddedToken(content, None, *(bool(switches.get(key)) for key in _SWITCHES))
                    contents.add(content)
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            problem = f"{folder / name} is damaged: its added tokens cannot be read."
            raise NmtError(problem, "Copy or download it again.") from error
    return dict(sorted(tokens.items()))


def read_special_tokens(folder: Path) -> list[str]:
    """The special tokens that the tokenizer's settings list, without ids."""
    settings = read_json(folder / SPECIAL_TOKENS)
    settings |= {key: value for key, value in read_json(folder / TOKENIZER_CONFIG).items() if value}
    tokens = settings.get("additional_special_tokens") or settings.get("extra_special_tokens") or []
    return [token["content"] if isinstance(token, dict) else token for token in tokens]


def with_added_tokens(vocabulary: Vocabulary, folder: Path, rows: int) -> Vocabulary:
    """The vocabulary, with the tokens that a fine-tuner added. The embedding matrix has this many `rows`."""
    assert isinstance(vocabulary, ImportedVocabulary)
    numbered = read_numbered_tokens(folder)
    count = vocabulary.piece_count
    first_after_pieces = next((number for number in numbered if number >= count), count)
    if first_after_pieces != count and (folder / TOKENIZER).is_file():  # That file leaves no id unused.
        raise ValueError(f"its {TOKENIZER} has {first_after_pieces:,} pieces and its SentencePiece model {count:,}")

    added = []
    for number, token in numbered.items():
        if _BUILT_IN.fullmatch(token.content) or (token.special and number >= rows):
            continue  # A special token without a row is never in a text that the model could translate.
        if number >= rows:
            raise ValueError(f"its tokenizer adds {token.content!r} as id {number}, but its weights have {rows:,} rows")
        is_free = number >= count + len(vocabulary.tags)
        if vocabulary.id_of(token.content) != (None if is_free else number):
            raise ValueError(f"its tokenizer gives {token.content!r} the id {number}, which its pieces do not bear out")
        if token.content not in vocabulary.tags:
            added.append(token._replace(row=number - count if is_free else None))
    return vocabulary.with_added(added, rows) if added else vocabulary


def added_tokens_config(vocabulary: ImportedVocabulary) -> Json:
    """The keys of `tokenizer_config.json` that give the tags and the added tokens, if there are any.

    A fast tokenizer numbers them consecutively, whatever it is told, so the unused rows between them are listed too.
    """
    entries: dict[int, Json] = {}
    for token in vocabulary.added:
        number = vocabulary.id_of(token.content)
        assert number is not None
        entries[number] = {key: getattr(token, key) for key in ("content", *_SWITCHES)}
    end = max(vocabulary.piece_count + len(vocabulary.tags), max(entries, default=0))
    numbers = range(vocabulary.piece_count, end)
    for number, piece in zip(numbers, vocabulary.target_pieces(numbers), strict=True):
        entries.setdefault(number, {"content": piece, "special": True})
    if not entries:
        return {}
    special = [*vocabulary.tags, *(token.content for token in vocabulary.added if token.special)]
    return {"added_tokens_decoder": dict(sorted(entries.items())), "additional_special_tokens": special}


def _entries(folder: Path, name: str) -> list[Json]:
    """The tokens of one file, each in the form that `tokenizer.json` gives them."""
    if name == TOKENIZER:
        return _entries_of_tokenizer(folder / name) if (folder / name).is_file() else []
    content = read_json(folder / name)
    if name == TOKENIZER_CONFIG:
        return [entry | {"id": number} for number, entry in (content.get("added_tokens_decoder") or {}).items()]
    special = set(read_special_tokens(folder)) if content else set()
    return [{"id": number, "content": token, "special": token in special} for token, number in content.items()]


def _entries_of_tokenizer(path: Path) -> Any:
    """NLLB's file takes 17 MB, but the tokens usually stand at its top."""
    with path.open("rb") as file:
        _, _, rest = file.read(_HEAD_BYTES).decode(errors="replace").partition('"added_tokens":')
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(rest.lstrip())[0]
    return read_json(path).get("added_tokens") or []
