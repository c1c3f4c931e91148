"""What MicroPython runs at power-on."""

from spectragate_firmware.app import run

run()
