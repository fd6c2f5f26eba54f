"""One module or folder for each check of an example's use of torch."""
