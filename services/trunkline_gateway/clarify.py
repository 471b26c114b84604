"""When the gateway is unsure where a request goes, it holds the task and asks."""

from trunkline.choices import listed
from trunkline_gateway.authorize import may_use
from trunkline_gateway.hops import Hop, Route
from trunkline_gateway.project import projected
from trunkline_gateway.registry import Registry
from trunkline_protocols.a2a import Message, SendMessageRequest
from trunkline_protocols.a2a.parts import agent_message, copy
from trunkline_protocols.a2a.tasks import INPUT_REQUIRED, set_status, status

_OFFERED = 3


def ask_which(hop: Hop, request: SendMessageRequest, registry: Registry) -> None:
    members = {skill: registry.members[skill.partition(".")[0]] for skill in hop.route.runners_up}
    usable = [skill for skill, member in members.items() if may_use(hop.principal, member, skill)]
    hop.choices = {skill: members[skill].skills[skill].description for skill in usable[:_OFFERED]}
    # Its agent is unknown, so keep only the context that some agent could be given.
    anyone = [key for entry in registry.entries.values() for key in entry.context]
    hop.outbox, hop.withheld = projected(request, anyone)
    text = "I am not sure what you need. Could you put it another way?"
    if hop.choices:
        text += f" Or choose one of these:\n{listed(hop.choices)}"
    choices = [{"value": skill, "label": label} for skill, label in hop.choices.items()]
    set_status(hop.task, status(INPUT_REQUIRED, agent_message(text, {"choices": choices})))


def clarified(hop: Hop, answer: Message, route: Route) -> SendMessageRequest:
    """The request that was held, with the answer's words if they are more than a choice."""
    assert hop.outbox
    request = copy(hop.outbox)
    if route.stage != "question":
        request.message.parts.extend(answer.parts)
    return request
