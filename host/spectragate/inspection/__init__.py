"""Jobs, standards, verdicts and trends. Arrays in, arrays out: no devices and no files."""
