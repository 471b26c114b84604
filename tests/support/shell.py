"""A person's terminal: a real shell, on which lines are typed."""

import os
import re
import select
import subprocess
from contextlib import suppress

import psutil

from tests.support.waiting import PATIENCE

_PROMPT = r"\[status (\d+)\]\$ \Z"


class Shell:
    def __init__(self, folder, env):
        self._screen, theirs = os.openpty()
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
        self._read_until(_PROMPT)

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
        os.close(self._screen)

    def _type(self, line, until):
        os.write(self._screen, f"{line}\n".encode())
        return self._read_until(until)

    def _read_until(self, pattern):
        read, text = b"", ""
        (ready := select.poll()).register(self._screen, select.POLLIN)
        while not re.search(pattern, text, re.MULTILINE):
            assert ready.poll(PATIENCE * 2000), f"it has stopped at:\n{text}"
            read += os.read(self._screen, 65536)
            text = re.sub(r"\r|\x1b\[[\d;]*m", "", read.decode(errors="replace"))
        return text
