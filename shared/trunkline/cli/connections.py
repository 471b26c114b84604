"""The command for a user's own sign-ins to tool servers."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from trunkline.cli import options
from trunkline.cli.output import report
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.api.connections import Connection
    from trunkline.client.connection import Profile


@options.with_profile("customer", without=["role"])
async def connections(
    profile: "Profile",
    action: Annotated[Literal["list", "remove"], Argument(help="What to do.")] = "list",
    server: Annotated[str, Argument(help="The one to remove.")] = "",
    as_json: options.AsJson = False,
) -> None:
    """List the tool servers that you have signed in to, or remove your connection to one."""
    if (action == "list") == bool(server):
        raise Invalid("use `connections list` or `connections remove SERVER`")
    if action == "list":
        mine = await profile.api.connections()
        return report(mine, "\n".join(map(_describe, mine)) or "You have no connections.", as_json)
    removed = await profile.api.remove_connection(server)
    there = "has revoked its tokens" if removed.revoked else "has not confirmed a revocation"
    return report(removed, f"Removed {removed.agent}. Its provider {there}.", as_json)


def _describe(connection: "Connection") -> str:
    details = connection.link or " ".join(connection.scopes)
    return f"{connection.agent}  {connection.state}  {connection.url}  {details}".rstrip()
