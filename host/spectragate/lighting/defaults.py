"""What lights are made for unless told otherwise; a new station allows all of it."""

DUTY_BUDGET = 4.0  # the sum of a light's duties
LONGEST_EXPOSURE_US = 50_000
WHITE_LEVEL = 0.75  # the share of full scale at which the white plate is exposed
