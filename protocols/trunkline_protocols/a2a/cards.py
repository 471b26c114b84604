"""Agent cards, to and from the skills that they declare."""

from collections.abc import Iterable

from pydantic import ValidationError

from trunkline_protocols import extension
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.parts import from_json, to_json
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json, SkillSpec

CARD_PATH = "/.well-known/agent-card.json"
_MODES = ["text/plain", "application/json"]
_DETAILS = {"effect": "effect", "input_schema": "inputSchema", "output_schema": "outputSchema"}


def build_card(
    name: str, description: str, version: str, url: str, skills: Iterable[SkillSpec]
) -> AgentCard:
    return from_json(AgentCard, card_json(name, description, version, url, skills))


def card_json(
    name: str, description: str, version: str, url: str, skills: Iterable[SkillSpec]
) -> Json:
    """A card as it is served. By way of protobuf, its schemas would cost many times more."""
    skills = list(skills)
    details = {
        skill.name: {wire: getattr(skill, field) for field, wire in _DETAILS.items()}
        for skill in skills
    }
    ours = {
        "uri": extension.URI,
        "description": "A message's metadata may name a skillId. A data part is the input.",
        "params": {"skills": details},
    }
    return {
        "name": name,
        "description": description or name,
        "version": version or "0",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": True, "extensions": [ours]},
        "securitySchemes": {
            "bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer", "bearerFormat": "JWT"}}
        },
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


def speaks_extension(card: AgentCard) -> bool:
    """Whether the agent promises to run only the skill that it is sent, and each message once."""
    return any(declared.uri == extension.URI for declared in card.capabilities.extensions)


def skills_of(card: AgentCard) -> list[SkillSpec]:
    """A card's skills. Without our extension nothing says that one only reads, so it may write."""
    details: Json = {}
    for declared in card.capabilities.extensions:
        if declared.uri == extension.URI:
            details = to_json(declared.params).get("skills", {})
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
