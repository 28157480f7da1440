"""Text with inline markup: its one type, and the syntax of everything that must not be translated."""
