"""Many designs of one model, and the best of them for each board."""
