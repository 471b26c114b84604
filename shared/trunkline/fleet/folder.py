"""A local fleet's data: a folder for each service, and one for the gateway."""

from dataclasses import dataclass
from pathlib import Path

from trunkline.auth.secrets import kept_secret
from trunkline.auth.tokens import KEY_FILE, Issuer
from trunkline.fleet.model import GATEWAY
from trunkline_protocols.errors import Invalid

ADDRESS_FILE = "url"
"""In the gateway's folder, for as long as it runs."""


@dataclass(frozen=True)
class FleetFolder:
    path: Path

    def of(self, service: str) -> Path:
        return self.path.absolute() / service

    def secret(self, service: str) -> str:
        return kept_secret(self.of(service) / "secret")

    def issuer(self) -> Issuer:
        if not (self.of(GATEWAY) / KEY_FILE).exists():
            raise self._no_fleet("no fleet has run")
        return Issuer.open(self.of(GATEWAY))

    def gateway_url(self) -> str:
        try:
            return (self.of(GATEWAY) / ADDRESS_FILE).read_text(encoding="utf-8").strip()
        except (FileNotFoundError, NotADirectoryError):
            raise self._no_fleet("no fleet is running") from None

    def _no_fleet(self, what: str) -> Invalid:
        return Invalid(f"{what} in {self.path}; start one with `trunkline up`, or give its --data")
