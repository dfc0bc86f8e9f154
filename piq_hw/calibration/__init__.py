"""Quantizing a whole model by what it does on text."""
