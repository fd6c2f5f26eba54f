"""Spells a mended claim in the text of its file."""
