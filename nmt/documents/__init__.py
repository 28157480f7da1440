"""Documents that can be translated and written back.

A format is one module or package here, with a function `rewrite(document) -> str`, and one entry in `registry.py`. The
function cuts `document.text` into inlines, hands them to `document.translate`, and joins what it gets back. `prose.py`
is the shortest example.
"""
