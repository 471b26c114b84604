"""A person's terminal: a real shell, on which lines are typed."""

import os
import re
import subprocess
import threading
from contextlib import suppress

import psutil

from tests.support.waiting import PATIENCE

_PROMPT = r"\[status (\d+)\]\$ \Z"


class Shell:
    def __init__(self, folder, env):
        self._device, theirs = os.openpty()
        self._process = subprocess.Popen(
            ["bash", "--norc", "--noediting", "-i"],
            cwd=folder,
            env=env | {"PS1": "[status $?]$ ", "HISTFILE": "", "VIRTUAL_ENV_DISABLE_PROMPT": "1"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self._screen, self._changed = b"", threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._wait_for(_PROMPT, 0)

    def run(self, line, answers=()):
        """Its exit status, and what it showed. Each answer is typed at a `> `."""
        answers, shown = list(answers), self._type(line, rf"{_PROMPT}|^> \Z")
        while not (ended := re.search(_PROMPT, shown)):
            assert answers, f"it asks for more:\n{shown}"
            shown += self._type(answers.pop(0), rf"{_PROMPT}|^> \Z")
        return int(ended[1]), shown[: ended.start()].partition("\n")[2]

    def start(self, line, last):
        """What a command that goes on running has shown, up to a line that matches `last`."""
        return self._type(line, rf"{_PROMPT}|^{last}.*\n").partition("\n")[2]

    def close(self):
        for each in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._process.kill()
        self._process.wait()
        self._reader.join(PATIENCE)
        os.close(self._device)
        print(self._shown_since(0))  # pytest shows it if the test failed

    def _type(self, line, until):
        start = len(self._screen)
        os.write(self._device, f"{line}\n".encode())
        return self._wait_for(until, start)

    def _wait_for(self, pattern, start):
        with self._changed:
            found = self._changed.wait_for(
                lambda: re.search(pattern, self._shown_since(start), re.MULTILINE), PATIENCE * 2
            )
        assert found, f"it has stopped at:\n{self._shown_since(start)}"
        return found.string[: found.end()]

    def _shown_since(self, start):
        return re.sub(r"\r|\x1b\[[\d;]*m", "", self._screen[start:].decode(errors="replace"))

    def _read(self):
        """All the time, or a server that logs would be stopped by a full terminal."""
        with suppress(OSError):  # as Linux ends the stream
            while more := os.read(self._device, 65536):
                with self._changed:
                    self._screen += more
                    self._changed.notify_all()
