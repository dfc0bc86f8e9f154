"""Compiles the native runtime into the wheel. Without a compiler it is built on first use."""

import runpy
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeRuntime(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        compiler = shutil.which("cc")
        if version == "editable" or not compiler:
            return
        root = Path(self.root)
        recipe = runpy.run_path(str(root / "piq_hw/runtime/recipe.py"))
        arguments = recipe["library_arguments"](root / "firmware")
        subprocess.run([compiler, *arguments], cwd=self._scratch.name, check=True)
        library = recipe["LIBRARY"]
        build_data["force_include"][f"{self._scratch.name}/{library}"] = (
            f"piq_hw/_shipped/{library}"
        )
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
