"""Quantization-aware training. `method` loads PyTorch only once its input is checked."""
