"""The simulated Pico's own process. It runs on MicroPython and on CPython, and imports neither
spectragate nor anything else that only one of them has."""
