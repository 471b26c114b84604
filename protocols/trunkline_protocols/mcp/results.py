"""A tool's result as a task holds it, and back again. Numbers are marked, as `exact` marks them.

Each content block is one part of the kind that A2A has for it, so that any caller can read it and
guardrails can check it. What else the block says is in the part's metadata, under `mcp`.
"""

from base64 import b64decode, b64encode
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value

from trunkline_protocols.a2a import Artifact, Message, Part, Task, pieces, protojson, storable
from trunkline_protocols.a2a.parts import agent_message, new_id
from trunkline_protocols.extension import Json

MCP = pieces.MCP
"""The metadata key of a result's artifact, of its parts, and of a message about the call."""
_STRUCTURED = "structuredContent"
_FOR_THE_GATEWAY = "io.modelcontextprotocol/"


def artifact_of(result: Json) -> Artifact:
    """Raises `ValueError` if it is not a result, and `Invalid` if it is too deep to store."""
    blocks = result.get("content", [])
    if not (isinstance(blocks, list) and all(isinstance(each, dict) for each in blocks)):
        raise ValueError("its content is not a list of blocks")
    made = Artifact(artifact_id=new_id(), name="result", parts=map(_part, blocks))
    if result.get(_STRUCTURED) is not None:
        made.parts.append(_data_part(result[_STRUCTURED]))
    about: Json = {"isError": True} if result.get("isError") else {}
    if isinstance(meta := result.get("_meta"), dict) and (
        meta := {key: value for key, value in meta.items() if not key.startswith(_FOR_THE_GATEWAY)}
    ):
        about["_meta"] = meta
    if not made.parts:  # A2A wants one
        made.parts.add(text="")
        about["empty"] = True
    _note(made.metadata, about)
    storable.repair(made)
    return made


def result_in(task: Task) -> Json | None:
    """The result as MCP writes it, or None if the task holds no tool's result."""
    held = next((each for each in task.artifacts if MCP in each.metadata), None)
    if held is None:
        return None
    about = _noted(held.metadata)
    result: Json = {"content": [], "isError": about.get("isError") is True}
    for part in () if about.get("empty") else held.parts:
        if part.HasField("data") and MCP not in part.metadata:
            result[_STRUCTURED] = protojson.dump(part.data)
        else:
            result["content"].append(_block(part))
    return result | ({"_meta": about["_meta"]} if "_meta" in about else {})


def progress_message(progress: Json) -> Message:
    """From the parameters of a progress notification."""
    counts: Json = {key: progress[key] for key in ("progress", "total") if key in progress}
    in_words = " of ".join(f"{n:g}" for n in counts.values() if isinstance(n, int | float))
    said = progress.get("message")
    message = agent_message(said if said and isinstance(said, str) else f"Progress: {in_words}")
    _note(message.metadata, counts)
    storable.repair(message)
    return message


def note_error(message: Message, error: Json) -> None:
    """Keep the JSON-RPC error that a task's last message tells of."""
    _note(message.metadata, {"error": error})
    storable.repair(message)


def error_in(task: Task) -> Json | None:
    """The `code`, `message` and `data` of the JSON-RPC error with which the server answered."""
    error = _noted(task.status.message.metadata).get("error")
    return error if isinstance(error, dict) else None


def _part(block: Json) -> Part:
    rest = dict(block)
    match block:
        case {"type": "text", "text": str()}:
            part = Part(text=rest.pop("text"))
            if len(rest) == 1:
                return part
        case {"type": "image" | "audio", "data": str()}:
            part = Part(raw=b64decode(rest.pop("data")), media_type=_taken(rest, "mimeType"))
        case {"type": "resource_link", "uri": str()}:
            named, kind = _taken(rest, "name"), _taken(rest, "mimeType")
            part = Part(url=rest.pop("uri"), filename=named, media_type=kind)
        case {"type": "resource", "resource": {"text": str()} | {"blob": str()}}:
            inner = rest["resource"] = dict(block["resource"])
            part = Part(media_type=_taken(inner, "mimeType"))
            if isinstance(inner.get("text"), str):
                part.text = inner.pop("text")
            else:
                part.raw = b64decode(inner.pop("blob"))
        case _:  # a kind that is newer than this code
            part, rest = _data_part(block), {}
    _note(part.metadata, rest)
    return part


def _block(part: Part) -> Any:
    block = _noted(part.metadata)
    kind = {"mimeType": part.media_type} if part.media_type else {}
    if part.HasField("data"):
        return protojson.dump(part.data)
    if part.HasField("url"):
        return block | kind | {"uri": part.url, "name": part.filename}
    encoded = b64encode(part.raw).decode()
    if isinstance(inner := block.get("resource"), dict):
        content = {"blob": encoded} if part.HasField("raw") else {"text": part.text}
        return block | {"resource": inner | kind | content}
    if part.HasField("raw"):
        return block | kind | {"data": encoded}
    return block | {"type": "text", "text": part.text}


def _taken(block: Json, key: str) -> str:
    return str(block.pop(key)) if isinstance(block.get(key), str) else ""


def _data_part(value: Any) -> Part:
    return Part(data=protojson.load(Value, value), media_type="application/json")


def _note(metadata: Struct, about: Json) -> None:
    metadata.fields[MCP].CopyFrom(protojson.load(Value, about))


def _noted(metadata: Struct) -> Json:
    about = protojson.dump(metadata.fields[MCP]) if MCP in metadata else {}
    return about if isinstance(about, dict) else {}
