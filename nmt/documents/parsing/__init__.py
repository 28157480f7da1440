"""Parsers for XML, XLIFF and PO, which the documents share with the readers of parallel text in `corpus/readers/`."""
