"""A `tokenizer.json` as the tables that the C runtime reads."""

from piq_hw.inference.c_tokenizer.tables import tokenizer_tables

__all__ = ["tokenizer_tables"]
