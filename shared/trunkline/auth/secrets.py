"""Secrets that are made once for an installation, in files that only their owner can read."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

from trunkline.config.environment import private


def write_private(path: Path, text: str) -> None:
    """Replace a file whole, so that a crash leaves the old one or the new."""
    for parent in reversed(path.parents):  # `parents=True` would leave these open to all
        if not parent.exists():
            parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # or a power cut could lose a key, and keep what was sealed with it
    finally:
        os.close(folder)


def kept_secret(path: Path, make: Callable[[], str] = secrets.token_urlsafe) -> str:
    if not path.exists():
        write_private(path, make())
    return private(path).read_text(encoding="utf-8").strip()


def same_secret(given: str, expected: str) -> bool:
    return bool(expected) and hmac.compare_digest(given.encode(), expected.encode())
