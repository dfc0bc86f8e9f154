"""FPGA boards around the accelerator: their gateware, their projects and their host side."""
