"""Model families: what a configuration means, and which tensors it calls for."""
