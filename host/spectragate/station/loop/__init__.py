"""The measuring loop, and one part's way through it. Start at `line`."""
