"""Translating through a middle language, with two models that look like one to the pipeline.

The pipeline sees the first model's source pieces and the second model's target pieces. So its placeholders, tags,
glossaries and memories are those of the user's two languages, and it never handles the text between them.

    profile.py   What the pipeline knows of the two models together.
    middle.py    The first leg, from a source to its middle text.
    runner.py    The second leg, which answers the pipeline's calls of the model.
"""

from nmt.translating.pivoting.profile import pivot_profile
from nmt.translating.pivoting.runner import pivot_runner

__all__ = ["pivot_profile", "pivot_runner"]
