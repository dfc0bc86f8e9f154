"""What a token costs, from shapes alone."""
