"""How often intervals cover and tests err, by simulation: `python -m tests.calibration`."""
