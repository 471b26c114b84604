"""Our prompts in each provider's format, by pydantic-ai. Only its model layer is used."""

import re
from collections.abc import Callable
from typing import Any

from httpx2 import ConnectError, ConnectTimeout
from pydantic_ai import exceptions
from pydantic_ai import messages as theirs
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model as Client
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from trunkline.models.base import NoAnswer, OnText
from trunkline.models.messages import Completion, Prompt, ToolSpec
from trunkline.models.parts import our_call, our_thoughts, storable, their_message
from trunkline.models.replies import in_words
from trunkline.models.schemas import is_closed, is_flat
from trunkline_protocols.extension import Json

_WHOLE = {"stop", "tool_calls", "function_call", "end_turn", "tool_use", "stop_sequence"}
_WHOLE |= {"eos", "eos_token"}  # from some servers that copy OpenAI's format
_OUT_OF_TOKENS = {"length", "max_tokens"}
_FAILURES = (exceptions.AgentRunError, AttributeError, TypeError)  # one client checks no reply


def no_answer(model: str, error: Exception) -> NoAnswer:
    """The error's own text may quote the request."""
    broke_off = getattr(error, "in_stream", False)
    refused = isinstance(error, exceptions.ModelHTTPError | exceptions.ModelRequestRejectedError)
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        why = "the request is too long for its context window; send it less"
    elif broke_off:
        why = "its stream ended in an error"
    elif isinstance(error, exceptions.ModelHTTPError):
        why = f"HTTP {error.status_code}"
    elif refused:  # by pydantic-ai, which knows that the provider would
        why = "it takes no such request; with tools, it may need `reasoning_effort: none`"
    elif isinstance(error, exceptions.ModelConnectionError):
        why = "the connection failed"
    else:
        why = f"its reply was not a completion ({type(error).__name__})"
    free = (refused and not broke_off) or never_sent(error)
    return NoAnswer(f"the model {model} gave no answer: {why}", may_be_billed=not free)


def never_sent(error: BaseException | None) -> bool:
    unconnected = isinstance(error, ConnectError | ConnectTimeout)
    return bool(error and (unconnected or never_sent(error.__cause__)))


async def request(
    client: Client,
    prompt: Prompt,
    on_text: OnText | None,
    settings: Json | None = None,
    failure: Callable[[str, Exception], Exception] = no_answer,
) -> Completion:
    """`settings` are more of pydantic-ai's, and `failure` makes our error of one of its own."""
    model = client.model_name
    try:
        response = await _response(client, prompt, on_text, dict(settings or {}))
    except _FAILURES as error:
        code = isinstance(error, exceptions.ModelHTTPError) and error.provider_error_code
        if code == "content_filter":
            return Completion(model=model, ended_by="content_filter")
        raise failure(model, error) from None
    ending = _ending(response)
    if on_text and not ending:  # a whole body that gives none has at least all arrived
        why = "its stream was cut off before the reply had ended"
        raise NoAnswer(f"the model {model} gave no answer: {why}", may_be_billed=True)
    return Completion(
        text=storable(response.text or ""),
        calls=tuple(our_call(part, model) for part in response.tool_calls),
        thoughts=tuple(our_thoughts(response, model)),
        model=model,
        cut_short=ending in _OUT_OF_TOKENS,
        ended_by="" if ending in _WHOLE | _OUT_OF_TOKENS else ending,
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cached_tokens=response.usage.cache_read_tokens,
        cache_written_tokens=response.usage.cache_write_tokens,
        reasoning_tokens=response.usage.output_reasoning_tokens,
    )


async def _response(
    client: Client, prompt: Prompt, on_text: OnText | None, settings: Any
) -> theirs.ModelResponse:
    settings["max_tokens"] = prompt.max_tokens
    if prompt.temperature is not None:
        settings["temperature"] = prompt.temperature
    wanted = ModelRequestParameters(function_tools=list(map(_tool, prompt.tools)))
    instructions = prompt.instructions
    if (schema := prompt.output_schema) and _can_enforce(client, schema):
        wanted.output_mode = "native"
        wanted.output_object = OutputObjectDefinition(schema, strict=_strict(schema))
    elif schema and in_words(schema) not in instructions:
        instructions = f"{instructions}\n\n{in_words(schema)}".strip()
    history = [their_message(message, client) for message in prompt.messages]
    if instructions:
        history.insert(0, theirs.ModelRequest([theirs.SystemPromptPart(instructions)]))
    if on_text is None:
        return await model_request(
            client, history, model_settings=settings, model_request_parameters=wanted
        )
    async with model_request_stream(
        client, history, model_settings=settings, model_request_parameters=wanted
    ) as stream:
        async for event in stream:
            match event:
                case theirs.PartStartEvent(part=theirs.TextPart(content=text)) if text:
                    on_text(storable(text))
                case theirs.PartDeltaEvent(delta=theirs.TextPartDelta(content_delta=text)) if text:
                    on_text(storable(text))
        return stream.get()


def _ending(response: theirs.ModelResponse) -> str:
    """The provider's own word, if any. pydantic-ai's is "stop" for a stream that gave none."""
    details = response.provider_details or {}
    if "refusal" in details:
        return "refusal"
    word = str(details.get("finish_reason") or "").lower()
    return word if re.fullmatch(r"[a-z_]{0,40}", word) else "unknown"  # an error will quote it


def _tool(tool: ToolSpec) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name,
        description=tool.description,
        parameters_json_schema=tool.parameters,
        strict=_strict(tool.parameters),
    )


def _strict(schema: Json) -> bool | None:
    """None leaves it to pydantic-ai, which would close an open object to make it strict."""
    return None if is_closed(schema) else False


def _can_enforce(client: Client, schema: Json) -> bool:
    """Anthropic has only a strict mode."""
    fits = client.system != "anthropic" or (is_closed(schema) and is_flat(schema))
    return fits and bool(client.profile.get("supports_json_schema_output"))
