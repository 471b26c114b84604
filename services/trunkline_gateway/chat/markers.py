"""The marker that ends a reply, by which the next request says which reply it follows.

It is a Markdown link definition that nothing refers to, which a client keeps and does not show.
"""

import hashlib
import re
import secrets

_MARKER = re.compile(r"\[//\]: # \(chat:([0-9a-f]{16})\)")


def new_turn_id() -> str:
    return secrets.token_hex(8)


def marker(turn_id: str) -> str:
    return f"\n\n[//]: # (chat:{turn_id})"


def turn_named_in(text: str) -> str:
    """By its last marker, since an agent may have quoted another. It is "" if there is none."""
    return ["", *_MARKER.findall(text)][-1]


def unmarked(text: str) -> str:
    return _MARKER.sub("", text).strip()


def digest(text: str) -> str:
    """Of what a person reads. Clients trim a reply, and change its line ends."""
    return hashlib.sha256("".join(unmarked(text).split()).encode()).hexdigest()[:24]
