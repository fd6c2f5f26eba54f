"""One module for each format in which results are shown or stored."""
