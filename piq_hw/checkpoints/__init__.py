"""Readers of float checkpoints, which give tensors one name and orientation."""
