"""Messages and artifacts, to and from plain text and JSON."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import Message as Proto
from google.protobuf.struct_pb2 import Struct, Value
from pydantic import BaseModel, TypeAdapter, ValidationError

from trunkline_protocols.a2a import Artifact, Message, Part, Role, exact, protojson, storable
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import File, Json

P = TypeVar("P", bound=Proto)
M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
_adapter: Any = cache(TypeAdapter)
_FREE_FORM = (Struct, Value)
PLAIN_TYPES = ("", "text/plain", "application/json")
"""The media types that say nothing more of a text or a data part."""
_CANONICAL = json.JSONEncoder(sort_keys=True)


def new_id() -> str:
    """A version 7 UUID. It begins with the time, so the rows of one commit share index pages."""
    return _uuid(f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}", version=7)


def derived_id(*sources: object) -> str:
    """An id that is the same whenever it is made from the same things, so a retry is known."""
    return _uuid(hashlib.sha256(_CANONICAL.encode(sources).encode()).hexdigest(), version=4)


def _uuid(hex: str, version: int) -> str:
    variant = "89ab"[int(hex[16], 16) % 4]
    return f"{hex[:8]}-{hex[8:12]}-{version}{hex[13:16]}-{variant}{hex[17:20]}-{hex[20:32]}"


def to_json(proto: Proto, long: Callable[[str], Any] = str) -> Json:
    """As Python values. See `exact.plain` for what becomes of a number."""
    inside = isinstance(proto, _FREE_FORM)
    return cast(Json, exact.plain(protojson.dump(proto), inside=inside, long=long))


def from_json(kind: type[P], value: Json) -> P:
    return protojson.load(kind, exact.marked(value, inside=kind in _FREE_FORM))


def copy(proto: P) -> P:
    clone = type(proto)()
    clone.CopyFrom(proto)
    return clone


def _parts(text: str, data: Any) -> list[Part]:
    parts = [Part(text=text)] if text or data is None else []
    if data is not None:
        parts.append(from_json(Part, {"data": data, "mediaType": "application/json"}))
    return parts


def agent_message(text: str, data: Any = None, metadata: Json | None = None) -> Message:
    message = Message(
        message_id=new_id(),
        role=Role.ROLE_AGENT,
        parts=_parts(text, data),
        metadata=exact.marked(metadata),
    )
    storable.repair(message)
    return message


def user_message(
    text: str, data: Any = None, metadata: Json | None = None, *, id: str = "", task_id: str = ""
) -> Message:
    return Message(
        message_id=id or new_id(),
        task_id=task_id,
        role=Role.ROLE_USER,
        parts=_parts(text, data),
        metadata=exact.marked(metadata),
    )


def artifact(
    id: str, name: str, text: str, data: Any, metadata: Json | None = None, file: File | None = None
) -> Artifact:
    parts = _parts(text, data) if text or data is not None or not file else []
    if file:
        parts.append(file_part(file))
    made = Artifact(artifact_id=id, name=name, parts=parts, metadata=exact.marked(metadata))
    storable.repair(made)
    return made


def file_part(file: File) -> Part:
    return Part(filename=file.name, media_type=file.media_type, raw=file.content, url=file.url)


def files_of(holder: Message | Artifact) -> list[File]:
    return [
        File(
            name=part.filename,
            media_type=part.media_type,
            content=part.raw if part.HasField("raw") else None,
            url=part.url if part.HasField("url") else None,
        )
        for part in holder.parts
        if part.WhichOneof("content") in ("raw", "url")
    ]


def text_of(holder: Message | Artifact) -> str:
    return "\n".join(part.text for part in holder.parts if part.text)


def data_of(holder: Message | Artifact, long: Callable[[str], Any] = str) -> Any:
    """The first data part, or None."""
    return next((to_json(part.data, long) for part in holder.parts if part.HasField("data")), None)


def all_data(holder: Message | Artifact) -> list[Any]:
    return [to_json(part.data) for part in holder.parts if part.HasField("data")]


def fields_of(message: Message) -> Json | None:
    """The message's data, if that is one object. Only then does it have fields."""
    found = [part.data for part in message.parts if part.HasField("data")]
    return to_json(found[0]) if len(found) == 1 and found[0].HasField("struct_value") else None


def input_of(message: Message) -> Json | None:
    """For a skill that takes one object: the message's, or None if it has no data."""
    check_one_object(message)
    return fields_of(message)


def check_one_object(message: Message) -> None:
    found = [part.data for part in message.parts if part.HasField("data")]
    if len(found) > 1:
        raise Invalid(
            f"this skill takes one data part as its input, and this message has {len(found)}"
        )
    if found and not found[0].HasField("struct_value"):
        raise Invalid("the data part must be a JSON object of the skill's fields")


def sent_message(body: bytes) -> Message | None:
    """The message in the body of a JSON-RPC or an HTTP+JSON request, if it has one."""
    try:
        request = exact.loads(body or b"{}")
        sent = (request.get("params") or request).get("message")
        return None if sent is None else ParseDict(sent, Message(), ignore_unknown_fields=True)
    except (ValueError, AttributeError, TypeError, RecursionError, ParseError):
        raise Invalid("the body is not one A2A request in JSON") from None


def in_metadata(message: Message, key: str, kind: type[T]) -> T | None:
    """What the message's metadata has under one of our extension's keys."""
    if key not in message.metadata:
        return None
    try:
        return cast(T, _adapter(kind).validate_python(to_json(message.metadata.fields[key])))
    except ValidationError as error:
        raise Invalid(f"metadata.{key} is malformed: {explain(error)}") from None


def named_part(message: Message | Artifact, name: str, model: type[M]) -> M | None:
    """The data part of the form `{name: {...}}`, such as an approval."""
    for part in message.parts:
        if part.HasField("data") and name in part.data.struct_value.fields:
            try:
                return model.model_validate(to_json(part.data)[name])
            except ValidationError as error:
                raise Invalid(f"malformed {name}: {explain(error)}") from None
    return None
