"""DeepL's protocol.

The names and docstrings of the routes and of the pydantic models are published in the OpenAPI schema.
"""
