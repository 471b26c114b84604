"""Our messages as pydantic-ai's parts, and its parts as ours, with the model's reasoning intact."""

import json
from collections.abc import Iterator

from pydantic_ai import messages as theirs
from pydantic_ai.models import Model as Client
from pydantic_core import from_json

from trunkline.models.messages import Message, Signature, Thought, ToolCall

_EXTRA = "extra_content"
_SENT_BACK = ("reasoning", "reasoning_content")
"""The fields of OpenAI's format in which DeepSeek and others want their reasoning again."""


def their_message(message: Message, client: Client) -> theirs.ModelMessage:
    """Reasoning goes back only to its own model. A fallback would refuse it, or imitate it."""
    if message.role == "user":
        return theirs.ModelRequest([theirs.UserPromptPart(message.text)])
    if message.role == "tool":
        (call,) = message.calls
        return theirs.ModelRequest([theirs.ToolReturnPart(call.name, message.text, call.id)])
    parts: list[theirs.ModelResponsePart] = [theirs.TextPart(message.text)] if message.text else []
    parts += [_their_call(call, client) for call in message.calls]
    for thought in reversed(message.thoughts):
        if thought.model == client.model_name:
            part = theirs.ThinkingPart(
                thought.text,
                id=thought.kind or None,
                signature=thought.signature or None,
                provider_name=client.system,
            )
            parts.insert(thought.position, part)
    return theirs.ModelResponse(parts, provider_name=client.system)


def our_call(part: theirs.ToolCallPart, model: str) -> ToolCall:
    written = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
    try:
        arguments = from_json(storable(written) or "{}", allow_inf_nan=False)
    except ValueError:
        arguments = None
    extra = (part.provider_details or {}).get(_EXTRA)
    return ToolCall(
        name=storable(part.tool_name),
        arguments=arguments if isinstance(arguments, dict) else storable(written),
        id=part.tool_call_id,
        signature=Signature(model=model, content=json.dumps(extra)) if extra else None,
    )


def our_thoughts(response: theirs.ModelResponse, model: str) -> Iterator[Thought]:
    """Those that the provider wants back with the results of the tool calls."""
    spoken, calls = False, 0
    for part in response.parts:
        match part:
            case theirs.TextPart(content=text) if text:
                spoken = True
            case theirs.ToolCallPart():
                calls += 1
            case theirs.ThinkingPart() if part.signature or part.id in _SENT_BACK:
                yield Thought(
                    model=model,
                    text=storable(part.content),
                    signature=storable(part.signature or ""),
                    kind=part.id or "",
                    position=spoken + calls,
                )


def storable(text: str) -> str:
    """A model can write half of a character, or a NUL, and no database would take either."""
    return text.encode(errors="replace").decode().replace("\0", "")


def _their_call(call: ToolCall, client: Client) -> theirs.ToolCallPart:
    part = theirs.ToolCallPart(call.name, call.arguments, call.id)
    name, signed = client.model_name, call.signature
    if signed and (signed.model == name or "gemini" in name.lower()):  # any Gemini demands one
        part.provider_name = client.system
        part.provider_details = {_EXTRA: json.loads(signed.content)}
    return part
