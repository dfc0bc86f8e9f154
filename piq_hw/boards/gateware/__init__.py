"""What a small board adds to the accelerator: a loader on the UART, and its memories."""
