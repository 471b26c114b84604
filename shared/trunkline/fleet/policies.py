"""Each agent's policy text. A file listed under one agent is never evaluated for another."""

from pathlib import Path

from trunkline.auth.policy import parse_policies
from trunkline.fleet.model import Fleet
from trunkline_protocols.errors import Invalid


def policy_texts(fleet: Fleet) -> dict[str, str]:
    everyone = [_read(path) for path in fleet.policies]
    return {
        name: "\n".join([*everyone, *map(_read, entry.policies), *map(_permit, entry.allow)])
        for name, entry in fleet.agents.items()
    }


def _read(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot read the policy file {path}: {error.strerror}") from None
    except UnicodeError:
        raise Invalid(f"the policy file {path} is not UTF-8 text; save it as UTF-8") from None
    parse_policies(text, str(path))
    return text


def _permit(role: str) -> str:
    """What `allow: [role]` stands for."""
    quoted = "".join(c if c.isalnum() else f"\\u{{{ord(c):x}}}" for c in role)
    return (
        f'@id("allow-{quoted}")\n'
        f'permit (principal in Role::"{quoted}", action, resource) when {{ context.via == "" }};'
    )
