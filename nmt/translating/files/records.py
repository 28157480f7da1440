"""What is written for a line: its text, its scores, its n-best list or its JSON."""

from nmt.system.records import to_json
from nmt.translating.translation import Translation
from nmt.vocabulary import Vocabulary


def record(found: list[Translation], number: int, layout: str, vocabulary: Vocabulary) -> str:
    """`layout` is `text`, `score`, `n-best` or `jsonl`."""
    if layout == "text":
        return found[0].text
    if layout == "score":
        return "\t".join(f"{one.score:.4f}" for one in found)
    if layout == "n-best":
        return "\n".join(f"{number}\t{one.score:.4f}\t{one.text}" for one in found)
    translations = [
        {
            "text": one.text,
            "score": round(one.score, 6),
            "pieces": vocabulary.target_pieces(one.target_ids),
            "log_probs": [round(value, 6) for value in one.log_probs],
            "finished": one.finished,
            "confidence": round(one.confidence, 4),
            "problems": one.problems,
            "from_memory": one.from_memory,
        }
        | ({} if one.alignment is None else {"alignment": one.alignment})
        for one in found
    ]
    return to_json({"line": number, "translations": translations})
