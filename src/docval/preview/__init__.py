"""Previews of pull requests. Nothing here imports torch, Sphinx or the project under check."""
