"""Measured figures in the user's cache folder: one small file for each, which appears whole."""

import json
from typing import Any

from piq_hw.files import cache_folder, replacing


class Store:
    def __init__(self) -> None:
        self._folder = cache_folder() / "measured"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._known: dict[str, dict[str, Any]] = {}

    def get(self, key: str) -> dict[str, Any] | None:
        """A damaged file counts as missing, so that its job runs again."""
        if key not in self._known:
            try:
                self._known[key] = json.loads((self._folder / f"{key}.json").read_bytes())
            except (FileNotFoundError, ValueError):
                return None
        return self._known[key]

    def put(self, key: str, figures: dict[str, Any]) -> None:
        with replacing(self._folder / f"{key}.json") as partial:
            partial.write_text(json.dumps(figures), encoding="utf-8")
