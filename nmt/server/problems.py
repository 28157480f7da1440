"""The pipeline's problems as a client gets them: for a sentence of a text, and for a whole file."""

from typing import Any

from nmt.server.detection import rank_languages
from nmt.text.languages import language_name
from nmt.translating.problems import PROBLEMS, ProblemReport, sort_problems


def describe_sentence(
    source: str, translation: str, words: tuple[int, int], problems: list[str], source_language: str
) -> dict[str, Any]:
    """`words` says which words of the whole translation belong to the sentence."""
    is_foreign = "language" in problems and translation.split() == source.split()
    language = _other_language(source, source_language) if is_foreign else None
    if language:
        return describe_foreign_text(source, words, language)
    listed = "; ".join(PROBLEMS[problem].description for problem in problems)
    message = f"To review: {listed}."
    return _description(problems, message, source, translation, words, language=None)


def describe_foreign_text(text: str, words: tuple[int, int], language: str) -> dict[str, Any]:
    """The problem of a text that was copied, because it is in `language`."""
    name = language_name(language)
    message = f"This seems to be in {name}, so it was left as it is."
    return _description(["language"], message, text, text, words, {"code": language, "name": name})


def describe_report(report: ProblemReport) -> list[dict[str, Any]]:
    """How many segments of a file have each problem, and on which lines the first of them begin."""
    return [
        {
            "kind": problem,
            "description": PROBLEMS[problem].description,
            "count": report.counts[problem],
            "lines": report.first_lines(problem),
        }
        for problem in sort_problems(report.counts)
    ]


def _other_language(text: str, source_language: str) -> str | None:
    ranking = rank_languages(text, sources=(), targets=())
    return next((found.language for found in ranking if found.language != source_language), None)


def _description(
    kinds: list[str], message: str, source: str, translation: str, words: tuple[int, int], language: object
) -> dict[str, Any]:
    return {
        "kinds": kinds,
        "message": message,
        "source": source,
        "translation": translation,
        "words": words,
        "language": language,
    }
