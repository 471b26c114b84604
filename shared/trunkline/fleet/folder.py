"""A local fleet's data: a folder for each service, and one for the gateway."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from trunkline.auth.secrets import kept_secret
from trunkline.auth.tokens import Issuer, key_files
from trunkline.config.values import GATEWAY
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Value

ADDRESS_FILE = "url"
"""In the gateway's folder, for as long as it runs."""
STARTED_FILE = "TRUNKLINE_STARTED_FILE"
"""The variable by which `up` gives its gateway a file of the agents that it has started."""
START_SECONDS = 120
"""How long a process may take to be ready."""


class Started(Value):
    """Where an agent with `run:` is listening, and the secret that it was given."""

    url: str
    secret: str
    failed: bool = False
    """Its process ended before it was ready, or was not ready in time."""


STARTED = TypeAdapter(dict[str, Started])


def read_started() -> dict[str, Started] | None:
    """None unless this process was started by `up`."""
    file = os.environ.get(STARTED_FILE)
    return STARTED.validate_json(Path(file).read_bytes()) if file else None


@dataclass(frozen=True)
class FleetFolder:
    """The folder that `--data` names: a local fleet's, or a gateway's own."""

    path: Path

    def of(self, service: str) -> Path:
        return self.path.absolute() / service

    def secret(self, service: str) -> str:
        return kept_secret(self.of(service) / "secret")

    @property
    def gateway(self) -> Path:
        """One that runs alone has no fleet's folder around its own."""
        return self.path.absolute() if key_files(self.path) else self.of(GATEWAY)

    def issuer(self) -> Issuer:
        """Only a gateway makes a key: it would refuse a token that any other had signed."""
        if not key_files(self.gateway):
            raise self._no_fleet("no fleet has run")
        return Issuer.open(self.gateway)

    def gateway_url(self) -> str:
        try:
            return (self.gateway / ADDRESS_FILE).read_text(encoding="utf-8").strip()
        except (FileNotFoundError, NotADirectoryError):
            raise self._no_fleet("no fleet is running") from None

    def _no_fleet(self, what: str) -> Invalid:
        way_out = "start one with `trunkline up`, or give its --data, or a gateway's TRUNKLINE_DATA"
        return Invalid(f"{what} in {self.path}; {way_out}")
