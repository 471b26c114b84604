"""A tool's arguments from a request in words: read where the words are plain, or else asked for.

This comes before admission, so policy, totals, guardrails and approvers see only the arguments.
While it asks, the task holds the words and the values so far, and nothing has been sent.
"""

from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from trunkline.config.schemas import resolved
from trunkline.fields import Ambiguous, Field, Found, Kind, Setting, hint, read_answer, read_request
from trunkline_protocols.a2a import Message, SendMessageRequest, protojson
from trunkline_protocols.a2a.parts import (
    all_data,
    copy,
    fields_of,
    files_of,
    in_metadata,
    text_of,
    user_message,
)
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import CONTEXT, Json, SkillSpec

_SKIP = "skip"
_MOST_FIELDS = 100


class Filling(NamedTuple):
    """A request, as far as its arguments are known."""

    request: SendMessageRequest
    question: str = ""
    """With none, the request has its arguments and nothing else."""


def is_in_words(message: Message) -> bool:
    has_more = files_of(message) or all_data(message) not in ([], [{}])
    return bool(text_of(message).strip()) and not has_more


def fill(tool: SkillSpec, sent: SendMessageRequest, answer: Message | None) -> Filling:
    """With an answer, `sent` is the request as it was held."""
    words, fields, setting = text_of(sent.message), _fields_of(tool), _setting(tool, sent.message)
    read = read_request(words, [each for each in fields if each.kind is not Kind.OTHER], setting)
    values = {name: found.value for name, found in read.items() if isinstance(found, Found)}
    wanted = [
        each for each in fields if each.required or isinstance(read.get(each.name), Ambiguous)
    ]
    if not (wanted or values):  # or a search would run with nothing of what was asked for
        wanted = [each for each in fields if each.kind is Kind.TEXT][:1]
    values |= fields_of(sent.message) or {}
    asked = next((each for each in wanted if each.name not in values), None)
    if answer and asked:
        values |= _in_answer(answer, asked, setting)
    field = next((each for each in wanted if each.name not in values), None)
    request = copy(sent)
    del request.message.parts[:]
    if field is None:
        given = {name: value for name, value in values.items() if value is not None}
        request.message.parts.extend(user_message("", given).parts)
        return Filling(request)
    request.message.parts.extend(user_message(words, values).parts)
    protojson.put(request.message.metadata, CONTEXT, _of_the_writer(sent.message))  # and no more
    return Filling(request, _question(tool, field, again=bool(answer) and field is asked))


def _fields_of(tool: SkillSpec) -> list[Field]:
    schema = tool.input_schema or {}
    whole = resolved(schema, schema)
    required, listed = whole.get("required", ()), whole.get("properties", {})
    fields = [
        Field.from_schema(name, each, schema, required=name in required)
        for name, each in sorted(listed.items(), key=lambda each: _place(each[0], required))
    ]
    if fields[_MOST_FIELDS:] or any(each.required and each.kind is Kind.OTHER for each in fields):
        raise Invalid(f"the arguments of {tool.name} cannot be read from words; send a data part")
    return fields


def _place(name: str, required: list[Any]) -> tuple[int, str]:
    """A card's objects keep no order, and its lists do."""
    return required.index(name) if name in required else len(required), name


def _in_answer(answer: Message, asked: Field, setting: Setting) -> Json:
    """None stands for a field that is to be left out."""
    text = text_of(answer).strip()
    if not text:
        return fields_of(answer) or {}
    if not asked.required and text.lower().rstrip(".") == _SKIP:
        return {asked.name: None}
    found = read_answer(text, asked, [], setting).get(asked.name)
    return {asked.name: found.value} if isinstance(found, Found) else {}


def _question(tool: SkillSpec, field: Field, *, again: bool) -> str:
    lines = ["That does not fit."] if again else []
    about = f" ({' '.join(field.description.split())[:300]})" if field.description else ""
    lines.append(f'For {tool.name}, what is "{field.label}"{about}?')
    lines += [] if field.kind is Kind.TEXT else [f"I need {hint(field)}."]
    lines += [] if field.required else [f'To leave it out, say "{_SKIP}".']
    return " ".join(lines)


def _of_the_writer(message: Message) -> dict[str, str]:
    """The part of the context that says how its user writes dates and numbers."""
    context = in_metadata(message, CONTEXT, Json) or {}
    return {key: str(context[key]) for key in ("locale", "timezone") if context.get(key)}


def _setting(tool: SkillSpec, message: Message) -> Setting:
    context = _of_the_writer(message)
    name = context.get("timezone", "")
    try:
        zone: tzinfo = ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(f"context.timezone must be an IANA name, not {name[:60]!r}") from None
    topic = f"{tool.name} {tool.description[:500]}"
    return Setting(datetime.now(zone), context.get("locale"), topic)
