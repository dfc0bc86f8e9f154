"""What the command line must know of traces, without the simulators' imports."""

DEFAULT_WAVE_CYCLES = 5000
