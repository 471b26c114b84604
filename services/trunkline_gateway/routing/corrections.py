"""The stored corrections, and which of them quote a user, so that erasing the user takes them."""

import unicodedata
from collections.abc import Iterable

import sqlalchemy as sa

from trunkline.routing.corrections import wording
from trunkline.routing.text import words
from trunkline.storage import exclusive, upsert
from trunkline_gateway.hops import HOPS, Hop
from trunkline_protocols.a2a import Role
from trunkline_protocols.a2a.parts import derived_id, text_of

_READ = 10_000
"""How much of each message is compared."""
_FEWEST_LETTERS = 16
"""For a part of a text to count as a quotation of it. Anyone might say less."""

CORRECTIONS = sa.Table(
    "corrections",
    HOPS.metadata,
    sa.Column("text", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, nullable=False),
)
QUOTES = sa.Table(
    "quotes",
    HOPS.metadata,
    sa.Column("principal", sa.Text, primary_key=True),
    sa.Column("wording", sa.Text, primary_key=True),
)
"""A digest of each correction that quotes a user whose own message is no longer here to show it."""


def note_quotes(db: sa.Connection, roots: Iterable[Hop]) -> None:
    """Before the messages of these tasks are erased."""
    corrected = {text: _letters(text) for text in db.scalars(sa.select(CORRECTIONS.c.text))}
    for hop in roots if corrected else ():
        own = (message for message in hop.task.history if message.role == Role.ROLE_USER)
        said = {_letters(text_of(message)) for message in own}
        for text, letters in corrected.items():
            if any(_quotes(letters, each) for each in said):
                upsert(db, QUOTES, {"principal": hop.owner, "wording": derived_id(wording(text))})


def is_quoted(db: sa.Connection, user: str) -> bool:
    return bool(db.scalar(sa.select(sa.exists().where(QUOTES.c.principal == user))))


def delete_quotes(db: sa.Connection, user: str) -> int:
    """Says how many corrections that was."""
    exclusive(db, "corrections")
    theirs = set(db.scalars(sa.select(QUOTES.c.wording).filter_by(principal=user)))
    stored = db.scalars(sa.select(CORRECTIONS.c.text))
    quoting = [text for text in stored if derived_id(wording(text)) in theirs]
    db.execute(CORRECTIONS.delete().where(CORRECTIONS.c.text.in_(quoting)))
    db.execute(QUOTES.delete().where(QUOTES.c.wording.in_(theirs)))
    return len(quoting)


def _letters(text: str) -> str:
    """Whatever its case, spacing and punctuation."""
    plain = unicodedata.normalize("NFKC", text[:_READ]).casefold()
    return "".join(words(plain)) or plain.strip()


def _quotes(correction: str, said: str) -> bool:
    """An operator may have cut the words short, or added to them."""
    shorter, longer = sorted([correction, said], key=len)
    return shorter == longer or (len(shorter) >= _FEWEST_LETTERS and shorter in longer)
