"""An agent's reply in JSON, read as A2A 1.0 whichever form it took.

This is the one place that knows how agents bend the protocol. Many mix the two versions in one
stream, so each object is known by what it holds, and not by what the card promised.
"""

import base64
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic.alias_generators import to_camel

from trunkline_protocols import a2a
from trunkline_protocols.a2a import protojson
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.extension import Json

Reply = a2a.Event | a2a.Message

_STATES = {
    name.removeprefix("TASK_STATE_").replace("_", ""): name
    for name in a2a.TaskState.keys()  # noqa: SIM118
} | {
    alias: f"TASK_STATE_{state}"
    for state, aliases in {
        "WORKING": "UNSPECIFIED UNKNOWN PENDING RUNNING INPROGRESS",
        "COMPLETED": "COMPLETE",
        "CANCELED": "CANCELLED",
    }.items()
    for alias in aliases.split()
}
_WELL_FORMED_STATES = tuple(dict.fromkeys(_STATES.values()))
_STATE_NOISE = re.compile(r"^TASK_?STATE|[^A-Z]")
_WRAPPER_NOISE = re.compile(r"^task([AS])|Event$")
"""As in `taskStatusUpdateEvent`."""
_WRAPPERS: dict[str, type[Reply]] = {
    "task": a2a.Task,
    "statusUpdate": a2a.TaskStatusUpdateEvent,
    "artifactUpdate": a2a.TaskArtifactUpdateEvent,
    "message": a2a.Message,
    "msg": a2a.Message,
}
_OF_A_PART = {"kind", "type", "metadata", "mediaType", "mimeType", "filename"}


class Unreadable(ValueError):
    """A reply whose meaning is not clear. It says what the reply has, and repeats none of it."""


def read(result: Any, *, boxed: bool = False) -> Reply | None:
    """None for a notice that has nothing of a task in it.

    With `boxed`, a part's data is inside a field `data` of its own, as in 0.3's HTTP+JSON.
    """
    if not boxed and (reply := as_it_came(result)):
        return reply
    return mended(result, boxed=boxed)


def as_it_came(result: Any) -> Reply | None:
    """A reply in 1.0 that has nothing to mend, as most have. It is read at half the cost.

    It means the same as if it were `mended`, but keeps empty metadata and all of a timestamp.
    """
    if type(result) is not dict or len(result) != 1:
        return None
    ((key, fields),) = result.items()
    reply = protojson.load_if_usual(_WRAPPERS[key], fields) if key in _WRAPPERS else None
    return reply if reply and _is_complete(reply) else None


def _is_complete(read: Reply | a2a.Artifact) -> bool:
    """It lacks nothing that `_Reader` would fill in."""
    if isinstance(read, a2a.TaskArtifactUpdateEvent):
        return _is_complete(read.artifact)
    if isinstance(read, a2a.Artifact):
        return bool(read.artifact_id) and all(map(_is_plain, read.parts))
    if isinstance(read, a2a.Message):
        return bool(read.message_id and read.role) and all(map(_is_plain, read.parts))
    status = read.status
    held: list[a2a.Message | a2a.Artifact] = [status.message] if status.HasField("message") else []
    if isinstance(read, a2a.Task):
        if len(read.artifacts) > 1:  # two may have one id
            return False
        held += *read.history, *read.artifacts
    return bool(status.state) and all(map(_is_complete, held))


def _is_plain(part: a2a.Part) -> bool:
    return bool(part.WhichOneof("content")) and not part.HasField("metadata")


def mended(result: Any, *, boxed: bool = False) -> Reply | None:
    """As `read`, for a reply in any form."""
    if found := _kind_of(fields := _object(result, "a result")):
        return protojson.load(found[0], _Reader(boxed).mend(*found), lenient=True)
    if '"parts":' in json.dumps(fields):
        raise Unreadable("content in an event of a kind that A2A does not have")
    return None


def _kind_of(fields: Json) -> tuple[type[Reply], Json] | None:
    if "status" in fields or "artifacts" in fields:
        is_task = "taskId" not in fields or "history" in fields
        if "artifacts" in fields or (is_task and fields.get("kind") != "status-update"):
            return a2a.Task, fields
        return a2a.TaskStatusUpdateEvent, fields
    if "artifact" in fields:
        return a2a.TaskArtifactUpdateEvent, fields
    if "parts" in fields or "content" in fields:
        return a2a.Message, fields
    for key, inner in fields.items():
        name = key if key in _WRAPPERS else _WRAPPER_NOISE.sub(_without_noise, key)
        if kind := _WRAPPERS.get(name):
            return kind, _object(inner, f"a {name}")
    return None


def _without_noise(found: re.Match[str]) -> str:
    return (found[1] or "").lower()


class _Reader:
    def __init__(self, boxed: bool) -> None:
        self._boxed = boxed

    def mend(self, kind: type[Reply], fields: Json) -> Json:
        if kind is a2a.Task:
            return self._task(fields)
        if kind is a2a.Message:
            return self._message(fields)
        is_status = kind is a2a.TaskStatusUpdateEvent
        return self._status_update(fields) if is_status else self._artifact_update(fields)

    def _task(self, task: Json) -> Json:
        artifacts = _objects(task.get("artifacts", ()), "an artifact")
        return {
            "id": _id(task.get("id", task.get("taskId", ""))),
            "contextId": _id(task.get("contextId", task.get("sessionId", ""))),
            "status": self._status(task.get("status", {})),
            "artifacts": _told_apart([self._artifact(each) for each in artifacts]),
            "history": [
                self._message(each) for each in _objects(task.get("history", ()), "a message")
            ],
        } | _optional(task)

    def _status_update(self, event: Json) -> Json:
        return _about(event) | {"status": self._status(event.get("status", {}))}

    def _artifact_update(self, event: Json) -> Json:
        artifact = _object(event.get("artifact"), "an artifact")
        flags = {
            name: _flag(event.get(name, artifact.get(name))) for name in ("append", "lastChunk")
        }
        return _about(event) | flags | {"artifact": self._artifact(artifact)}

    def _status(self, value: Any) -> Json:
        status = _object({"state": value} if isinstance(value, str) else value, "a status")
        mended: Json = {"state": _state(status.get("state", 0))}
        if said := status.get("message", status.get("update")):
            said = {"parts": [said]} if isinstance(said, str) else _object(said, "a message")
            mended["message"] = self._message(said)
        with suppress(KeyError, TypeError, ValueError, OverflowError):  # we keep our own time
            when = datetime.fromisoformat(status["timestamp"])
            when = when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when
            mended["timestamp"] = f"{when.isoformat()}Z"
        return mended

    def _message(self, message: Json) -> Json:
        is_user = str(message.get("role")).upper() in ("USER", "ROLE_USER", "1")
        mended = {
            "messageId": _id(message.get("messageId", message.get("id", ""))) or new_id(),
            "taskId": _id(message.get("taskId", "")),
            "contextId": _id(message.get("contextId", "")),
            "role": "ROLE_USER" if is_user else "ROLE_AGENT",
            "parts": self._parts(message.get("parts", message.get("content", ()))),
        }
        return mended | _optional(message, "extensions", "referenceTaskIds")

    def _artifact(self, artifact: Json) -> Json:
        names = (artifact.get(key) for key in ("artifactId", "id", "name", "index"))
        id = next(filter(None, names), 0)
        parts = self._parts(artifact.get("parts", artifact.get("content", ())))
        mended = {"artifactId": _id(id), "parts": parts}
        return mended | _optional(artifact, "name", "description", "extensions")

    def _parts(self, parts: Any) -> list[Json]:
        listed = parts if isinstance(parts, list | tuple) else [parts]
        return [mended for each in listed if each is not None for mended in self._part(each)]

    def _part(self, given: Any) -> list[Json]:
        """One part for each content that it has, though A2A allows it only one."""
        if isinstance(given, str):
            return [{"text": given}]
        part = _object(given, "a part")
        if part.keys() == {"root"}:  # a pydantic model of the 0.3 SDK, dumped carelessly
            return self._part(part["root"])
        about = _optional(part, "mediaType", "filename")
        contents: list[Json] = [{key: part[key]} for key in ("text", "raw", "url") if key in part]
        if "data" in part:
            contents.append({"data": self._data(part, about)})
        if "file" in part:
            contents.append(_file(_object(part["file"], "a file")))
        if not contents and part.keys() - _OF_A_PART:
            raise Unreadable("a part with no text, data or file")
        if len(contents) > 1:  # some write every field, with its default
            contents = [each for each in contents if any(each.values())] or contents[:1]
        empty: Json = {"data": None} if "data" in given else {"text": ""}
        return [about | each for each in contents or [empty]]

    def _data(self, part: Json, mended: Json) -> Any:
        data = part["data"]
        if (
            self._boxed
            and isinstance(data, dict)
            and data.keys() == {"data"}
            and "kind" not in part
        ):
            data = data["data"]
        # 0.3 has only objects as data, so the SDK wraps any other value.
        if mended.get("metadata", {}).pop("data_part_compat", False):
            if not mended["metadata"]:
                del mended["metadata"]
            return data["value"]
        return data


def _told_apart(artifacts: list[Json]) -> list[Json]:
    """Of two with one id, the second would take the place of the first."""
    seen: set[str] = set()
    for position, each in enumerate(artifacts):
        if each["artifactId"] in seen:
            each["artifactId"] += f"-{position}"
        seen.add(each["artifactId"])
    return artifacts


def _file(file: Json) -> Json:
    about = {
        "filename": file.get("name", file.get("filename", "")),
        "mediaType": file.get("mimeType", file.get("mediaType", "")),
    }
    if uri := file.get("uri") or file.get("fileWithUri") or file.get("url"):
        return about | {"url": uri}
    if "fileWithBytes" not in file:
        if "bytes" not in file:
            raise Unreadable("a file with neither bytes nor a URI")
        return about | {"raw": file["bytes"]}
    with suppress(ValueError):  # the Python SDKs encode these twice, and the JavaScript one once
        once = base64.b64decode(file["fileWithBytes"]).decode("ascii")
        base64.b64decode(once, validate=True)
        return about | {"raw": once}
    return about | {"raw": file["fileWithBytes"]}


def _object(value: Any, what: str) -> Json:
    """With its keys in camelCase, and with no nulls."""
    if not isinstance(value, dict):
        raise Unreadable(f"{what} that is not an object")
    return {
        to_camel(key) if "_" in key else key: item
        for key, item in value.items()
        if item is not None
    }


def _objects(values: Any, what: str) -> list[Json]:
    listed = values if isinstance(values, list | tuple) else [values]
    return [_object(each, what) for each in listed if each is not None]


def _about(event: Json) -> Json:
    task_id = event.get("taskId", event.get("id", ""))
    ids = {"taskId": _id(task_id), "contextId": _id(event.get("contextId", ""))}
    return ids | _optional(event)


def _optional(fields: Json, *names: str) -> Json:
    """Those of the named fields that it has, and its metadata."""
    kept = {name: fields[name] for name in names if name in fields}
    if (metadata := fields.get("metadata")) and isinstance(metadata, dict):
        kept["metadata"] = metadata
    return kept


def _id(value: Any) -> str:
    if not isinstance(value, str | int):
        raise Unreadable("an id that is not text")
    return str(value)


def _flag(value: Any) -> bool:
    return value in (True, "true", "True")


def _state(value: Any) -> str:
    if value in _WELL_FORMED_STATES:
        return str(value)
    with suppress(KeyError, ValueError, TypeError):
        name = a2a.TaskState.Name(value) if isinstance(value, int) else value
        return _STATES[_STATE_NOISE.sub("", str(name).upper())]
    raise Unreadable("a task state that A2A does not have")
