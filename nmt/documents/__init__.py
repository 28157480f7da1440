"""Documents that can be translated and written back. `registry.py` lists the formats, and each has a module here."""
