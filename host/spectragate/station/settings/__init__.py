"""station.toml: its tables, reading it, and writing a new one."""
