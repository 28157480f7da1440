"""Writing a model for CTranslate2, transformers or Firefox. `engines/exporting.py` is the way in."""
