"""A board that needs no host: its gateware, its program and its simulation."""
