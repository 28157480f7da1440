"""The kinds of document, by extension. Telling a file of lines from one must not wait for their parsers to load."""

from pathlib import Path

_EXTENSIONS = {
    "po": "po pot",
    "xliff": "xlf xliff sdlxliff mqxliff mxliff txlf",
    "srt": "srt",
    "vtt": "vtt",
    "html": "html htm xhtml",
    "markdown": "md markdown",
}
KINDS = tuple(_EXTENSIONS)


def kind_of(name: str | Path) -> str | None:
    """The kind of document that a file's extension stands for, if any."""
    extension = Path(name).suffix[1:].lower()
    return next((kind for kind, extensions in _EXTENSIONS.items() if extension in extensions.split()), None)
