"""`trunkline token`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trunkline.cli.options import DEFAULT_DATA, Data, Roles
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.auth.principal import Principal


def token(
    subject: str,
    role: Roles = None,
    seconds: Annotated[int, typer.Option(min=1, help="How long it lasts.")] = 3600,
    data: Data = DEFAULT_DATA,
) -> None:
    """Print a bearer token from a local fleet's own issuer. The default role is customer."""
    print(mint(data, subject, role or ["customer"], seconds))


def mint(data: Path, subject: str, roles: Sequence[str], seconds: int = 3600) -> str:
    from trunkline.fleet.folder import FleetFolder

    principal = person(subject, roles)
    return FleetFolder(data).issuer().bearer(principal, seconds)


def person(subject: str, roles: Sequence[str]) -> "Principal":
    from trunkline.auth.principal import Principal

    if not all(name.strip() and name.isprintable() for name in (subject, *roles)):
        raise Invalid("a subject or a role must be printable text, and not empty")
    return Principal(subject=subject, roles=tuple(roles))
