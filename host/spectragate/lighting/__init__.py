"""Fitting and designing LED mixtures."""
