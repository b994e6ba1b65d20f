"""`--vary ClassName.field=value`: another value for one of the package's tuned settings."""

import argparse
import ast
import dataclasses
import os
import re
from importlib import import_module
from pathlib import Path

import rover_agent

# Measurements run in processes of their own, which inherit the changes through this variable.
_VARIABLE = "ROVER_BENCHMARK_VARY"
_CHANGE = re.compile(r"(\w+)\.(\w+)=(.+)")


def _settings_called(class_name: str) -> object:
    """The one instance that the class's module holds."""
    package = Path(rover_agent.__file__).parent
    for file in package.rglob("*.py"):
        if f"\nclass {class_name}:" in file.read_text("utf-8"):
            module = import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))
            for value in vars(module).values():
                if type(value).__name__ == class_name and dataclasses.is_dataclass(value):
                    return value
    raise argparse.ArgumentTypeError(f"there are no settings called {class_name}")


def _apply(change: str) -> None:
    if not (parts := _CHANGE.fullmatch(change)):
        raise argparse.ArgumentTypeError(f"write ClassName.field=value, not {change}")
    class_name, field, value = parts.groups()
    fields = vars(_settings_called(class_name))
    if field not in fields:
        raise argparse.ArgumentTypeError(f"{class_name} has {', '.join(fields)}, and no {field}")
    fields[field] = ast.literal_eval(value)  # in place, since the object is frozen


def vary(change: str) -> str:
    """Make the change here, and in every process that is started from now on."""
    _apply(change)
    os.environ[_VARIABLE] = f"{os.environ.get(_VARIABLE, '')}\n{change}"
    return change


def apply_inherited() -> None:
    for change in filter(None, os.environ.get(_VARIABLE, "").splitlines()):
        _apply(change)
