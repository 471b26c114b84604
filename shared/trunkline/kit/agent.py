"""An agent: a name, some skills, and the tools that they use."""

import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar

from trunkline.kit.skill import Skill, Understand
from trunkline.kit.tools import Tools
from trunkline.models import Model
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import EffectKind

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


class Agent:
    def __init__(
        self,
        name: str,
        description: str,
        *,
        tools: Tools | None = None,
        models: Mapping[str, Model] | None = None,
        version: str = "1.0.0",
    ) -> None:
        """`models` stand in while its settings name none, as a scripted one does in an example."""
        self.name = name
        self.description = description
        self.version = version
        self.tools = Tools() if tools is None else tools
        self.models = dict(models or {})
        self.skills: dict[str, Skill] = {}

    def skill(
        self,
        *,
        effect: EffectKind,
        examples: Sequence[str] = (),
        name: str = "",
        understand: Understand | None = None,
        needs_grant: bool = False,
        tools: Sequence[str] | None = None,
    ) -> Callable[[F], F]:
        """Publish `async def skill(call: Call, input: Model) -> Result`.

        The gateway routes on the docstring and the `examples`. `understand` takes the input
        from plain text, where the kit's own reading is not enough. With `needs_grant`, the
        skill runs only as one of the effects that a person has approved. `tools` lists all
        that it may call, such as `["get_order", "wiki.search", "files.*"]`; by default that
        is the service's own tools, and none that is mounted.
        """
        if isinstance(tools, str):
            raise TypeError(f"a skill's `tools` is a list of names, such as [{tools!r}]")

        def register(function: F) -> F:
            skill = Skill(
                function,
                name or function.__name__,
                effect,
                tuple(examples),
                understand,
                needs_grant,
                None if tools is None else tuple(tools),
            )
            if skill.name in self.skills:
                raise TypeError(f"{self.name} has two skills named {skill.name}")
            self.skills[skill.name] = skill
            return function

        return register

    def check_tools(self) -> None:
        """Not done as each skill is declared, since its tools may be declared after it."""
        for skill in self.skills.values():
            for tool in skill.tools or ():
                if not (tool in self.tools.by_name or self.tools.mount_of(tool)):
                    why = "which is neither one of its agent's tools nor MOUNT.TOOL"
                    raise Invalid(f"skill {skill.name} lists {tool!r}, {why}")


def load_agent(target: str) -> Agent:
    """The agent that `MODULE:AGENT` names. The module may be in the working directory."""
    module, _, attribute = target.partition(":")
    if not (attribute and all(part.isidentifier() for part in module.split("."))):
        raise Invalid(f"name the agent as MODULE:AGENT, such as shipping:agent, not {target!r}")
    sys.path.insert(0, os.curdir)
    try:
        agent = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise Invalid(f"cannot load {target}: {error}") from None
    if not isinstance(agent, Agent):
        raise Invalid(f"cannot load {target}: {module} has no Agent named {attribute}")
    if not agent.skills:
        raise Invalid(f"{target} has no skills; add one with @{attribute}.skill")
    return agent
