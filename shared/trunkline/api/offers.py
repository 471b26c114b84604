"""What the gateway tells an agent of the models that it may use."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Literal

from trunkline.fleet.models import GatewayModel
from trunkline_protocols.extension import Value


class OfferedModel(Value):
    """One of the gateway's models, with what a client must know to word a request for it."""

    id: str
    """Its name in the fleet file."""
    provider: Literal["openai", "anthropic"]
    """Whose wire format it speaks."""
    name: str
    """Its name at the provider."""
    token_limit_field: str
    """The field in which a chat request gives its limit on output."""


def offered_to(agent: str, team: str, models: Mapping[str, GatewayModel]) -> list[OfferedModel]:
    """In the order of the fleet file."""
    return [
        OfferedModel(
            id=id, provider=each.provider, name=each.name, token_limit_field=each.token_limit_field
        )
        for id, each in models.items()
        if each.lists(agent, team)
    ]


def models_claim(offered: Sequence[OfferedModel]) -> str | None:
    """A digest for a hop token, from which a service knows that its own list is out of date."""
    listed = "".join(each.model_dump_json() for each in offered)
    return sha256(listed.encode()).hexdigest()[:16] if offered else None
