"""Ways to choose scales and codes for float weights."""
