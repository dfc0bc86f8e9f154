"""Benchmarks. Each public module is one, with a docstring and `run(settings)`."""
