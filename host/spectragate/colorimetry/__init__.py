"""CIELAB, colour differences and indices, on the CIE data in colour-science."""
