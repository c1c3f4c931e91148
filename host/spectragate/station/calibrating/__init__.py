"""Calibrating against the white plate and the belt, and noticing what has changed since."""
