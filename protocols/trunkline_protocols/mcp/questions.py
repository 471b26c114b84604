"""A tool server's own question (an elicitation) as a task asks it, and the answer to send back."""

import re
from typing import Any

from trunkline_protocols.a2a import Message, Task, exact, parts, protojson, tasks
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

ELICITATION = "elicitation"
"""The key of the question's data part."""
_ACTIONS = ("accept", "decline", "cancel")
_YES = ("yes", "y", "true", "ok", "done", "accept")
_NO = ("no", "n", "false")
_KINDS: dict[str, Any] = {"string": str, "boolean": bool, "array": list, "integer": int}


def question_of(params: Any) -> Json:
    """What is kept of an elicitation's parameters. Raises `ValueError` if they ask nothing."""
    match params:
        case {"mode": "url", "message": str(message), "url": str(url)} if re.match(
            r"https?://", url
        ):
            return {"mode": "url", "message": message, "url": url}
        case {"message": str(message), "requestedSchema": dict(schema)}:
            return {"mode": "form", "message": message, "requestedSchema": exact.plain(schema)}
    raise ValueError("it asked a question with neither a form nor an http(s) link")


def asking(server: str, question: Json, preface: str = "") -> Message:
    """It names the server, so that its words cannot pass for the gateway's."""
    if question["mode"] == "url":
        how = [f'Open {question["url"]} and then say "done".']
    else:
        how = [_described(*each) for each in _fields(question).items()] or ["Answer yes or no."]
    text = "\n".join(filter(None, [preface, f"{server} asks: {question['message']}", *how]))
    return parts.agent_message(text, {ELICITATION: question})


def asked_in(task: Task) -> Json | None:
    """The question that a task is waiting on, if it is a tool server's."""
    data = parts.data_of(task.status.message) if task.status.state == tasks.INPUT_REQUIRED else None
    asked = data.get(ELICITATION) if isinstance(data, dict) else None
    return asked if isinstance(asked, dict) else None


def answer_to(question: Json, message: Message) -> Json:
    """The elicitation's result. Raises `Invalid`, saying how to answer, if there is none."""
    fields = _fields(question)
    if (given := parts.fields_of(message)) is None:
        return _from_words(question, parts.text_of(message).strip())
    written = next(protojson.dump(part.data) for part in message.parts if part.HasField("data"))
    is_a_field = "action" in fields and "content" not in given
    if given.get("action") in _ACTIONS and not is_a_field:
        if given["action"] != "accept":
            return {"action": given["action"]}
        written = written.get("content") or {}
    return _accepted(question, written)


def _from_words(question: Json, words: str) -> Json:
    fields, word = _fields(question), words.lower().rstrip(".!")
    if word in ("decline", "cancel"):
        return {"action": word}
    needed = _required(question) or [*fields]
    if len(needed) == 1 and words:
        field = fields[needed[0]]
        choices = {str(each).lower(): each for each in _choices(field)}
        if word in choices:
            return _accepted(question, {needed[0]: choices[word]})
        if field.get("type") == "boolean" and word in (*_YES, *_NO):
            return _accepted(question, {needed[0]: word in _YES})
    if word in _NO:
        return {"action": "decline"}
    if not fields and word in _YES:
        return _accepted(question, {})
    is_text = len(needed) == 1 and fields[needed[0]].get("type", "string") == "string"
    try:
        value = words if is_text else exact.loads(words)
    except (ValueError, RecursionError):
        value = words
    if isinstance(value, dict):
        return _accepted(question, value)
    if len(needed) == 1 and words:
        return _accepted(question, {needed[0]: value})
    how = "with a JSON object of these fields" if fields else "yes"
    raise Invalid(f'Answer {how}, or say "decline".')


def _accepted(question: Json, content: Any) -> Json:
    if question["mode"] == "url":
        return {"action": "accept"}
    if not isinstance(content, dict):
        raise Invalid("The answer's content must be an object.")
    fields = _fields(question)
    if missing := [name for name in _required(question) if name not in content]:
        raise Invalid(f"The answer needs {', '.join(missing)}.")
    for name, value in exact.plain(content, long=float).items():
        if name not in fields:
            raise Invalid(f"The form has no field {name!r}.")
        kind, choices = str(fields[name].get("type")), _choices(fields[name])
        if not isinstance(value, int | float if kind == "number" else _KINDS.get(kind, object)):
            raise Invalid(f"{name} must be of the type {kind}.")
        if choices and value not in choices:
            raise Invalid(f"{name} must be one of its choices.")
    return {"action": "accept", "content": content}


def _fields(question: Json) -> dict[str, Json]:
    fields = question.get("requestedSchema", {}).get("properties")
    listed = fields.items() if isinstance(fields, dict) else ()
    return {name: field for name, field in listed if isinstance(field, dict)}


def _required(question: Json) -> list[str]:
    required = question.get("requestedSchema", {}).get("required")
    return [name for name in _fields(question) if isinstance(required, list) and name in required]


def _choices(field: Json) -> list[Any]:
    match field:
        case {"enum": list(choices)}:
            return choices
        case {"oneOf": list(titled)}:
            return [each["const"] for each in titled if isinstance(each, dict) and "const" in each]
    return []


def _described(name: str, field: Json) -> str:
    kind = "yes or no" if field.get("type") == "boolean" else field.get("type", "string")
    about = f": {field['description']}" if field.get("description") else ""
    return f"- {name} ({', '.join(map(str, _choices(field))) or kind}){about}"
