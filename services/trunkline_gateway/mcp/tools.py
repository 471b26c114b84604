"""The tools at `/mcp`: one for each skill that the caller may use, and the gateway's own five."""

import asyncio
import hashlib
import re
from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache, partial
from inspect import getdoc
from typing import ClassVar

from pydantic import BaseModel, Field, ValidationError

from trunkline.api.agents import Match
from trunkline.storage import Database
from trunkline_gateway.callers import Caller
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.mcp.repeats import Uncollected
from trunkline_gateway.mcp.replies import naming_conversation
from trunkline_gateway.mcp.schemas import for_input, for_output, unfit
from trunkline_gateway.mcp.tool_call import ToolCall
from trunkline_gateway.registry import Member, Registry, Snapshot
from trunkline_gateway.routing.trainer import ClassifierTrainer, search, usable_skills
from trunkline_protocols.a2a import exact
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import EffectKind, Json, SkillSpec
from trunkline_protocols.mcp import BadCall, Exchange, Filled, Form, Offer, ToolResult

INSTRUCTIONS = (
    "Each tool is a skill of a specialist agent, and acts for the signed-in user. If none plainly "
    "fits, use gateway_search or gateway_ask. A result that begins 'Not finished' names a task: "
    "go on with that task, and do not ask again. Never approve anything in the user's place."
)


class _Hit(Match):
    tool: str


class _Hits(BaseModel):
    matches: list[_Hit]


class _Own(BaseModel, extra="forbid"):
    """One of the gateway's own tools. Its fields are the arguments."""

    effect: ClassVar[EffectKind] = "write"
    gives: ClassVar[type[BaseModel] | None] = None

    @abstractmethod
    async def run(self, tool_call: ToolCall) -> ToolResult | Form: ...


class Ask(_Own):
    """Make a request in plain words. It goes to the skill that fits, or to the one named."""

    text: str = Field(min_length=1)
    skill: str | None = Field(default=None, description="Such as orders.status.")
    conversation: str = Field(
        default="", max_length=200, description="From an earlier result, to go on from there."
    )

    async def run(self, tool_call: ToolCall) -> ToolResult | Form:
        return await tool_call.begin(self.skill, self.text, conversation=self.conversation)


class Search(_Own):
    """Find the agents and skills that best fit a need, by meaning. It runs none of them."""

    effect = "read"
    gives = _Hits
    query: str = Field(min_length=1)

    async def run(self, tool_call: ToolCall) -> ToolResult:
        found = await search(tool_call.trainer, tool_call.caller, self.query)
        hits = _Hits(matches=[_Hit(tool=tool_name(each.skill), **dict(each)) for each in found])
        return ToolResult([written := hits.model_dump_json()], written)


class Answer(_Own):
    """Answer a task that is waiting. It can say no to an approval, and never yes."""

    task: str
    answer: str = Field(default="", description="Leave it out to be asked again.")
    approval: str = Field(default="", description="With a no, the id of what the user refused.")

    async def run(self, tool_call: ToolCall) -> ToolResult | Form:
        return await tool_call.answer(self.task, self.answer, self.approval)


class Task(_Own):
    """See how a task stands, or get its result. It changes nothing."""

    effect = "read"
    task: str
    wait_seconds: float = Field(
        default=0, ge=0, description="For it to end or to ask. The call may return sooner."
    )
    question: str = Field(default="", description="The id of one that the user has a form for.")
    approval: str = Field(default="", description="The id of one that the user has a link to.")

    async def run(self, tool_call: ToolCall) -> ToolResult:
        return await tool_call.look(self.task, self.wait_seconds, self.approval or self.question)


class Cancel(_Own):
    """Stop a task that has not ended."""

    task: str

    async def run(self, tool_call: ToolCall) -> ToolResult:
        return replace(await tool_call.cancel(self.task), is_error=False)  # it did as it was asked


# No agent may be named "gateway", so no skill can have one of these names.
_OWN: dict[str, type[_Own]] = {
    f"gateway_{tool.__name__.lower()}": tool for tool in (Ask, Search, Answer, Task, Cancel)
}


class FleetTools:
    """The toolbox that the MCP server offers."""

    def __init__(
        self, gateway: Gateway, registry: Registry, trainer: ClassifierTrainer, database: Database
    ) -> None:
        self._registry = registry
        self._tool_call = partial(ToolCall, gateway, registry, trainer, Uncollected(database))
        self._named: dict[str, tuple[Member, SkillSpec]] = {}
        self._offered: dict[str, Offer] = {}
        self._named_in: Snapshot | None = None
        self._own = [_offer(name, tool) for name, tool in _OWN.items()]

    def offers(self, caller: Caller) -> list[Offer]:
        skills = usable_skills(caller.config, caller.principal)
        return [*sorted((offer(*each) for each in skills), key=lambda x: x.name), *self._own]

    def input_schema(self, tool: str) -> Json | None:
        found = self._find(tool)
        return self._offer_of(tool, found).input_schema if found else None

    async def call(self, exchange: Exchange[Caller], arguments: Json) -> ToolResult | Form:
        tool, tool_call = exchange.tool, self._tool_call(exchange)
        if tool in _OWN:
            try:
                asked = _OWN[tool].model_validate(exact.plain(arguments))
            except ValidationError as error:
                raise Invalid(f"bad arguments for {tool}: {explain(error)}") from None
            return await self._as_listed(tool, await asked.run(tool_call))
        if (found := self._find(tool)) is None:
            raise BadCall(f"unknown tool {tool[:100]!r}; list the tools, or use gateway_search")
        member, skill = found
        if not member.is_tool_server:
            outcome = await tool_call.begin(skill.name, *request_of(skill, arguments))
        elif skill.effect == "write":
            outcome = await tool_call.write(skill.name, arguments)
        else:
            outcome = await tool_call.read(skill.name, arguments)
        return await self._as_listed(tool, outcome)

    async def resume(self, exchange: Exchange[Caller], filled: Filled) -> ToolResult | Form:
        return await self._as_listed(exchange.tool, await self._tool_call(exchange).resume(filled))

    async def take(self, exchange: Exchange[Caller], filled: Filled) -> bool:
        return await self._tool_call(exchange).take(filled)

    async def follow(self, exchange: Exchange[Caller], state: str) -> ToolResult | Form:
        return await self._as_listed(exchange.tool, await self._tool_call(exchange).follow(state))

    async def _as_listed(self, tool: str, outcome: ToolResult | Form) -> ToolResult | Form:
        """A client throws away a result that does not fit its schema, unless it is an error."""
        if tool == "gateway_ask" and isinstance(outcome, ToolResult):
            return naming_conversation(outcome)
        if isinstance(outcome, Form) or outcome.is_error or (found := self._find(tool)) is None:
            return outcome
        problem = ""
        if schema := self._offer_of(tool, found).output_schema:
            check = partial(unfit, schema, outcome.data)
            is_short = len(outcome.data or "") < _SHORT_RESULT
            problem = check() if is_short else await asyncio.to_thread(check)
        if not problem:
            return outcome
        note = (
            f"The task completed, so do not ask again. Its result is above, but {found[1].name} "
            f"declares a schema that the result does not fit: {problem}."
        )
        return ToolResult([*outcome.content, note], is_error=True, meta=outcome.meta)

    def _offer_of(self, tool: str, found: tuple[Member, SkillSpec]) -> Offer:
        if tool not in self._offered:
            self._offered[tool] = offer(*found)
        return self._offered[tool]

    def _find(self, tool: str) -> tuple[Member, SkillSpec] | None:
        """Listed for this caller or not: it is for `authorize` to refuse, on the record."""
        if self._named_in is not (config := self._registry.current):
            self._named_in, self._offered, members = config, {}, config.members.values()
            self._named = {tool_name(s.name): (m, s) for m in members for s in m.skills.values()}
        return self._named.get(tool)


def _offer(name: str, tool: type[_Own]) -> Offer:
    takes, gives = tool.model_json_schema(), tool.gives.model_json_schema() if tool.gives else None
    return Offer(name, name.replace("_", "."), getdoc(tool) or "", tool.effect, takes, gives)


_SHORT_RESULT = 1024
"""In characters. Checking one costs less than handing it to a thread."""
_LONGEST = 64
_LONGEST_TEXT = 4096
_EXAMPLES = 3
_TEXT = {"text": {"type": "string", "description": "The request, in plain words."}}


@lru_cache(maxsize=4096)
def tool_name(skill: str) -> str:
    """`orders.cancel` is `orders_cancel`. A name that could not be read back gets a digest.

    It depends on the skill alone, so no agent that joins can take or change another's.
    """
    name = re.sub(r"[^A-Za-z0-9_-]", "_", skill)
    if name.replace("_", ".", 1) == skill and "--" not in name and len(name) <= _LONGEST:
        return name
    digest = "--" + hashlib.sha256(skill.encode()).hexdigest()[:16]
    return name[: _LONGEST - len(digest)] + digest


def offer(member: Member, skill: SkillSpec) -> Offer:
    examples = "; ".join(f'"{example}"' for example in skill.examples[:_EXAMPLES])
    takes = for_input(skill.input_schema) or {"type": "object"}
    if member.is_tool_server:
        examples = ""  # they are for routing words, and a model calls it with arguments
    elif not takes.get("properties"):
        takes = (for_input(skill.input_schema) or takes | {"required": ["text"]}) | {
            "properties": _TEXT
        }
    return Offer(
        tool_name(skill.name),
        _printable(skill.name),
        _printable(
            f"{skill.description} For example: {examples}" if examples else skill.description
        ),
        skill.effect,
        takes,
        # After a handoff the result is another skill's, and a client would refuse it.
        None if member.entry.handoffs else for_output(skill.output_schema),
    )


def _printable(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()


def request_of(skill: SkillSpec, arguments: Json) -> tuple[str, Json | None]:
    """The text and the data part. A skill that declares no fields takes words."""
    schema = for_input(skill.input_schema)
    if schema and schema.get("properties"):
        return "", arguments
    data = dict(arguments)
    text = exact.plain(data.pop("text", ""), long=float)
    if not isinstance(text, str) or not (text or schema):
        raise Invalid(f"{tool_name(skill.name)} takes its request as `text`, a string")
    return text, (data or None) if text else data
