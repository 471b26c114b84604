"""The `trunkline` command in a process of its own, forked from one that has done its imports.

Importing the SDKs is five sixths of a start. What `trunkline up` starts still pays for it in full.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_IMPORTED = """uvicorn psycopg sqlalchemy.dialects.postgresql.psycopg trunkline.cli
trunkline.kit.app trunkline.kit.journal trunkline.kit.tool_hosting trunkline_gateway.app
trunkline.kit.inputs alembic.command trunkline_retail""".split()
_asking = threading.Lock()


def start(arguments, env, cwd, stdin, stdout, stderr, release=None):
    """Gives what `subprocess.Popen` would, for a process that leads a session of its own.

    With a `release`, it runs that code and none of ours.
    """
    env = env | ({"PYTHONPATH": release.python_path} if release else {})
    if sys.platform == "linux":
        request = [*map(str, arguments)], env, str(cwd or Path.cwd())
        with _asking:
            parent = _parent(release)
        return _Forked(parent, request, stdin, stdout, stderr)
    return subprocess.Popen(
        [sys.executable, "-m", "trunkline", *map(str, arguments)],
        env=env,
        cwd=cwd,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


class _Forked:
    def __init__(self, parent, request, *streams):
        self.returncode = None
        self._reports, theirs = os.pipe()
        files = [theirs, *(each.fileno() for each in streams)]
        socket.send_fds(parent, [json.dumps(request).encode()], files)
        os.close(theirs)
        self.pid = self._report()

    def _report(self):
        return int.from_bytes(os.read(self._reports, 4), signed=True)

    def wait(self, timeout=None):
        if self.returncode is None:
            (ready := select.poll()).register(self._reports, select.POLLIN)
            if not ready.poll(timeout and timeout * 1000):
                raise subprocess.TimeoutExpired("trunkline", timeout)
            self.returncode = self._report()
            os.close(self._reports)
        return self.returncode

    def poll(self):
        try:
            return self.wait(0)
        except subprocess.TimeoutExpired:
            return None

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


@functools.cache
def _parent(release):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-P", __file__, *([release.folder] if release else [])],
            env=os.environ | ({"PYTHONPATH": release.python_path} if release else {}),
            stdin=theirs,
            stdout=subprocess.DEVNULL,
        )
    atexit.register(parent.wait)
    atexit.register(ours.close)
    return ours


def _fork_on_request():
    """Returns in each child, with its arguments. A process between us reports how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            request, files, _, _ = socket.recv_fds(requests, 1 << 18, 4)
            if not request:
                sys.exit()
            if os.fork() == 0:
                break
            for file in files:
                os.close(file)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    reports, *streams = files
    if child := os.fork():
        for stream in streams:
            os.close(stream)
        os.write(
            reports, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]).to_bytes(4, signed=True)
        )
        os._exit(0)
    os.setsid()
    os.write(reports, os.getpid().to_bytes(4))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for file in files:
        os.close(file)
    return json.loads(request)


def _import_from(release):
    """It may lack a module of ours, and must not be given ours in its place."""
    for name in _IMPORTED:
        with suppress(ModuleNotFoundError):
            importlib.import_module(name)
    for name, module in list(sys.modules.items()):
        assert not name.startswith("trunkline") or module.__file__.startswith(release), module


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1:]:
        _import_from(sys.argv[1])
    else:
        for module in _IMPORTED:
            importlib.import_module(module)
    gc.freeze()
    sys.argv[1:], env, cwd = _fork_on_request()
    gc.enable()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = [cwd, *env["PYTHONPATH"].split(os.pathsep)]
    sys.modules["trunkline.cli"].main()
