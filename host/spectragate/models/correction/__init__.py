"""Corrections that make one instrument agree with another on one material."""
