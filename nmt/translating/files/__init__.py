"""Whole files through the pipeline: lines of text and documents. `job.py` is the way in."""
