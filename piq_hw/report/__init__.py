"""An exploration, or one simulation, as a web page, a table or JSON."""
