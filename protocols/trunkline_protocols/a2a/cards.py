"""Agent cards: to and from the skills that they declare, and their signatures."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jwt
import rfc8785
from a2a.utils import signing
from a2a.utils.errors import InvalidParamsError
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import Error as JsonError
from google.protobuf.message import Error as ProtobufError
from pydantic import ValidationError

from trunkline_protocols import extension
from trunkline_protocols.a2a import AgentCard, protojson
from trunkline_protocols.a2a.parts import to_json
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json, SkillSpec

CARD_PATH = "/.well-known/agent-card.json"
_MODES = ["text/plain", "application/json"]
_DETAILS = {"effect": "effect", "input_schema": "inputSchema", "output_schema": "outputSchema"}
_BEARER = {"scheme": "Bearer", "bearerFormat": "JWT"}
_ORIGINAL = "trunkline:original"
_MOST_SIGNATURES = 16
UNREADABLE = (
    *(JsonError, ProtobufError, ValueError, TypeError),
    *(LookupError, AttributeError, OverflowError, RecursionError, SystemError),
)
"""What protobuf and the SDK raise for a card that they cannot hold. The last: a broken key."""


@dataclass(frozen=True)
class Endpoints:
    """Where an agent is served, and whether it sends push notifications."""

    url: str
    grpc: str = ""
    """As HOST:PORT."""
    tenant: str = ""
    """gRPC has no paths, so this tells one agent's door from another's. 0.3 cannot send it."""
    push: bool = False


def build_card(
    name: str, description: str, version: str, url: str, skills: Iterable[SkillSpec]
) -> AgentCard:
    written = card_json(name, description, version, Endpoints(url), skills)
    return protojson.load(AgentCard, written, lenient=True)


def read_card(card: Json) -> AgentCard:
    """Of either version."""
    from a2a.client.card_resolver import parse_agent_card  # which imports httpx2

    return parse_agent_card(deepcopy(card))


def card_json(
    name: str,
    description: str,
    version: str,
    at: Endpoints,
    skills: Iterable[SkillSpec],
    store: str = "",
) -> Json:
    """A card as it is served, with the fields of 1.0 and of 0.3, which each reads past.

    By way of protobuf, its schemas would cost many times more.
    """
    skills = list(skills)
    details = {
        skill.name: {wire: getattr(skill, field) for field, wire in _DETAILS.items()}
        for skill in skills
    }
    ours = {
        "uri": extension.URI,
        "description": "A message's metadata may name a skillId. A data part is the input.",
        "params": {"skills": details} | ({"store": store, "reportsInput": True} if store else {}),
    }
    return {
        "name": name,
        "description": description or name,
        "version": version or "0",
        **_interfaces(at),
        "capabilities": {"streaming": True, "pushNotifications": at.push, "extensions": [ours]},
        "securitySchemes": {
            "bearer": {"httpAuthSecurityScheme": _BEARER, "type": "http"} | _BEARER
        },
        "security": [{"bearer": []}],
        "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
        "defaultInputModes": _MODES,
        "defaultOutputModes": _MODES,
        "skills": [
            {
                "id": skill.name,
                "name": skill.name,
                "description": skill.description or skill.name,
                "tags": list(skill.tags or [skill.effect]),
                "examples": list(skill.examples),
            }
            for skill in skills
        ],
    }


def _interfaces(at: Endpoints) -> Json:
    places = {"JSONRPC": at.url, "HTTP+JSON": at.url.rstrip("/"), "GRPC": at.grpc}
    current = [
        {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"}
        | ({"tenant": at.tenant} if binding == "GRPC" and at.tenant else {})
        for binding, url in places.items()
        if url
    ]
    legacy = [each | {"protocolVersion": "0.3"} for each in current if "tenant" not in each]
    return {
        "supportedInterfaces": current + legacy,
        "url": at.url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
        "additionalInterfaces": [
            {"url": each["url"], "transport": each["protocolBinding"]} for each in legacy
        ],
    }


def missing_from(card: AgentCard) -> str:
    """The fields that A2A requires and the card lacks, if any."""
    try:
        validate_proto_required_fields(card)
    except InvalidParamsError as error:
        return f"it has no {', '.join(each['field'] for each in (error.data or {})['errors'])}"
    return ""


def speaks_extension(card: AgentCard) -> bool:
    """Whether the agent promises to run only the skill that it is sent, and each message once."""
    return any(declared.uri == extension.URI for declared in card.capabilities.extensions)


def store_of(card: AgentCard) -> str:
    """A name for where a kit service keeps its tasks. Instances that give the same are replicas."""
    return str(_params(card).get("store", ""))


def reports_input(card: AgentCard) -> bool:
    """Whether it has each input counted in running totals. A kit of release 0.1 does not."""
    return _params(card).get("reportsInput") is True


def _params(card: AgentCard) -> Json:
    ours = [each for each in card.capabilities.extensions if each.uri == extension.URI]
    return to_json(ours[-1].params) if ours else {}


def skills_of(card: AgentCard) -> list[SkillSpec]:
    """A card's skills. Without our extension nothing says that one only reads, so it may write."""
    details: Json = _params(card).get("skills", {})
    try:
        return [
            SkillSpec(
                name=skill.id,
                description=skill.description,
                examples=tuple(skill.examples),
                tags=tuple(skill.tags),
                **{
                    field: details[skill.id][wire]
                    for field, wire in _DETAILS.items()
                    if skill.id in details and wire in details[skill.id]
                },
            )
            for skill in card.skills
        ]
    except ValidationError as error:
        raise Invalid(f"the card's skill details are malformed: {explain(error)}") from None
    except TypeError:
        raise Invalid("the card's skill details must be an object for each skill") from None


def signed(card: Json, key: Any, *, alg: str, kid: str, jku: str) -> Json:
    return card | {"signatures": [_signature(json.dumps(card), key, alg, kid, jku)]}


@lru_cache(maxsize=256)
def _signature(card: str, key: Any, alg: str, kid: str, jku: str) -> Json:
    """The canonical form of a card with many schemas takes a tenth of a second."""
    header = signing.ProtectedHeader(alg=alg, kid=kid, jku=jku, typ="JOSE")
    whole = signing.create_agent_card_signer(key, header)(read_card(json.loads(card)))
    return to_json(whole.signatures[0])


def keep_original(card: AgentCard, written: str) -> None:
    """A signature is of the card as it was written, so the two are kept and stored together."""
    card.signatures.add().header[_ORIGINAL] = written


def verify(agent: str, card: AgentCard, keys: Sequence[Json]) -> None:
    """With these keys alone. No `jku` is fetched, since the card itself chooses that."""
    kept = [each.header[_ORIGINAL] for each in card.signatures if _ORIGINAL in each.header]
    written = json.loads(str(kept[0]), strict=False) if kept else to_json(card)
    for key in map(jwt.PyJWK, keys):
        for check in _verify_as_read, _verify_as_written:
            with suppress(signing.SignatureVerificationError, jwt.PyJWTError, *UNREADABLE):
                return check(written, key)
    raise Invalid(f"the card of {agent} is not signed with any of its card_keys")


def _verify_as_read(written: Json, key: jwt.PyJWK) -> None:
    """The SDK signs a card as it holds it, in the form of 1.0."""
    signing.create_signature_verifier(lambda *_: key, [key.algorithm_name])(read_card(written))


def _verify_as_written(written: Json, key: jwt.PyJWK) -> None:
    """Other signers, and those of 0.3, sign the JSON that they serve."""
    signed = rfc8785.dumps({name: value for name, value in written.items() if name != "signatures"})
    payload = jwt.utils.base64url_encode(signed).decode()
    for each in written["signatures"][:_MOST_SIGNATURES]:
        with suppress(jwt.PyJWTError):
            token = f"{each['protected']}.{payload}.{each['signature']}"
            jwt.api_jws.decode(token, key, [key.algorithm_name])
            return
    raise jwt.InvalidSignatureError
