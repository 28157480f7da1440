"""Bringing a catalogue that people have worked on up to date with a new template. No translation is ever lost."""
