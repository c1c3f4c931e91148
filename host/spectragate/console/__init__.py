"""The web page of a running station, its metrics and its health."""
