"""From raw frames to responses, spectra and maps."""
