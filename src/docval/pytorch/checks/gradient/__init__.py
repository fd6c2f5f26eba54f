"""Holds the derivatives that an example defines against finite differences."""
