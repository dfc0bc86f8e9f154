"""Running the generated Verilog against the reference."""
