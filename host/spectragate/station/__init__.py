"""A station: its folder, measuring loop, operations and journal."""
