"""All that a held request would tell its agent, as its approver is shown it."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from trunkline_protocols.a2a import Part, SendMessageRequest, exact, parts
from trunkline_protocols.extension import CONTEXT, GRANT, HISTORY, SKILL_ID, URI, Json

_NOT_SHOWN = (SKILL_ID, GRANT, CONTEXT, HISTORY)
"""Context and history are never stored in a task, and the fleet file chooses them."""
_NOT_ASCII = re.compile(r"[^ -~]")
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]")
_MEDIA_TYPE = re.compile(r"([\w.+*-]{1,40}/[\w.+*-]{1,80}|text|json)?", re.ASCII)


def all_of(request: SendMessageRequest, extensions: Iterable[str]) -> Json:
    """The input alone, if there is nothing else. `extensions` are those of the header."""
    message, modes = request.message, request.configuration.accepted_output_modes
    metadata = {k: v for k, v in parts.to_json(message.metadata).items() if k not in _NOT_SHOWN}
    fields, details = parts.fields_of(message), list(map(_details, message.parts))
    beside = {
        "text": parts.text_of(message),
        "files": [
            file.url or f"{file.name} (SHA-256 {hashlib.sha256(file.content or b'').hexdigest()})"
            for file in parts.files_of(message)
        ],
        "dataParts": parts.all_data(message) if fields is None else [],
        "partDetails": details if any(details) else [],
        "metadata": metadata,
        "requestMetadata": parts.to_json(request.metadata),
        "extensions": sorted({*extensions, *message.extensions} - {URI}),
        "acceptedOutputModes": [mode for mode in modes if not _MEDIA_TYPE.fullmatch(mode)],
    }
    beside = {key: value for key, value in beside.items() if value}
    shown: Json = _in_digits(beside | {"data": fields or {}} if beside else fields or {})
    return shown


def visibly(written: str) -> str:
    """JSON, with an escape for each character that shows as nothing, or that reorders others."""
    return _NOT_ASCII.sub(lambda found: _escaped(found[0]), written)


def _escaped(character: str) -> str:
    is_seen = character.isprintable() and not _BLANK.match(character)
    return character if is_seen else json.dumps(character)[1:-1]


def _details(part: Part) -> Json:
    """What the part says beside its content, unless that is usual or is shown with its file."""
    kind, is_file = part.media_type, part.WhichOneof("content") in ("raw", "url")
    usual = _MEDIA_TYPE.fullmatch(kind) if is_file else kind in parts.PLAIN_TYPES
    details = {
        "filename": "" if part.HasField("raw") else part.filename,
        "mediaType": "" if usual else kind,
        "metadata": parts.to_json(part.metadata),
    }
    return {key: value for key, value in details.items() if value}


def _in_digits(value: Any) -> Any:
    """A browser would round a large integer, and a digest cannot cover one, so it is a string."""
    if isinstance(value, dict):
        return {key: _in_digits(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_in_digits, value))
    return str(value) if isinstance(value, int) and abs(value) >= exact.SAFE else value
