"""Firefox's models by their languages: Mozilla's registry, the downloads and their cache. Start at `registry.py`."""
