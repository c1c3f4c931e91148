"""A station as a Sparkplug B 3.0 edge node."""
