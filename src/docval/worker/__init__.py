"""Runs examples: a clean server forks workers, which report plain observations."""
