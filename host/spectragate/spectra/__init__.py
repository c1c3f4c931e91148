"""The band grid, tables and their files."""
