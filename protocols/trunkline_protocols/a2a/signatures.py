"""Signed agent cards."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jwt
from a2a.utils import signing

from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import read_card
from trunkline_protocols.a2a.parts import to_json
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json


def signed(card: Json, key: Any, *, alg: str, kid: str, jku: str) -> Json:
    return card | {"signatures": [_signature(json.dumps(card), key, alg, kid, jku)]}


@lru_cache(maxsize=256)
def _signature(card: str, key: Any, alg: str, kid: str, jku: str) -> Json:
    """The canonical form of a card with many schemas takes a tenth of a second."""
    header = signing.ProtectedHeader(alg=alg, kid=kid, jku=jku, typ="JOSE")
    whole = signing.create_agent_card_signer(key, header)(read_card(json.loads(card)))
    return to_json(whole.signatures[0])


def verify(agent: str, card: AgentCard, keys: Sequence[Json]) -> None:
    """With these keys alone. No `jku` is fetched, since the card itself chooses that."""
    for key in map(jwt.PyJWK, keys):
        try:
            verifier = signing.create_signature_verifier(
                lambda *_, key=key: key, [key.algorithm_name]
            )
            return verifier(card)
        except signing.SignatureVerificationError:
            continue
    raise Invalid(f"the card of {agent} is not signed with any of its card_keys")
