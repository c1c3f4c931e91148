"""The LED controller's firmware."""

VERSION = (0, 1, 0)
