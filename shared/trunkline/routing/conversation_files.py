"""Read recorded conversations, and the cards of the agents that they were with."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, TypeVar

from charset_normalizer import from_bytes
from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from trunkline.routing.corpus import Target
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import File

T = TypeVar("T")
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Recorded(BaseModel):
    """One turn: the user's words, whom they were for, and the reply."""

    user: str
    agent: Name
    """Or `oos`, if none fits."""
    skill: str | None = None
    reply: str | None = None
    seconds: Annotated[float, Field(ge=0)] = 0
    """Since the reply before it."""


class _Skill(BaseModel):
    id: Name
    description: str | None = None
    examples: tuple[str, ...] | None = None


class _Card(BaseModel):
    description: str | None = None
    skills: list[_Skill] | None = None


_CONVERSATION = TypeAdapter(list[Recorded])
_CARDS = TypeAdapter(dict[Annotated[str, StringConstraints(pattern=r"^[^.]+$")], _Card])


def read_conversations(path: Path, agents: Collection[str]) -> list[list[Recorded]]:
    """JSON Lines: a list of turns on each line."""
    conversations = []
    for number, line in enumerate(_text(path).encode().splitlines(), 1):
        place = f"{path}, line {number}"
        turns = _parsed(_CONVERSATION, line, place, "a list of turns") if line.strip() else []
        for agent in (turn.agent for turn in turns):
            if agent != OUT_OF_SCOPE and agent not in agents:
                close = get_close_matches(agent.casefold(), agents, n=1)
                way_out = f"did you mean {close[0]}?" if close else "give its card with --cards"
                raise Invalid(f"{place}: there is no agent named {agent!r}; {way_out}")
        conversations += [turns] if turns else []
    if not conversations:
        raise Invalid(f"{path} has no conversations")
    return conversations


def read_cards(path: Path) -> list[Target]:
    """JSON: each agent's card, by name. As at the gateway, a skill without the kit may write."""
    cards = _parsed(_CARDS, _text(path).encode(), str(path), "a card for each agent's name")
    return [
        Target(
            f"{agent}.{skill.id.removeprefix(f'{agent}.')}",
            skill.description or "",
            skill.examples or (),
            "write",
        )
        for agent, card in cards.items()
        for skill in card.skills or [_Skill(id="default", description=card.description)]
    ]


def _text(path: Path) -> str:
    if (text := from_bytes(File.read(path).content or b"").best()) is None:
        raise Invalid(f"{path} is not text; save it as JSON, in UTF-8")
    return str(text)


def _parsed(shape: TypeAdapter[T], content: bytes, place: str, wanted: str) -> T:
    try:
        return shape.validate_json(content)
    except ValidationError as error:
        raise Invalid(f"{place} is not {wanted} in JSON: {explain(error)}") from None
