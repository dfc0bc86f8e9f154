"""From a `.piq` file to GGUF, in the standard types that llama.cpp runs."""
