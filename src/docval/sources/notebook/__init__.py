"""Reads notebooks: `.ipynb` files, MyST and Quarto pages with cells, and percent scripts."""
