"""Settings for code that runs without Django, read from `CLEANROOM_*` variables."""

import dataclasses
import math
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_UNITS = {"": 1, "kib": KIB, "mib": MIB, "gib": GIB, "tib": 1 << 40}
_SWITCHES = {"1": True, "true": True, "yes": True, "on": True}
_SWITCHES |= {"0": False, "false": False, "no": False, "off": False}


class BadSetting(ValueError):
    """An environment variable holds a value that cannot be used."""


def data_dir() -> Path:
    """The folder for the database, stored files and suites: `data/` in a checkout."""
    if chosen := os.environ.get("CLEANROOM_DATA_DIR"):
        return Path(chosen).expanduser().resolve()
    checkout = Path(__file__).resolve().parent.parent
    if (checkout / "manage.py").is_file():
        return checkout / "data"
    shared = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(shared) / "cleanroom-leaderboard"


def remembered(name: str, first_value: str) -> str:
    """The text of a file in the data folder, written on first use. Processes that race agree on one."""
    path = data_dir() / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(first_value)
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def variable_name(field: str, prefix: str = "") -> str:
    return f"CLEANROOM_{prefix}{field}".upper()


def from_environment(settings: type[Settings], prefix: str = "") -> Settings:
    """Build a dataclass, taking each field from `CLEANROOM_<PREFIX><FIELD>` where that is set.

    A field's default gives its type. Whole numbers may end in KiB, MiB, GiB or TiB, and a tuple
    is a list with commas.
    """
    values = {}
    for field in dataclasses.fields(settings):
        name = variable_name(field.name, prefix)
        if text := os.environ.get(name, "").strip():
            values[field.name] = _parse(name, text, field.default)
    return settings(**values)


def format_bytes(count: int) -> str:
    for unit, size in (("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if count >= size:
            return f"{count / size:.1f}".removesuffix(".0") + f" {unit}"
    return f"{count} bytes"


def _parse(name: str, text: str, default: Any) -> Any:
    if isinstance(default, bool):
        if text.lower() not in _SWITCHES:
            raise BadSetting(f"{name} must be true or false, not {text!r}.")
        return _SWITCHES[text.lower()]
    if isinstance(default, int):
        match = re.fullmatch(r"([0-9]+)\s*([kmgt]ib)?", text.lower())
        if not match:
            raise BadSetting(f"{name} must be a whole number, such as 500 or 2GiB, not {text!r}.")
        return int(match[1]) * _UNITS[match[2] or ""]
    if isinstance(default, float):
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise BadSetting(f"{name} must be a number, zero or more, not {text!r}.")
        return number
    if isinstance(default, tuple):
        return tuple(part.strip() for part in text.split(",") if part.strip())
    return text
