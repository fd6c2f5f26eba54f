"""Finds examples and reads them into statements with their claims, flags and true lines."""
