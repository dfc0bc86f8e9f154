"""Weight formats: their catalogue and their packing."""
