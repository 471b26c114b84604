"""The incident fleet's agents, which get `kill -9` at each boundary that a file matches, once.

The file `die-at` holds a pattern. `deaths` lists the boundaries at which one has died.
"""

import os
import re
import signal
from pathlib import Path

from trunkline.kit.steps import Steps
from trunkline_examples.incident.platform import agent as platform
from trunkline_examples.incident.storefront.store import Store
from trunkline_examples.incident.teams import application, database, infrastructure, network
from trunkline_examples.incident.triage import agent as triage

__all__ = ["application", "database", "infrastructure", "network", "platform", "triage"]

DOOM, DEATHS = Path("die-at"), Path("deaths")
_keep, _apply, _log_change = Steps.keep, Store.apply, Store.log_change


def _maybe_die(moment, key):
    boundary = f"{os.environ['TRUNKLINE_NAME']}: {moment}"
    line = f"{boundary} | {key}\n"
    if DOOM.exists() and re.search(DOOM.read_text(), boundary) and line not in DEATHS.read_text():
        with DEATHS.open("a") as deaths:
            deaths.write(line)
        os.kill(os.getpid(), signal.SIGKILL)


async def keep(self, key, outcome):
    """Every operation and every step ends here: first it has happened, then the journal knows."""
    if not self.journalled:
        return await _keep(self, key, outcome)
    name = outcome.get("record", {}).get("name", "a check")
    _maybe_die(f"done {name}", key)
    await _keep(self, key, outcome)
    return _maybe_die(f"kept {name}", key)


def log_change(self, db, key, change):
    _log_change(self, db, key, change)
    _maybe_die("inside the change, uncommitted", key)


def apply(self, key, change):
    made = _apply(self, key, change)
    _maybe_die("inside the change, committed", key)
    return made


Steps.keep, Store.apply, Store.log_change = keep, apply, log_change
