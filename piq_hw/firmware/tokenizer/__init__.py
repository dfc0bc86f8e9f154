"""A `tokenizer.json` as the tables that the C runtime reads."""

from piq_hw.firmware.tokenizer.tables import tokenizer_tables

__all__ = ["tokenizer_tables"]
