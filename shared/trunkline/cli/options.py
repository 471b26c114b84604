"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DATA = Path(".trunkline")

Data = Annotated[Path, typer.Option(metavar="DIR", help="A local fleet's state and keys.")]
GatewayUrl = Annotated[
    str | None,
    typer.Option("--gateway", metavar="URL", help="The gateway, if not the one in --data."),
]
User = Annotated[
    str | None, typer.Option("--as", metavar="USER", help="Mint this user's token from --data.")
]
Roles = Annotated[list[str] | None, typer.Option("--role", metavar="ROLE", help="May repeat.")]
Token = Annotated[
    str | None,
    typer.Option(envvar="TRUNKLINE_TOKEN", help="A bearer token, in place of --as."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 is any free port.")]
