"""The server's models, and how those that are loaded on demand come and go. Start at `pool.py`."""
