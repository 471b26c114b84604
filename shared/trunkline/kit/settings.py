"""All that a service is told about the world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode

from trunkline.config.environment import setting
from trunkline.config.values import Address, UrlPattern
from trunkline.models import Model
from trunkline.models.kinds import models_from_environment
from trunkline.storage import Location
from trunkline_protocols.errors import Invalid, explain


class _Variables(
    BaseSettings,
    alias_generator=lambda name: f"TRUNKLINE_{name.upper()}",
    case_sensitive=True,
    env_ignore_empty=True,
):
    """A service's variables, other than secrets, which may be in files."""

    name: str = ""
    data: Path | None = None
    gateway: str = ""
    tools: str = "in-process"
    grpc: Address | None = None
    push_urls: Annotated[tuple[UrlPattern, ...], NoDecode] = ()
    steps: Literal["flows", "all"] = "flows"

    @field_validator("gateway")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError(f"must be an http:// or https:// URL, not {url!r}")
        return url.rstrip("/")

    @field_validator("tools")
    @classmethod
    def _is_a_place(cls, tools: str) -> str:
        if tools not in ("in-process", "stdio") and not tools.startswith(("http://", "https://")):
            raise ValueError(f"must be in-process, stdio or a URL, not {tools!r}")
        return tools

    @field_validator("push_urls", mode="before")
    @classmethod
    def _split(cls, urls: object) -> object:
        return urls.replace(",", " ").split() if isinstance(urls, str) else urls


@dataclass(frozen=True)
class Settings:
    """A service's configuration, usually from its `TRUNKLINE_*` variables."""

    name: str
    """The agent's name in the fleet."""
    gateway: str
    """The gateway's URL."""
    secret: str = field(repr=False)
    data: Location
    """Where the service keeps its data."""
    tools: str = "in-process"
    """Or "stdio", or the URL of the tool server."""
    grpc: str = ""
    """A HOST:PORT on which to listen for gRPC too."""
    push_urls: tuple[str, ...] = ()
    models: Mapping[str, Model] = field(default_factory=dict)
    all_steps: bool = False
    """Whether even a skill with no flow and no model reports its steps to the gateway."""

    @classmethod
    def from_environment(cls, default_name: str, *, needs: tuple[str, ...]) -> Self:
        if missing := [variable for variable in needs if not setting(variable)]:
            raise Invalid(f"set {' and '.join(missing)} in the environment")
        try:
            given = _Variables()
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        name = given.name or default_name
        folder = given.data or Path(".trunkline", name)
        return cls(
            name=name,
            gateway=given.gateway,
            secret=setting("TRUNKLINE_SECRET"),
            data=Location.from_environment(name, folder.absolute()),
            tools=given.tools,
            grpc=given.grpc or "",
            push_urls=given.push_urls,
            models=models_from_environment(),
            all_steps=given.steps == "all",
        )
