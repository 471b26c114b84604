"""Whether a reply can be used: it is whole and, if there is a schema, fits it or is sent back."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from trunkline.models.messages import Completion, Message, Prompt
from trunkline_protocols.errors import Breach, explain
from trunkline_protocols.extension import Json

_ENDINGS = {
    "refusal": "refused to answer; reword the request, or ask another model",
    "content_filter": "was stopped by its provider's content filter; reword the request",
    "model_context_window_exceeded": (
        "was cut off, as its context window is full; send it less, or ask a model with a larger one"
    ),
}
M = TypeVar("M", bound=BaseModel)
Complete = Callable[[Prompt], Awaitable[Completion]]
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL | re.IGNORECASE)
_NONE = "none"


class UnusableReply(Breach):
    """A model's reply that is not a whole answer. Its message never quotes the reply."""


def fault_of(reply: Completion, prompt: Prompt) -> UnusableReply | None:
    if ending := reply.ended_by:
        why = _ENDINGS.get(ending, f"was cut off by its provider ({ending}); try again")
    elif reply.cut_short:
        silent = "" if reply.text.strip() or reply.calls else ", before it had said anything"
        why = f"was cut off at its limit of {prompt.max_tokens} tokens{silent}; raise `max_tokens`"
    elif not (reply.text.strip() or reply.calls or reply.scripted):  # a script means its silence
        why = "gave an empty reply; reword the request so that it always has something to say"
    else:
        return None
    return UnusableReply(f"the model {reply.model} {why}")


async def structured(
    complete: Complete,
    prompt: Prompt,
    output: type[M],
    repairs: int = 2,
    check: Callable[[M], str | None] | None = None,
) -> M:
    """`check` names what else is wrong with a reply that fits the schema, if anything is."""
    instructions = f"{prompt.instructions}\n\n{format_of(output)}".strip()
    asked = {"instructions": instructions, "output_schema": output.model_json_schema()}
    prompt = prompt.model_copy(update=asked)
    for _ in range(max(repairs, 0) + 1):
        completion = await complete(prompt)
        fault = fault_of(completion, prompt)
        if fault and completion.ended_by:  # asking again would not help
            raise fault
        parsed = parse(completion, output)
        if isinstance(parsed, str):
            problem = parsed
        elif not (problem := (check and check(parsed)) or ""):
            return parsed
        said = Message(role="assistant", text=completion.text or "(nothing)")
        prompt = prompt.adding(said, repair(problem))
    if fault:
        raise fault
    # The problem may quote the reply, which is not for our caller's eyes.
    raise Breach(f"the model {completion.model} gave no valid {output.__name__}; {repairs=}")


def format_of(output: type[BaseModel]) -> str:
    """Said in words too: many servers enforce a schema without showing it to the model."""
    return in_words(output.model_json_schema())


def in_words(schema: Json) -> str:
    written = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    return f"Give your answer as one JSON object that fits this schema: {written}"


def parse(completion: Completion, output: type[M]) -> M | str:
    """The output, or what is wrong with it."""
    if completion.cut_short:
        return "it was cut off, so be briefer"
    fenced = _FENCED.fullmatch(completion.text)
    try:
        return output.model_validate_json(fenced[1] if fenced else completion.text)
    except ValidationError as error:
        return explain(error)


def repair(problem: str) -> Message:
    return Message(role="user", text=f"That will not do: {problem}. Give the JSON again.")


async def choose(
    complete: Complete, question: str, text: str, options: Mapping[str, str]
) -> str | None:
    keys: Any = Literal[(*options, _NONE)]
    answer: Any = create_model("Choice", choice=(keys, ...))
    listed = [f"- {key}: {description}" for key, description in options.items()]
    prompt = Prompt(
        messages=(Message(role="user", text=text),),
        instructions="\n".join([question, *listed, f"- {_NONE}: none of these fits"]),
    )
    choice: str = (await structured(complete, prompt, answer, repairs=1)).choice
    return choice if choice in options else None
