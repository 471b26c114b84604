"""Settings from the environment, or from the files that it names."""

import math
import os
import stat
from pathlib import Path

from trunkline.config.files import read_text
from trunkline_protocols.errors import Invalid

LOCAL = "TRUNKLINE_LOCAL"
"""The variable by which `up` tells a process that it is part of a local fleet."""


def setting(name: str) -> str:
    """`NAME` or, to keep a secret out of the environment, the file that `NAME_FILE` names."""
    file = os.environ.get(f"{name}_FILE")
    if not file:
        return os.environ.get(name, "")
    if os.environ.get(name):
        raise Invalid(f"set {name} or {name}_FILE, not both")
    text = read_text(Path(file), f"{name}_FILE, {file}")
    private(Path(file))
    return text.strip()


def seconds(name: str, default: float, *, least: float = 0) -> float:
    try:
        value = float(os.environ.get(name) or default)
    except ValueError:
        value = math.nan
    if not least <= value <= 3600:
        raise Invalid(f"{name} must be a number of seconds from {least} to 3600")
    return value


def private(path: Path) -> Path:
    """A group may read it, since that is how Kubernetes gives a secret to a pod's user."""
    if path.stat().st_mode & (stat.S_IRWXO | stat.S_IWGRP):
        raise Invalid(f"{path} is a secret, and is open to other users; run `chmod 600` on it")
    return path
