"""The C runtime from Python: its images, its builds and the machines that run it."""
