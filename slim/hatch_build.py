"""Finds the package: beside this folder in a clone, and inside it in a source archive."""

import re
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_HERE = Path(__file__).resolve().parent
_PACKAGE = _HERE / "olid_hf" if (_HERE / "olid_hf").is_dir() else _HERE.parent / "olid_hf"
(__version__,) = re.findall(r'__version__ = "(.+)"', (_PACKAGE / "__init__.py").read_text("utf-8"))


class IncludePackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["force_include"][str(_PACKAGE)] = "olid_hf"
