"""Experiments that anyone can run again. Each module here is one, named after it."""
