"""Reads what a block holds: prompts, plain code, comments and directives."""
