"""The HTML of a site: what changed on its pages, and what a preview adds to them."""
