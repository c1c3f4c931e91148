"""The wire protocol, one source for CPython and MicroPython."""
