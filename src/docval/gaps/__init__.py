"""Decides, from plain facts, whether a statement lacks something or is at fault."""
