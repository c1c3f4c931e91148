"""The camera and the LED controller."""
