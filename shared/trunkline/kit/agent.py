"""An agent: a name, typed functions as its skills, and the tools that they use."""

import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from trunkline.config.schemas import omit_docstring
from trunkline.dialogue.references import own_words
from trunkline.kit.inspection import check_approvals_awaited
from trunkline.kit.tools import Tools
from trunkline.models import Model
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import NEEDS_GRANT, EffectKind, Json, SkillSpec

if TYPE_CHECKING:
    from trunkline.kit.call import Call

Understand = Callable[["Call", Json], Awaitable[Json]]
"""From the fields that the caller gave, to all of them: it reads `call.text`, and may ask."""
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


class NoInput(BaseModel, json_schema_extra=omit_docstring):
    """The input of a skill that takes none."""


_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Json:
        bounds = {key: float(schema[name]) for name, key in _BOUNDS.items() if name in schema}
        return {"type": "string", "format": "decimal", **bounds}  # a number would become a float


@dataclass(frozen=True)
class Skill:
    """A typed function as a skill: its schemas, and its result as text and data."""

    function: Callable[..., Awaitable[Any]]
    name: str
    effect: EffectKind
    examples: tuple[str, ...]
    understand: Understand | None
    needs_grant: bool
    tools: tuple[str, ...] | None = None
    model_fills: bool = False

    def __post_init__(self) -> None:
        if self.effect not in ("read", "write"):
            raise TypeError(f'the effect of skill {self.name} must be "read" or "write"')
        if self.needs_grant and self.effect != "write":
            raise TypeError(f"skill {self.name} needs a grant, so its effect must be write")
        parameters = len(inspect.signature(self.function).parameters)
        if not (
            inspect.iscoroutinefunction(self.function)
            and parameters in (1, 2)
            and inspect.isclass(self.input)
            and issubclass(self.input, BaseModel)
        ):
            raise TypeError(
                f"skill {self.name} must be `async def (call: Call)`, or "
                "`async def (call: Call, input: Model)` with a pydantic model"
            )
        check_approvals_awaited(self.function)

    @property
    def journalled(self) -> bool:
        """A write is, and so is a flow: a function that is declared as a step."""
        return self.effect == "write" or hasattr(self.function, "decider")

    def may_use(self, tool: str) -> bool:
        """With no list it has the service's own tools, whose names have no dot, and no others."""
        if self.tools is None:
            return "." not in tool
        mount, dot, _ = tool.partition(".")
        return tool in self.tools or f"{mount}{dot}*" in self.tools

    @cached_property
    def input(self) -> type[BaseModel]:
        names = list(inspect.signature(self.function).parameters)[1:]
        model: Any = get_type_hints(self.function).get(names[0]) if names else NoInput
        return model  # type: ignore[no-any-return]

    @cached_property
    def own_words(self) -> set[str]:
        return own_words(f"{self.name} {self.spec.description}", self.examples)

    @cached_property
    def _output(self) -> TypeAdapter[Any]:
        return TypeAdapter(get_type_hints(self.function).get("return", Any))

    @cached_property
    def spec(self) -> SkillSpec:
        takes = self.input.model_json_schema(schema_generator=_Schemas)
        gives = self._output.json_schema(mode="serialization", schema_generator=_Schemas)
        if gives.get("type", "object") != "object":
            definitions = {"$defs": gives.pop("$defs")} if "$defs" in gives else {}
            gives = {"type": "object", "properties": {"result": gives}} | definitions
        return SkillSpec(
            name=self.name,
            description=" ".join((inspect.getdoc(self.function) or "").split()),
            examples=self.examples,
            tags=(self.effect, NEEDS_GRANT) if self.needs_grant else (),
            effect=self.effect,
            input_schema=takes | {"additionalProperties": False},
            output_schema=gives,
        )

    @property
    def takes_input(self) -> bool:
        return self.input is not NoInput or self.understand is not None

    async def run(self, call: "Call", input: BaseModel) -> tuple[str, Json]:
        """The result as text for people, and as data for programs."""
        arguments = () if self.input is NoInput else (input,)
        result = self._output.validate_python(await self.function(call, *arguments))
        data = self._output.dump_python(result, mode="json", by_alias=True)
        writer: object = type(result).__str__
        if writer not in (BaseModel.__str__, object.__str__):
            text = str(result)
        else:
            import yaml

            text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True).removesuffix("...\n")
        return text.strip(), data if isinstance(data, dict) else {"result": data}


class Agent:
    """A service as its author declares it: a name, skills, tools and models."""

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
        self.name: str = name
        """The agent's name."""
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
        model_fills: bool = False,
    ) -> Callable[[F], F]:
        """Publish `async def skill(call: Call, input: Model) -> Result`.

        The gateway routes on the docstring and the `examples`. `understand` takes the input
        from plain text, where the kit's own reading is not enough. With `needs_grant`, the
        skill runs only as one of the effects that a person has approved. `tools` lists all
        that it may call, such as `["get_order", "wiki.search", "files.*"]`; by default that
        is the service's own tools, and none that is mounted. With `model_fills`, the agent's
        model is asked for the fields that code could not read, before the user is.
        """
        if isinstance(tools, str):
            raise TypeError(f"a skill's `tools` is a list of names, such as [{tools!r}]")
        listed = None if tools is None else tuple(tools)

        def register(function: F) -> F:
            label = name or function.__name__
            skill = Skill(
                function,
                label,
                effect,
                tuple(examples),
                understand,
                needs_grant,
                listed,
                model_fills,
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


def specs_of(agent: Agent, name: str) -> list[SkillSpec]:
    """Its skills as its card declares them, where it is deployed under this name."""
    specs = (skill.spec for skill in agent.skills.values())
    return [spec.model_copy(update={"name": f"{name}.{spec.name}"}) for spec in specs]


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
