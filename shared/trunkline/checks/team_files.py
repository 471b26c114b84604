"""What `trunkline doctor` says of teams' files, and of what refers to their agents."""

from collections.abc import Iterator
from contextlib import suppress

from trunkline.config.values import QUEUE
from trunkline.fleet.model import Fleet
from trunkline.fleet.policies import PolicyStore
from trunkline_protocols.errors import Invalid


def loose_ends(fleet: Fleet) -> Iterator[str]:
    """What names an agent or a queue that no file has. A team may add one, so it is no error."""
    named = [(where, skill.partition(".")[0]) for where, skill in fleet.skills_named()]
    with suppress(Invalid):  # a broken policy file is reported with its agents
        named += [(str(path), agent) for path, agent in PolicyStore(fleet).absent_agents()]
    for name, space in fleet.memory.items():
        named += [(f"memory.{name}", agent) for agent in space.agents]
    for where, agent in named:
        if agent not in fleet.agents:
            unless = "" if agent.startswith(QUEUE) else ", unless its team has added it"
            yield f"{where} names {agent}, which is in no file of the fleet{unless}"
