"""The gateway's own turns: it asks when it is unsure, and it answers small talk."""

from collections.abc import Mapping
from dataclasses import replace

from trunkline.auth.principal import Principal
from trunkline.dialogue.choices import as_data, listed, named_choice
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import Message, SendMessageRequest
from trunkline_protocols.a2a.parts import (
    agent_message,
    all_data,
    artifact,
    copy,
    files_of,
    new_id,
    text_of,
)
from trunkline_protocols.a2a.tasks import COMPLETED, INPUT_REQUIRED, status
from trunkline_protocols.extension import CONTRACT

_OFFERED = 3


def usable(route: Route, principal: Principal, config: Snapshot) -> dict[str, float]:
    """The runners-up that this principal may use, and so may know of."""
    return {
        skill: score
        for skill, score in route.runners_up.items()
        if (member := config.members.get(skill.partition(".")[0]))
        and member.is_open_to(principal, skill)
    }


def asking_which(hop: Hop, request: SendMessageRequest, config: Snapshot, reminder: str) -> Hop:
    offered = list(usable(hop.route, hop.principal, config))[:_OFFERED]
    choices = {skill: config.owner_of(skill).skills[skill].description for skill in offered}
    text = "I am not sure what you need. Could you put it another way?"
    if hop.route.stage == "several":
        text = "That is more than one request, and I take one at a time. Could you ask again?"
    if choices:
        text += f" Or choose one of these:\n{listed(choices)}"
    if reminder:
        text += f"\n\n{reminder}"
    hop = replace(hop, content=replace(hop.content, choices=choices, outbox=request))
    return hop.with_status(status(INPUT_REQUIRED, agent_message(text, as_data(choices))))


def asking_for_an_argument(hop: Hop, request: SendMessageRequest, question: str) -> Hop:
    """It waits under its tool server's name, so that its conversation knows of it."""
    permit = replace(hop.permit, agent=hop.skill.partition(".")[0])
    hop = replace(hop, permit=permit, content=replace(hop.content, choices={}, outbox=request))
    return hop.with_status(status(INPUT_REQUIRED, agent_message(question)))


def answered_by_us(hop: Hop, text: str) -> Hop:
    """Small talk is a task like any other, so that every binding can carry its reply."""
    hop = replace(hop, content=replace(hop.content, choices={}, outbox=None))
    hop = hop.with_status(status(COMPLETED))
    hop.task.artifacts.append(artifact(new_id(), "result", text, None))
    return hop


def chooses(answer: Message, route: Route, offered: Mapping[str, str]) -> bool:
    """Whether the answer only says where the held request is to go. Any other is a new request."""
    text = text_of(answer)
    is_empty = not (text or files_of(answer)) and all_data(answer) in ([], [{}])
    only_names = is_empty or bool(named_choice(text, offered))
    return route.stage == "question" or (route.stage == "named" and only_names)


def within_held_limits(answer: SendMessageRequest, held: SendMessageRequest) -> SendMessageRequest:
    """A new request in place of the held one is still bound by that one's contract."""
    request, limits = copy(answer), held.message.metadata.fields
    if CONTRACT in limits and CONTRACT not in request.message.metadata:
        request.message.metadata.fields[CONTRACT].CopyFrom(limits[CONTRACT])
    return request
