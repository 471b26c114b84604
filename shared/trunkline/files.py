"""Finding and reading the files that people give us."""

import os
from importlib.metadata import entry_points
from pathlib import Path

from trunkline_protocols.errors import Invalid


def find(kind: str, name: str, folder: Path) -> Path:
    """A file or, if there is none of that name, a fleet or a suite that a package bundles."""
    if os.path.isfile(folder / name):  # noqa: PTH113 (`is_file` raises on a name that is too long)
        return (folder / name).absolute()
    bundled = entry_points(group=f"trunkline.{kind}s")
    if name in bundled.names:
        return Path(bundled[name].load())
    names = ", ".join(sorted(bundled.names))
    raise Invalid(f"no {kind} file {name}, and no such bundled {kind} ({names})")


def read_text(path: Path, called: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot read {called}: {error.strerror}") from None
    except UnicodeError:
        raise Invalid(f"{called} is not UTF-8 text; save it as UTF-8") from None
