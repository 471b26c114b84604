"""The texts in A2A's messages and artifacts. Each function here changes them in place."""

from collections.abc import Sequence
from itertools import groupby

from google.protobuf.struct_pb2 import Struct, Value

from trunkline_gateway.guardrails.texts import (
    NAME,
    OURS,
    Change,
    Shape,
    in_file,
    in_marked_json,
    in_media_type,
    in_name,
)
from trunkline_protocols import extension
from trunkline_protocols.a2a import Artifact, Message, Part, pieces, protojson

_PROVENANCE: dict[str, Shape] = {
    **dict.fromkeys(("agent", "skill", "task", "status", "error", "tools"), NAME),
    "version": OURS,
}
_PROVENANCE["sources"] = _PROVENANCE

METADATA: dict[str, Shape] = {
    **dict.fromkeys((extension.SKILL_ID, extension.IN_REPLY_TO, extension.CONTEXT_KEYS), NAME),
    **dict.fromkeys((extension.ERROR, extension.RULE, extension.MASKED), NAME),
    extension.CONTRACT: {"tools": NAME, "sources": NAME},
    extension.HISTORY: {"role": NAME},
    extension.PROVENANCE: _PROVENANCE,
}
DATA: dict[str, Shape] = {"approval": NAME, "decision": NAME, extension.HANDOFF: {"to": NAME}}


def in_struct(held: Struct | Value, change: Change, shape: Shape = None) -> None:
    before = protojson.dump(held)
    if (after := in_marked_json(before, change, shape)) != before:
        held.CopyFrom(protojson.load(type(held), after))  # type: ignore[arg-type]


def in_holder(
    holder: Message | Artifact, change: Change, *, data: Shape = DATA, metadata: Shape = METADATA
) -> None:
    for part in holder.parts:
        in_content(part, change, data)
        _in_labels(part, change)
    if holder.metadata.fields:
        in_struct(holder.metadata, change, metadata)
    if isinstance(holder, Artifact):
        holder.name, holder.description = in_name(holder.name, change), change(holder.description)


def in_content(part: Part, change: Change, data: Shape = None) -> None:
    match part.WhichOneof("content"):
        case "text":
            if (masked := change(part.text)) != part.text:  # protobuf frees nothing written over
                part.text = masked
        case "data":
            in_struct(part.data, change, data)
        case "url":
            part.url = change(part.url)
        case "raw":
            if (content := in_file(part.raw, part.media_type, change)) != part.raw:
                part.raw = content


def _in_labels(part: Part, change: Change) -> None:
    part.filename, part.media_type = change(part.filename), in_media_type(part.media_type, change)
    if part.metadata.fields:
        in_struct(part.metadata, change)


def glue_chunks(holder: Message | Artifact) -> None:
    """Make one part of each text or file that is known to have come in chunks."""
    whole = pieces.whole_parts(holder)
    if pieces.CHUNKED in holder.metadata:
        whole = _with_whole_files(whole)
    if len(whole) < len(holder.parts):
        glued = type(holder)(parts=whole)
        del holder.parts[:]
        holder.parts.extend(glued.parts)


def _with_whole_files(parts: Sequence[Part]) -> list[Part]:
    whole: list[Part] = []
    for kind, run in groupby(parts, lambda p: p.HasField("raw") and (p.media_type, p.filename)):
        first, *rest = run
        if kind and rest:
            content = b"".join(part.raw for part in (first, *rest))
            first = Part(raw=content, media_type=kind[0], filename=kind[1], metadata=first.metadata)
            rest = []
        whole += [first, *rest]
    return whole


def across(run: Sequence[Part], change: Change) -> None:
    """For text parts that may be pieces of one text. Call it before each is changed by itself.

    If something is found in them together that is not found in each, the first takes all the text.
    """
    texts = [part for part in run if part.text]
    if len(texts) < 2:
        return
    joined = "".join(part.text for part in texts)
    if (masked := change(joined)) not in (joined, "".join(change(part.text) for part in texts)):
        for part in texts:
            part.text = ""
        texts[0].text = masked
