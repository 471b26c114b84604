"""What an agent has sent in one turn, checked as a whole so that no chunk hides part of a value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from google.protobuf.struct_pb2 import Struct, Value

from trunkline_gateway.guardrails.check import Check
from trunkline_gateway.guardrails.parts import DATA, across, glue_chunks, in_holder, in_struct
from trunkline_gateway.guardrails.texts import NAME, OURS, Change, Shape
from trunkline_protocols.a2a import Artifact, Message, Part, TaskStatus, tasks
from trunkline_protocols.extension import HANDOFF, Approval

_PROPOSAL: dict[str, Shape] = {
    **dict.fromkeys(Approval.model_fields, OURS),  # such as who is to approve
    "input": None,
    "effects": {"skill": NAME},
}


@dataclass(frozen=True)
class Reply:
    """All that is new in a turn. Checking it masks these very objects."""

    progress: Sequence[Message]
    artifacts: Sequence[Artifact]
    metadata: Struct
    outcome: TaskStatus


async def check_reply(check: Check, reply: Reply) -> None:
    """Raises `Blocked`."""
    said = [reply.outcome.message] if reply.outcome.HasField("message") else []
    holders: list[Message | Artifact] = [*reply.progress, *reply.artifacts, *said]
    for holder in holders:
        glue_chunks(holder)
    runs = [*_runs_in(reply.artifacts), *(each.parts for each in said)]
    runs.append([part for each in reply.progress for part in each.parts])
    is_asking = reply.outcome.state in tasks.WAITING

    def rewrite(change: Change) -> None:
        for run in runs:
            across(run, change)
        for holder in holders[: len(holders) - len(said)]:
            in_holder(holder, change)
        for message in said:
            in_holder(message, change, data=DATA | {"approval": _PROPOSAL} if is_asking else DATA)
        in_struct(reply.metadata, change)

    await check.apply("response", rewrite)


def _runs_in(artifacts: Sequence[Artifact]) -> Iterator[Sequence[Part]]:
    """Some agents send each token as an artifact. Only a kit service counts its tool calls."""
    for _, alike in groupby(artifacts, lambda each: each.name):
        run = list(alike)
        if tasks.reported_provenance(run[-1]).tool_calls is None:
            yield [part for each in run for part in each.parts]
        else:
            yield from (each.parts for each in run)


async def check_onward(check: Check, outcome: TaskStatus, artifacts: Sequence[Artifact]) -> None:
    """A handoff's packet, and each effect of a proposal, as the request that it is to become.

    An effect is masked now, and never again, so what is approved is exactly what is sent.
    """
    onward: dict[str, list[Value]] = {}
    if outcome.state == tasks.COMPLETED:
        for offer in _named(HANDOFF, outcome.message, *artifacts[-1:]):
            if "packet" in offer:
                onward.setdefault(_agent_of(offer, "to"), []).append(offer.fields["packet"])
    for proposal in _named("approval", outcome.message) if outcome.state in tasks.WAITING else ():
        listed = proposal.fields["effects"].list_value.values if "effects" in proposal else ()
        for effect in (each.struct_value for each in listed if "input" in each.struct_value):
            onward.setdefault(_agent_of(effect, "skill"), []).append(effect.fields["input"])
    known = {agent: values for agent, values in onward.items() if agent in check.config.agents}
    if others := [value for agent in onward.keys() - known for value in onward[agent]]:
        await check.apply("request", partial(_in_each, others))  # for a queue, or for nobody
    for agent, values in known.items():
        await check.of(*check.owners, agent).apply("request", partial(_in_each, values))


def _in_each(values: Sequence[Value], change: Change) -> None:
    for value in values:
        in_struct(value, change)


def _named(name: str, *holders: Message | Artifact) -> list[Struct]:
    data = (part.data.struct_value for holder in holders for part in holder.parts)
    return [each.fields[name].struct_value for each in data if name in each]


def _agent_of(holder: Struct, key: str) -> str:
    return holder.fields[key].string_value.partition(".")[0] if key in holder else ""
