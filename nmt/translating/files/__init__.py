"""Translating whole files, both lines of text and documents. `job.py` is the way in."""
