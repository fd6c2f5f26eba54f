"""What crosses the boundary between a front end and its workers."""
