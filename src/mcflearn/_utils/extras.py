"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that adds it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. Add it from mcflearn's source folder with: "
            f'pip install ".[{extra}]"'
        ) from error
