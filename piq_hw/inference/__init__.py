"""Whole models: the forward pass, its back ends, and generating text."""
