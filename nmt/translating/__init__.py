"""Translating text with a model. `translator.py` is the way in, and `pipeline.py` lists the steps of a sentence."""
