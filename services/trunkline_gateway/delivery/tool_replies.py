"""What a tool server's replies mean for a task, and what a task's messages mean for the server."""

import json
from collections.abc import Mapping
from typing import Any

from trunkline.fleet.tools import CONNECT
from trunkline_gateway.hop_parts import ToolCall
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import Artifact, Message, TaskStatus, protojson, tasks
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.replies import BadReply
from trunkline_protocols.errors import (
    Conflict,
    Denied,
    Failed,
    Invalid,
    Refused,
    TrunklineError,
    from_kind,
)
from trunkline_protocols.extension import IN_DOUBT, Json, Provenance
from trunkline_protocols.mcp import questions, results
from trunkline_protocols.mcp.outbound.calls import Asked
from trunkline_protocols.mcp.outbound.session import NOT_OFFERED
from trunkline_protocols.mcp.outbound.wire import INVALID_PARAMS, RpcError

_LACKS_CAPABILITY, _NEEDS_A_VISIT = -32021, -32042
_MOST_QUESTIONS = 20
_LONGEST_ERROR = 4000
_UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError, Invalid)


def first_call(hop: Hop) -> ToolCall:
    """Its arguments are the request's one data part. Nothing else in a request is sent."""
    sent = hop.content.outbox.message.parts if hop.content.outbox else ()
    data = [protojson.dump(part.data) for part in sent if part.HasField("data")]
    return ToolCall(arguments=data[0] if len(data) == 1 and isinstance(data[0], dict) else {})


def definition_for(hop: Hop, config: Snapshot, listed: Mapping[str, str]) -> Json:
    """The one that the hop was admitted under, if that is still served and still the server's.

    One that was admitted before any had been seen is made under the first.
    """
    tools = config.owner_of(hop.skill).tools
    if tools and (tool := tools.served.get(hop.skill)):
        if tool["name"] not in listed:
            raise Denied(f"{hop.agent} does not list {hop.skill} for this caller")
        digest = tools.digests[hop.skill]
        if hop.delivery.agent_version in (digest, CONNECT) and listed[tool["name"]] == digest:
            return tool
    raise Conflict(f"the definition of {hop.skill} has changed since it was asked for")


def connected(config: Snapshot, agent: str) -> Json:
    skills = ", ".join(config.member(agent).skills) or "none"
    return {"content": [{"type": "text", "text": f"Connected to {agent}. Its tools: {skills}."}]}


def asked_within(hop: Hop, call: ToolCall, asked: Asked) -> ToolCall:
    key = json.dumps(asked.id)
    return ToolCall(arguments=call.arguments, questions={key: _question(hop, asked.params)})


def question_id(key: str) -> Any:
    return json.loads(key)


def with_answer(call: ToolCall, message: Message) -> ToolCall:
    """Raises `Invalid` if the message does not answer the first question."""
    (key, question), *rest = call.questions.items()
    answers = call.answers | {key: questions.answer_to(question, message)}
    return call.model_copy(update={"questions": dict(rest), "answers": answers})


def to_call_again(hop: Hop, call: ToolCall, reply: Json | TrunklineError) -> ToolCall | None:
    """If the server has ended the call by asking for it to be made again, with answers."""
    if isinstance(reply, RpcError) and reply.code == _NEEDS_A_VISIT:
        match reply.error:
            case {"data": {"elicitations": [_, *_] as visits}}:
                asked = {str(n): each for n, each in enumerate(visits)}
                links = _questions(hop, asked)
                return ToolCall(arguments=call.arguments, questions=links, only_links=True)
    if not (isinstance(reply, dict) and reply.get("resultType") == "input_required"):
        return None
    requests, state = reply.get("inputRequests") or {}, reply.get("requestState")
    if not (isinstance(requests, dict) and isinstance(state, str | None)):
        raise BadReply(f"{hop.agent} asked for input in a form that cannot be read")
    for request in requests.values():
        if not (isinstance(request, dict) and request.get("method") == "elicitation/create"):
            raise Refused(f"{hop.skill} cannot go on: {NOT_OFFERED}")
    asked = {key: request.get("params") for key, request in requests.items()}
    return ToolCall(arguments=call.arguments, questions=_questions(hop, asked), state=state)


def ending(hop: Hop, result: Json) -> tuple[Artifact, TaskStatus]:
    try:
        artifact = results.artifact_of(result)
    except _UNREADABLE as error:
        raise BadReply(f"{hop.agent}'s result cannot be kept: {error!s:.200}") from None
    if not result.get("isError"):
        return artifact, tasks.status(tasks.COMPLETED)
    said = text_of(artifact)[:_LONGEST_ERROR] or f"{hop.skill} failed, and gave no reason"
    return artifact, tasks.error_status(Failed(said))


def failure(hop: Hop, error: TrunklineError, *, has_left: bool) -> TaskStatus:
    if isinstance(error, RpcError):
        return _answered_with(hop, error)
    if hop.effect == "write" and has_left and not isinstance(error, Refused):
        return in_doubt(hop, str(error))
    if hop.effect == "write" and not has_left:
        has_asked = hop.content.tool_call and hop.content.tool_call.questions
        said = f"{error}. {hop.skill} {'did not finish' if has_asked else 'was not carried out'}."
        return tasks.error_status(from_kind(error.wire.kind, said))
    return tasks.error_status(error)


def in_doubt(hop: Hop, why: str) -> TaskStatus:
    """It is not `Unavailable`, which callers try again."""
    said = f"{why}. {hop.skill} may or may not have made its change, and was not sent again."
    doubt = Provenance(agent=hop.agent, uncertainty=(IN_DOUBT,)).model_dump(mode="json")
    return tasks.error_status(Failed(said, provenance=doubt))


def _answered_with(hop: Hop, error: RpcError) -> TaskStatus:
    if error.code == _LACKS_CAPABILITY:
        status = tasks.error_status(Refused(f"{hop.skill} cannot go on: {NOT_OFFERED}"))
    else:
        status = tasks.error_status(Invalid(str(error)) if error.code == INVALID_PARAMS else error)
    try:
        results.note_error(status.message, error.error)
    except _UNREADABLE:
        raise BadReply(f"{error}, with data that cannot be kept") from None
    return status


def _questions(hop: Hop, asked: Json) -> dict[str, Json]:
    if len(asked) > _MOST_QUESTIONS:
        raise BadReply(f"{hop.agent} asked more than {_MOST_QUESTIONS} questions at once")
    return {key: _question(hop, params) for key, params in asked.items()}


def _question(hop: Hop, params: Any) -> Json:
    try:
        questions.asking(hop.agent, question := questions.question_of(params))
    except _UNREADABLE as error:
        raise BadReply(f"{hop.agent}'s question cannot be shown: {error!s:.200}") from None
    return question
