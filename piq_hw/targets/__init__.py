"""Boards, each described by one TOML file."""
