"""How an `mcp:` command and its environment are written for its container, and read there."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence

from trunkline.fleet.yaml_files import VARIABLE
from trunkline_protocols.errors import Invalid

_ENV = "TRUNKLINE_ENV_"
"""Before each name in the entry's `env`, so that the likes of PATH do not change the bridge."""
_WORD = re.compile(r"\$\{(TRUNKLINE_WORD_\d+)\}")
_INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")


def packed(command: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """A container's arguments and variables. A word that uses a variable is put in one."""
    words, variables = [], {_ENV + name: value for name, value in env.items()}
    for number, word in enumerate(command):
        if VARIABLE.search(word):
            variables[name := f"TRUNKLINE_WORD_{number}"] = word
            word = f"${{{name}}}"
        words.append(word)
    return words, variables


def unpacked(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command, and all of its environment."""
    command = [os.environ.get(at[1], "") if (at := _WORD.fullmatch(w)) else w for w in words]
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    env |= {k.removeprefix(_ENV): v for k, v in os.environ.items() if k.startswith(_ENV)}
    if not shutil.which(command[0], path=env.get("PATH")):
        raise Invalid(
            f"there is no program {command[0]}; list its package in requirements.txt, "
            "package.json or apt.txt beside the fleet file, and run `trunkline deploy` again"
        )
    return command, env
