"""Bringing a station into service, and proving it: commissioning, checks and verification."""
