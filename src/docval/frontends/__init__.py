"""The command, the pytest plugin and the Sphinx extension."""
