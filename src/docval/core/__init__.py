"""Plain data and settings, which every other package may import."""
