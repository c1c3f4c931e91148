"""The host's side of the LED controller."""
