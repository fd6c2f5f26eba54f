"""Keeps copies of the calls that checks repeat after the example."""
