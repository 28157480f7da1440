"""Readers that take sentence pairs out of the files that people have, with one small module for each format.

`read_pairs` is the way in. It has `recognition` choose a reader for each file, and returns a `Part` for each, which
streams that file's pairs from source to target.
"""

from nmt.corpus.readers.aligned import pair_batches
from nmt.corpus.readers.part import Part
from nmt.corpus.readers.python_rows import Rows, input_from_rows
from nmt.corpus.readers.reading import read_pairs
from nmt.corpus.readers.sgml import sgml_segments
from nmt.text.inputs import InputFile

__all__ = ["InputFile", "Part", "Rows", "input_from_rows", "pair_batches", "read_pairs", "sgml_segments"]
