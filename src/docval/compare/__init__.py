"""Pure comparisons of a documented output with an actual one."""
