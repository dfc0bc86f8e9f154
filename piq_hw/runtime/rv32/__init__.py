"""The runtime compiled for rv32imafc, and an emulated ESP32-P4 to run it on."""
