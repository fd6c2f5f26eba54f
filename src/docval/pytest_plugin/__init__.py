"""`pytest --docval`."""
