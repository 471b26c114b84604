"""A task as an MCP client is given it: as a form if it asks something, or else as a result."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import quote

from trunkline_protocols.a2a import Part, Task, exact, protojson, tasks
from trunkline_protocols.a2a.parts import data_of, derived_id, text_of
from trunkline_protocols.extension import PROVENANCE, Approval, Json
from trunkline_protocols.mcp import (
    ERROR_KIND,
    WAIT_SECONDS,
    BadCall,
    Filled,
    Form,
    ToolResult,
    questions,
    results,
)

# Words even where there are choices: the text lists them, and an agent may take more than those.
_ANSWER = {"answer": {"type": "string", "title": "Answer", "minLength": 1}}
_APPROVE = {"approve": {"type": "boolean", "title": "Approve", "default": False}}


def moment(task: Task) -> str:
    """Names the task as it stands, so that an answer is taken only for what was asked."""
    return f"{task.id}.{derived_id(task.status.timestamp.ToNanoseconds())}"


def before_any(task_id: str) -> str:
    """A moment that the task has always got past."""
    return f"{task_id}.{derived_id()}"


def task_at(moment: str) -> str:
    if match := re.fullmatch(r"([\da-f-]{36})\.[\da-f-]{36}", moment):
        return match[1]
    raise BadCall("requestState must be sent back as it was given")


@dataclass(frozen=True)
class Question:
    """What a task is asking its owner, at one moment."""

    text: str
    approval: Approval | None
    moment: str
    elicitation: Json | None = None
    """A tool server's own question, or the link at which its user signs in to it."""
    is_sign_in: bool = False

    @classmethod
    def of(cls, task: Task) -> Self | None:
        """None unless it is the owner's turn, as it is not while a role or a queue is awaited."""
        if task.status.state not in tasks.WAITING or tasks.awaits_another(task):
            return None
        approval, is_sign_in = tasks.approval_of(task), task.status.state == tasks.AUTH_REQUIRED
        elicitation = None if approval else _elicitation_in(task)
        if is_sign_in and not (elicitation and elicitation.get("url")):
            return None
        text = text_of(task.status.message) or text_of(tasks.answer_of(task))
        return cls(text, approval, moment(task), elicitation, is_sign_in)

    @property
    def id(self) -> str:
        """By which a model says that it knows of this one, and is waiting for what comes next."""
        return self.approval.id if self.approval else self.moment[-8:]

    @property
    def form(self) -> Form:
        if asked := self.elicitation:
            schema, url = asked.get("requestedSchema", {}), asked.get("url", "")
            return Form(asked["message"], schema, self.moment, url)
        fields = _APPROVE if self.approval else _ANSWER
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return Form(self.text, schema, self.moment)

    def answer_in(self, filled: Filled) -> str | None:
        """None if the form says nothing. Only a box that was ticked is a yes."""
        if self.approval and filled.action == "decline":
            return "no"
        if filled.action != "accept":
            return None
        given = filled.content.get("approve" if self.approval else "answer")
        if self.approval:
            return ("yes" if given else "no") if isinstance(given, bool) else None
        return given if isinstance(given, str) and given.strip() else None


def _elicitation_in(task: Task) -> Json | None:
    """Any agent can write one, and a client would fail the whole call for one that is malformed."""
    data = data_of(task.status.message)
    match data.get(questions.ELICITATION) if isinstance(data, dict) else None:
        case {"mode": "url", "message": str(said), "url": str(url)} if _WEB.match(url):
            return {"message": said, "url": url}
        case {"message": str(said), "requestedSchema": {"properties": dict()} as schema}:
            return {"message": said, "requestedSchema": schema}
    return None


_WEB = re.compile(r"https?://[^\s/]")
_RESERVED = ("trunkline/", "io.modelcontextprotocol/")
TASK = "trunkline/task"
"""The `_meta` key of a result that tells a program of its task."""


def reply(
    task: Task, has_form: bool, link: str, form_is_open: bool = False, *, of_a_tool: bool = False
) -> ToolResult:
    """`has_form` and `link` are the ways in which the user can answer what the task asks."""
    about: Json = {"id": task.id, "state": tasks.state_name(task.status.state)}
    about["conversation"] = task.context_id
    if task.status.state not in tasks.ENDED:
        said, data = text_of(task.status.message), data_of(task.status.message)
        step = _next_step(task, has_form, link, form_is_open)
        doing = "waiting" if task.status.state in tasks.WAITING else "still running"
        text = f"Not finished. {said or f'The task is {doing}.'}\n\n{step}"
        asked = data if isinstance(data, dict) else {}
        if link:
            asked["approval"]["link"] = link
        return ToolResult([text, *_asked_about(task)], is_error=True, meta={TASK: asked | about})
    about[PROVENANCE] = tasks.provenance_of(task).model_dump(mode="json")
    if of_a_tool and (given := results.result_in(task)) is not None:
        return _as_given(task, given, about)
    if task.status.state != tasks.COMPLETED:
        error = tasks.error_of(task)
        if of_a_tool and (theirs := results.error_in(task)):
            about["serverError"] = exact.plain(theirs, long=float)
        meta = {TASK: about, ERROR_KIND: error.wire.kind}
        return ToolResult([str(error)], is_error=True, meta=meta)
    content = _blocks(part for each in tasks.results_of(task) for part in each.parts)
    data = next((_written(p) for p in tasks.answer_of(task).parts if p.HasField("data")), None)
    result = data if data is None or data.startswith("{") else f'{{"result":{data}}}'
    return ToolResult(content, result, meta={TASK: about})


def _as_given(task: Task, given: Json, about: Json) -> ToolResult:
    """A tool server's own result, and then whatever the gateway has to add, such as a remark."""
    plain = exact.plain({key: given.get(key) for key in ("content", "_meta")}, long=float)
    content, structured = plain["content"] or [], given.get("structuredContent")
    theirs = {k: v for k, v in (plain["_meta"] or {}).items() if not k.startswith(_RESERVED)}
    meta, failed = theirs | {TASK: about}, task.status.state != tasks.COMPLETED
    if failed:
        meta[ERROR_KIND] = tasks.error_of(task).wire.kind
    said = task.status.message.parts
    added = said[1:] if given.get("isError") else said  # the first repeats the server's words
    data = None if structured is None else _as_written(structured)
    return ToolResult([*content, *_blocks(added)], data, is_error=failed, meta=meta)


def naming_conversation(result: ToolResult) -> ToolResult:
    """With its conversation's id in the text too, for a model to send back."""
    conversation = (result.meta or {})[TASK]["conversation"]
    note = f'To follow this up, call gateway_ask with conversation "{conversation}".'
    return replace(result, content=[*result.content, note])


def _next_step(task: Task, has_form: bool, link: str, form_is_open: bool) -> str:
    """For a model, which sees only the text."""
    question, answer = Question.of(task), f'call gateway_answer with task "{task.id}"'
    look, wait = f'call gateway_task with task "{task.id}"', f"wait_seconds {WAIT_SECONDS}"
    if question is None or question.is_sign_in or (question.approval and not link):
        return f"Do not ask again. To see how it ends, {look} and {wait}."
    named = "approval" if question.approval else "question"
    collect = f'{look}, {named} "{question.id}" and {wait} for the result'
    if form_is_open:
        return f"The user still has the form, and their answer will count. Meanwhile, {collect}."
    if question.elicitation and "requestedSchema" in question.elicitation:
        return f"To go on, ask the user, and {answer} and their answer as a JSON object of fields."
    if question.approval is None:
        return f"To go on, {answer} and the answer."
    if has_form:
        return (
            f"Only the user can approve this. To show them the form again, {answer}. "
            f"Or they can decide at {link} while you {collect}."
        )
    return (
        "Only the user can approve this, and a yes that you pass on does not count. "
        f"Give them this link, at which they sign in and decide: {link}\nThen {collect}."
    )


def _asked_about(task: Task) -> list[str | Json]:
    """What a task that waits has made so far, such as a draft, and any file in its question."""
    if task.status.state not in tasks.WAITING:
        return []
    said = task.status.message
    made = [each for each in tasks.results_of(task) if each.artifact_id != said.message_id]
    files = [part for part in said.parts if part.WhichOneof("content") in ("raw", "url")]
    return _blocks([*(part for each in made for part in each.parts), *files])


def _blocks(parts: Iterable[Part]) -> list[str | Json]:
    return [block for block in map(_block, parts) if block]


def _block(part: Part) -> str | Json:
    """Data is given as text too, since many clients show their model nothing else."""
    name, kind = part.filename or "file", part.media_type or "application/octet-stream"
    if part.HasField("data"):
        return _written(part)
    if part.HasField("url"):
        return {"type": "resource_link", "uri": part.url, "name": name, "mimeType": kind}
    if not part.HasField("raw"):
        return part.text
    family, content = kind.partition("/")[0], b64encode(part.raw).decode()
    if family in ("image", "audio"):
        return {"type": family, "data": content, "mimeType": kind}
    file = {"uri": f"attachment:{quote(name)}", "blob": content, "mimeType": kind}
    return {"type": "resource", "resource": file}


def _written(part: Part) -> str:
    """A data part's JSON, with its keys in order and its numbers as the agent wrote them."""
    return _as_written(protojson.dump(part.data))


def _as_written(marked: object) -> str:
    in_order = json.loads(json.dumps(marked, sort_keys=True))
    return exact.dumps({"data": in_order}).decode().removeprefix('{"data":').removesuffix("}")
