"""Every combination of the lights in a table, by every method."""
