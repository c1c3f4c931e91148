"""The simulated booth: pins, photons and the sensor. Everything else runs as it is."""
