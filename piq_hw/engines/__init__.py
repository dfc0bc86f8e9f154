"""What a user does with an engine: write it out, verify it and count its area."""
