"""Recipes. `settings.py` declares every key with its default, and `reading.py` turns YAML into those settings."""
