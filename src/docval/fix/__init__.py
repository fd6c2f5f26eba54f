"""Rewrites stale claims in place: `choice` picks them, `splices` spells them, `edits` writes."""
