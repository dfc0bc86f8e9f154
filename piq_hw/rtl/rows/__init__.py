"""The datapaths that need no LUT RAM for sums: they take a set of rows from end to end."""
