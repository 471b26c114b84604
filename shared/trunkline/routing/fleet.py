"""The skills and tools of a fleet's own agents, read from their code with nothing started."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trunkline.fleet.entry import Entry, Overlay
from trunkline.fleet.file import load_fleet
from trunkline.fleet.sections import Routing
from trunkline.kit.agent import Agent, load_agent
from trunkline.routing.corpus import Target
from trunkline_protocols.errors import Invalid


@dataclass(frozen=True)
class Inventory:
    """A fleet's skills and tools, as the classifier would see them."""

    skills: list[Target]
    tools: dict[str, list[Target]]
    """By agent, since a model chooses only among one agent's tools."""
    elsewhere: list[str]
    """The agents with `url:`, whose code is not here to read."""
    routing: Routing


def read_inventory(path: Path) -> Inventory:
    fleet = load_fleet(path, secrets=False)
    sys.path.insert(0, str(path.parent))  # where `trunkline up` looks for the agents' modules too
    agents = {name: load_agent(entry.run) for name, entry in fleet.agents.items() if entry.run}
    if not agents:
        raise Invalid(f"{path} has no agent with `run:`, so there is no code to read skills from")
    skills = [each for name in agents for each in _skills(name, agents[name], fleet.agents[name])]
    return Inventory(
        [skill for skill in skills if skill.skill != fleet.routing.several],
        {name: _tools(agent) for name, agent in agents.items()},
        [name for name in fleet.agents if name not in agents],
        fleet.routing,
    )


def _skills(name: str, agent: Agent, entry: Entry) -> Iterator[Target]:
    for skill in agent.skills.values():
        if not skill.needs_grant:  # only agents call those, and by name
            overlay = entry.skills.get(skill.name, Overlay())
            yield Target(
                f"{name}.{skill.name}",
                skill.spec.description,
                skill.examples + overlay.examples,
                overlay.effect or skill.effect,
            )


def _tools(agent: Agent) -> list[Target]:
    return [Target(name, about) for name, about in agent.tools.descriptions.items()]
