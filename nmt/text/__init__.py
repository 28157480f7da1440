"""Text as every command reads it: bytes to lines, normalising, languages and sentences."""
