"""The LED controller's firmware."""
