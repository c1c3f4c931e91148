"""The wiring and the limits of one board: a Raspberry Pi Pico. Numbers are GPIO numbers."""

LEDS = tuple(range(16))  # eight PWM slices of two outputs: all that the RP2040 has
CAMERA_TRIGGER = 16
PART_SENSOR = 17  # a rising edge is a part
ENCODER_A = 18  # A leads B when the belt runs forward
ENCODER_B = 19
OUTPUTS = {"ready": 20, "valid": 21, "pass": 22, "alarm": 26, "gate": 27}

# What the LED head and its supply can bear. No host can raise these.
DUTY_BUDGET = 8.0  # the sum of the duties of one light
LONGEST_ON_US = 1_000_000

HOST_SILENCE_US = 3_000_000  # after this long the host counts as dead
