"""What the engine and its host agree on: dimensions, jobs and stream layouts."""
