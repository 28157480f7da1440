"""Writing a model for CTranslate2 or for transformers. `export.py` is the way in."""
