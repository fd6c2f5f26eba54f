"""Rewrites stale claims in place: `choice` picks them, `proof` tests them, `edits` writes."""
