"""Signed agent cards."""

from collections.abc import Sequence
from typing import Any

import jwt
from a2a.utils import signing

from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import read_card
from trunkline_protocols.a2a.parts import to_json
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json


def signed(card: Json, key: Any, *, alg: str, kid: str, jku: str) -> Json:
    header = signing.ProtectedHeader(alg=alg, kid=kid, jku=jku, typ="JOSE")
    whole = signing.create_agent_card_signer(key, header)(read_card(card))
    return card | {"signatures": list(map(to_json, whole.signatures))}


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
