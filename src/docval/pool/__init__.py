"""Starts, schedules and limits the workers. Runs in the front end's process."""
