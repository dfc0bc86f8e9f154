"""The dequant-MAC engine, in Amaranth."""
