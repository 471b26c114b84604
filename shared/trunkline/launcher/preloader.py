"""A program that imports the SDKs once, forks each process of a fleet, and exits.

    python preloader.py REPORTS STEP...

A step is a module to import, or the descriptor of a pipe for which to fork. That child writes
`PIPE PID` to the descriptor `REPORTS`, and takes the pipe as its standard input. It reads its
command and its environment from there, so that no secret is ever in the memory that is shared.

It is run by its path, and imports nothing of ours at the top, to see all that imports read.
"""

import gc
import json
import os
import pkgutil
import re
import runpy
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

_READ_BY_C = re.compile(
    r"(PYTHON|LD_|LC_|MALLOC_|GLIBC_|OPENSSL_|SQLITE_|GRPC_|RUST_)\w+|LANG|LANGUAGE|TZ|TZDIR|HOME"
)
"""The variables that the loader, the interpreter or a C library reads only as it starts."""


def main(reports: int, steps: list[str]) -> None:
    given = dict(os.environ)
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_DFL)  # with no traceback
    gc.disable()
    with _noting_reads() as read:
        if not _fork_for_each(reports, steps):
            os._exit(0)  # at once, and with no exit handler that the children have too
    gc.enable()
    signal.signal(signal.SIGINT, on_interrupt)
    if not (request := sys.stdin.buffer.readline()).endswith(b"\n"):
        sys.exit()  # `up` has gone
    command, environment = json.loads(request)
    own = {name: value for name, value in environment.items() if given.get(name) != value}
    path = own.pop("PYTHONPATH", given.get("PYTHONPATH", ""))
    folders = _folders_before(given.get("PYTHONPATH", ""), path)
    differs = any(name in read or _READ_BY_C.fullmatch(name) for name in own)
    if differs or folders is None or _hide_a_module([os.curdir, *folders]):
        os.execve(command[0], command, environment)  # its imports would not be the same as ours
    os.environ.update(own | ({"PYTHONPATH": path} if folders else {}))
    sys.path[:0] = folders
    _run(command)


def _fork_for_each(reports: int, steps: list[str]) -> bool:
    """True in each child."""
    pipes = [int(step) for step in steps if step.isdigit()]
    for step in steps:
        if not step.isdigit():
            import_module(step)
            continue
        if len(list(Path("/proc/self/task").iterdir())) > 1:
            return False  # a child would lack that thread, so `up` starts the rest as usual
        gc.freeze()  # a collection would write to every page, and so end its sharing
        sys.stdout.flush()
        if os.fork() == 0:
            try:
                os.write(reports, f"{step} {os.getpid()}\n".encode())
            except BrokenPipeError:  # `up` has gone
                return False
            os.dup2(int(step), 0)
            for descriptor in reports, *pipes:
                os.close(descriptor)
            return True
    return False


@contextmanager
def _noting_reads() -> Iterator[set[str]]:
    """Gives the names that are looked up in the environment, whether they are set or not."""
    read: set[str] = set()

    class Noting(os._Environ):  # type: ignore[type-arg]
        def __getitem__(self, name: str) -> object:
            read.add(name)
            return super().__getitem__(name)

    os.environ.__class__ = Noting
    yield read
    os.environ.__class__ = os._Environ


def _folders_before(ours: str, theirs: str) -> list[str] | None:
    """What their PYTHONPATH has in front of ours. None if it does not end with ours."""
    shared, whole = (path.split(os.pathsep) if path else [] for path in (ours, theirs))
    added = whole[: len(whole) - len(shared)]
    return [str(Path(each).absolute()) for each in added] if added + shared == whole else None


def _hide_a_module(folders: list[str]) -> bool:
    """Whether a new interpreter would take one of its modules from there instead."""
    loaded = sys.modules.keys() - {"__main__"} | {"sitecustomize", "usercustomize"}
    return any(module.name in loaded for module in pkgutil.iter_modules(folders))


def _run(command: list[str]) -> None:
    """Go on as `python -m trunkline` would, and look the same in `ps`."""
    from setproctitle import setproctitle

    setproctitle(" ".join(command))
    sys.orig_argv, sys.argv[1:] = command, command[command.index("-m") + 2 :]
    runpy.run_module("trunkline", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
