"""Counting the compiled runtime's instructions. Estimates need none of this, only its result."""
