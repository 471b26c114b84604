"""When the gateway is unsure where a request goes, it holds the task and asks."""

from trunkline.auth.principal import Principal
from trunkline.choices import as_data, listed
from trunkline_gateway.authorize import may_use
from trunkline_gateway.hops import Hop, Route
from trunkline_gateway.project import bare
from trunkline_gateway.registry import Registry
from trunkline_protocols.a2a import Message, SendMessageRequest
from trunkline_protocols.a2a.parts import agent_message, copy
from trunkline_protocols.a2a.tasks import INPUT_REQUIRED, set_status, status

_OFFERED = 3


def usable(route: Route, principal: Principal, registry: Registry) -> dict[str, float]:
    """The runners-up that this principal may use, and so may know of."""
    return {
        skill: score
        for skill, score in route.runners_up.items()
        if (member := registry.members.get(skill.partition(".")[0]))
        and may_use(principal, member, skill)
    }


def ask_which(hop: Hop, request: SendMessageRequest, registry: Registry) -> None:
    offered = list(usable(hop.route, hop.principal, registry))[:_OFFERED]
    hop.choices = {skill: registry.owner_of(skill).skills[skill].description for skill in offered}
    hop.outbox = bare(request)
    text = "I am not sure what you need. Could you put it another way?"
    if hop.route.stage == "several":
        text = "That is more than one request, and I take one at a time. Could you ask again?"
    if hop.choices:
        text += f" Or choose one of these:\n{listed(hop.choices)}"
    set_status(hop.task, status(INPUT_REQUIRED, agent_message(text, as_data(hop.choices))))


def clarified(hop: Hop, answer: Message, route: Route) -> SendMessageRequest:
    """The request that was held, with the answer's words if they are more than a choice."""
    assert hop.outbox
    request = copy(hop.outbox)
    if route.stage != "question":
        request.message.parts.extend(answer.parts)
    return request
