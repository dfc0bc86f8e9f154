"""The folders that `piq-hw firmware` writes. The C that they hold lies in `firmware/`."""
