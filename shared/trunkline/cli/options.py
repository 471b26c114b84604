"""The options that several commands share."""

import asyncio
import json
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Signature, iscoroutine, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, TypeVar

from typer import CallbackParam, Context, Option

from trunkline.cli.output import say
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.client.connection import Profile

T = TypeVar("T")
Command = Callable[..., None]
Decorator = Callable[[Callable[Concatenate[T, ...], object]], Command]

DEFAULT_DATA = Path(".trunkline")
OWN_FILE = "trunkline.yaml"
RUNS = Path("eval-results")


def mention_own_file(context: Context, param: CallbackParam, fleet: str) -> str:
    """Someone beside their own fleet file seldom means the bundled fleet that is the default."""
    source = context.get_parameter_source(param.name or "")
    if source and source.name == "DEFAULT" and Path(OWN_FILE).is_file():
        how = f"--fleet {OWN_FILE}" if param.param_type_name == "option" else OWN_FILE
        note = f"this uses the bundled fleet {fleet}, and not this folder's; for that, add `{how}`"
        say(f"note: {note}", "yellow", aside=True)
    return fleet


def _or_the_gateways(context: Context, data: Path) -> Path:
    """With no --data, TRUNKLINE_DATA, as `trunkline gateway` has it, unless that is a service's."""
    source, own = context.get_parameter_source("data"), os.environ.get("TRUNKLINE_DATA")
    if not own or (source and source.name != "DEFAULT"):
        return data
    is_a_services = Path(own, "replica").exists() and not Path(own, "keys").exists()
    return data if is_a_services else Path(own)


Data = Annotated[Path, Option(metavar="DIR", help="The folder of a local fleet's state and keys.")]
KeysData = Annotated[
    Path,
    Option(
        metavar="DIR",
        help="A local fleet's folder, or a gateway's. TRUNKLINE_DATA comes before the default.",
        callback=_or_the_gateways,
    ),
]
GatewayUrl = Annotated[
    str | None,
    Option("--gateway", metavar="URL", help="The gateway's URL, if not the one in --data."),
]
User = Annotated[
    str | None, Option("--as", metavar="USER", help="Call as this user, with the keys in --data.")
]
Roles = Annotated[
    list[str] | None, Option("--role", metavar="ROLE", help="A role for that user. May repeat.")
]
Token = Annotated[
    str | None,
    Option(envvar="TRUNKLINE_TOKEN", help="A bearer token, or a client's NAME:SECRET."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 is any free port.")]
_running = partial(Option, rich_help_panel="Instead of starting a fleet")


@dataclass(frozen=True)
class RunOptions:
    """The options that `eval` and `compare` share."""

    cases_file: Annotated[
        Path | None, Option("--cases", metavar="FILE", help="Cases in place of the suite's own.")
    ] = None
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A setting for the suite's generator. May repeat."
        ),
    ] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N cases.")] = None
    repeats: Annotated[int, Option(min=1, metavar="K", help="Attempts at each case.")] = 1
    concurrency: Annotated[int, Option(min=1, max=256, metavar="N", help="Cases at a time.")] = 4
    seconds: Annotated[
        float | None, Option(min=0.001, help="The most time that a case may take.")
    ] = None
    alpha: Annotated[float, Option(min=0.001, max=0.5, help="The rate of false findings.")] = 0.05
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help=f"A folder for the results. Default: a new one in {RUNS}."),
    ] = None
    resume: Annotated[bool, Option("--resume", help="Go on with the run that was interrupted.")] = (
        False
    )
    as_json: AsJson = False
    gateway: Annotated[
        str | None, _running(metavar="URL", help="Use the gateway that runs here.")
    ] = None
    data: Annotated[
        Path | None, _running(metavar="DIR", help="Use the local fleet that runs here.")
    ] = None
    token: Annotated[
        str | None, _running("--token", help="The token for every case, at --gateway.")
    ] = None
    url_token: Annotated[
        str | None, _running(envvar="TRUNKLINE_URL_TOKEN", help="A bearer token for --url.")
    ] = None
    yes: Annotated[bool, _running("--yes", help="Let cases write to that fleet, and approve.")] = (
        False
    )


def with_options(build: Callable[..., T], without: Collection[str] = ()) -> Decorator[T]:
    """Give a command the options of `build` too. Its first argument is what they build.

    The command may be a coroutine function.
    """
    shared = [each for each in signature(build).parameters.values() if each.name not in without]

    def decorate(command: Callable[Concatenate[T, ...], object]) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            built = build(**{each.name: given.pop(each.name, each.default) for each in shared})
            if iscoroutine(result := command(built, **given)):
                asyncio.run(result)

        _, *own = signature(command).parameters.values()
        run.__signature__ = Signature(own + shared)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + shared}
        return run

    return decorate


def with_profile(
    *roles: str, user_roles: Sequence[str] = (), without: Collection[str] = ()
) -> Decorator["Profile"]:
    """The options that say who is calling. `roles` are the default, or with --as `user_roles`."""

    def profile(
        user: User = None,
        role: Roles = None,
        token: Token = None,
        gateway: GatewayUrl = None,
        data: KeysData = DEFAULT_DATA,
    ) -> "Profile":
        from trunkline.client.connection import Profile

        default = user_roles if user and user_roles else roles
        return Profile(data, gateway, user, token, role or default)

    return with_options(profile, without)


as_customer = with_profile("customer")
as_manager = with_profile("manager")
as_operator = with_profile("operator", without=["user", "role"])
as_operator_or_user = with_profile("operator", user_roles=["customer"], without=["role"])


def as_typed(text: str) -> str:
    """A terminal in another encoding gives Python halves of characters, which no JSON can hold."""
    return text.encode(errors="replace").decode()


def json_object(option: str, text: str) -> dict[str, Any]:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON number")

    from trunkline_protocols.a2a.exact import Written

    try:
        value = json.loads(text, parse_constant=refuse, parse_float=Written)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeError:
        raise Invalid(f"{option} has a broken character, or is not in UTF-8") from None
    except ValueError as error:
        raise Invalid(f"{option} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise Invalid(f"{option} must be a JSON object")
    return value
