"""How an approval is put to a person, and what counts as their answer."""

import hashlib
import json
import re

from trunkline_gateway.approvals.store import Request
from trunkline_protocols.a2a import Message, SendMessageRequest
from trunkline_protocols.a2a.parts import (
    agent_message,
    data_of,
    files_of,
    input_of,
    text_of,
    to_json,
)
from trunkline_protocols.extension import CONTEXT, GRANT, HISTORY, OWNER, SKILL_ID, Effect, Json

_YES = (
    "y|yes|yep|yeah|ok|okay|sure|(i )?confirm(ed)?|(i )?approved?|go ahead|(please )?do it"
    "|是的?|好的|确认"
)
_NO = "n|no|nope|deny|stop|never ?mind|forget it|do not|don['\u2019]?t( do it)?|不要?|否"
_COURTESY = "please|thanks|thank you"


def verdict(answer: Message) -> bool | None:
    """True only for a yes and nothing else. "Yes, but…" and "yes?" are unclear, which is None."""
    text = " ".join(re.sub(r"[.,!。]", " ", text_of(answer)).casefold().split())
    if (data := data_of(answer)) is not None:
        said = {"approve": True, "deny": False}
        only = isinstance(data, dict) and data.keys() == {"decision"} and not text
        return said.get(str(data["decision"])) if only else None
    for meaning, words in (True, _YES), (False, _NO):
        if len(text) < 60 and re.fullmatch(f"({words})( ({words}|{_COURTESY}))*", text):
            return meaning
    return None


def question(request: Request, preface: str = "") -> Message:
    """The summary is the agent's. The effects are listed by us, since they are what is granted."""
    lines = [preface, request.summary]
    if request.terms.effects:
        lines += ["This allows only:", *map(_described, request.terms.effects)]
    if request.approver == OWNER:
        then = f" It then needs approval by a {request.role}." if request.role else ""
        lines.append(f"Answer yes or no.{then}")
    else:
        lines.append(f"Waiting for a {request.approver} to approve.")
    return agent_message("\n".join(filter(None, lines)), {"approval": request.shown})


def all_of(request: SendMessageRequest) -> Json:
    """Whatever a held request would tell its agent: the input alone, if there is nothing else."""
    message = request.message
    metadata = to_json(request.metadata) | to_json(message.metadata)
    beside = {
        "text": text_of(message),
        "files": [
            file.url or f"{file.name} (SHA-256 {hashlib.sha256(file.content or b'').hexdigest()})"
            for file in files_of(message)
        ],
        # Context and history are never stored in a task, and the fleet file chooses them.
        "metadata": {
            k: v for k, v in metadata.items() if k not in (SKILL_ID, GRANT, CONTEXT, HISTORY)
        },
    }
    beside, input = {k: v for k, v in beside.items() if v}, input_of(message) or {}
    return beside | {"data": input} if beside else input


def _described(effect: Effect) -> str:
    fields = ", ".join(f"{name} {json.dumps(value)}" for name, value in effect.input.items())
    undoing = "" if effect.compensates is None else " (only to undo a change that cannot finish)"
    return f"- {effect.skill}: {fields}{undoing}"
