"""Decides which runs an example needs, and gives its verdict."""
