"""Text that arrives in pieces: the tokens of one text, or statements that each stand alone.

A2A says which only for the chunks of an artifact. Elsewhere the pieces themselves must show it.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from trunkline_protocols.a2a import Artifact, Message, Part

CHUNKED = "chunked"
"""In an artifact's metadata: it came in chunks, so nothing belongs between its parts."""

MCP = "mcp"
"""In an artifact's metadata: it is a tool's result, each of whose parts is a block of its own."""
_STOPS = (".", "!", "?", ":", "…", "。")
_WITHIN = (*_STOPS, ",", ";", "'", "、")
_TOKEN_LENGTH, _SIGN_OFF_LENGTH = 12, 40
_DONE = re.compile(r"\b(done|finished|completed?|succe\w+)\W*$", re.IGNORECASE)
_BEGINS_WITH_A_STOP = re.compile(r"[.,!?](?![^\W\d]|[./])")
_ONLY_DONE = re.compile(
    r"\W*((the )?(task|request|job) )?(is |was |has been )?"
    r"(done|finished|completed?|succeeded|success|ok)( successfully)?\W*",
    re.IGNORECASE,
)


def are_tokens(texts: Sequence[str]) -> bool:
    """Some piece carries the space between two words, or most break a sentence off."""
    if share_a_space(texts):
        return True
    joints = list(pairwise(filter(None, texts)))
    if any(_BEGINS_WITH_A_STOP.match(after) for _, after in joints):
        return True
    if not joints or (first := joints[0][0][0]).islower() or first.isdigit():
        return False  # as a list of names would begin
    return 2 * sum(breaks_off(*joint) for joint in joints) > len(joints)


def share_a_space(texts: Sequence[str]) -> bool:
    return any(" " in (before[-1], after[0]) for before, after in pairwise(filter(None, texts)))


def breaks_off(before: str, after: str) -> bool:
    goes_on = (after[0].isalpha() and not after[0].isupper()) or after[0] in _WITHIN
    short = min(len(before), len(after)) <= _TOKEN_LENGTH
    return goes_on and short and not before.endswith(_STOPS)


def runs_on(earlier: Sequence[str], text: str) -> bool:
    """Whether it is the next token of these."""
    return are_tokens([*earlier, text]) and not stand_apart(earlier[-1], text)


def stand_apart(before: str, after: str) -> bool:
    """One of the two is plainly a statement, and nothing keeps it from running into the other."""
    if before[-1].isspace() or not after[0].isupper():
        return False
    return is_statement(before) or (before.endswith(_STOPS) and is_statement(after))


def is_statement(text: str) -> bool:
    return len(text) > _TOKEN_LENGTH and " " in text.strip()


def is_sentence(text: str) -> bool:
    """A whole one, and not a notice such as "Searching the tables..."."""
    text = text.rstrip()
    ends = text.endswith((".", "!", "?", "。")) and not text.endswith("...")
    return ends and not (text[0].islower() or text[0].isspace())


def has_content(parts: Iterable[Part]) -> bool:
    return any(part.text.strip() or not part.HasField("text") for part in parts)


def says_only_done(text: str) -> bool:
    return len(text) < _SIGN_OFF_LENGTH and bool(_ONLY_DONE.fullmatch(text))


def is_sign_off(text: str) -> bool:
    """As in "Processing complete.", which may follow an answer and is seldom one."""
    return says_only_done(text) or (len(text) < _SIGN_OFF_LENGTH and bool(_DONE.search(text)))


def glued(parts: Iterable[Part]) -> list[Part]:
    """With each run of text parts of one kind as one part."""
    whole: list[Part] = []
    for kind, run in groupby(parts, lambda p: p.HasField("text") and (p.media_type, p.filename)):
        first, *rest = run
        if kind and rest:
            text = "".join(part.text for part in (first, *rest))
            first, rest = Part(text=text, media_type=kind[0], filename=kind[1]), []
        whole += [first, *rest]
    return whole


def whole_parts(holder: Artifact | Message) -> Sequence[Part]:
    """Its parts as a person should read them, with no text broken up."""
    parts = holder.parts
    if len(parts) < 2 or MCP in holder.metadata:
        return list(parts)
    if CHUNKED in holder.metadata or are_tokens([p.text for p in parts]):
        return glued(parts)
    return list(parts)
