"""GGUF checkpoints, and the conventions of llama.cpp that reading and exporting share."""
