"""The specified arithmetic in NumPy: the bits that every back end must match."""
