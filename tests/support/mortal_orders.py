"""The real `orders`, which gets `kill -9` before or after the step that a file names."""

import os
import signal
from pathlib import Path

from trunkline.kit.steps import Steps
from trunkline_retail.orders.agent import agent

__all__ = ["agent"]

DOOM = Path("die-at")
_attempt = Steps._attempt


def _maybe_die(moment, step):
    if DOOM.exists():
        when, _, name = DOOM.read_text().partition(" ")
        if when == moment and step.endswith(name):
            DOOM.unlink()
            os.kill(os.getpid(), signal.SIGKILL)


async def attempt(self, name, *rest):
    """After means once it has had its effect, and before the journal has heard of that."""
    _maybe_die("before", name)
    outcome = await _attempt(self, name, *rest)
    _maybe_die("after", name)
    return outcome


Steps._attempt = attempt
