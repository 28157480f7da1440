"""HTTP: LibreTranslate's and DeepL's protocols, and a page, over one queue of shared batches."""
