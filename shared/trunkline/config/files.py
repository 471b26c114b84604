"""Finding, reading and watching the files that people give us."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from trunkline_protocols.errors import Invalid

_LOOK_SECONDS = 0.5
_FILES_A_SECOND = 200
_MOST_BYTES = 2**20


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


def check_within(folder: Path, path: Path) -> None:
    """For a file from someone who may name only their own. A link counts as what it leads to."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise Invalid(f"{path} leads outside {folder}")
    try:
        found = path.stat()
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    if not stat.S_ISREG(found.st_mode) or found.st_size > _MOST_BYTES:
        raise Invalid(f"{path} must be a plain file of up to 1 MiB")


async def looks(paths: Callable[[], Iterable[Path]]) -> AsyncIterator[set[Path]]:
    """At each look, the files that have changed since the last, starting with all of them.

    A file must be the same at two looks. An editor may be half way through writing it, and the
    first half of a policy can be valid, and lack its `forbid`.
    """
    reported: dict[Path, bytes | None] = {}
    last: dict[Path, bytes | None] = {}
    while True:
        now = await asyncio.to_thread(_contents, [*paths()])
        if now == last:
            changed, reported = {path for path, _ in now.items() - reported.items()}, now
            yield changed
        last, routine = now, len(now) / _FILES_A_SECOND if now == reported else 0
        await asyncio.sleep(max(_LOOK_SECONDS, routine))


def _contents(paths: Iterable[Path]) -> dict[Path, bytes | None]:
    found: dict[Path, bytes | None] = dict.fromkeys(paths)
    for path in found:
        with suppress(OSError):
            if path.is_file():  # a link may lead to a pipe or a device, which need never end
                found[path] = path.read_bytes()
    return found
